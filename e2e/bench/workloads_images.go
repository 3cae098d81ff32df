package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const imageBytes = 100_000

func init() {
	registerWorkloads(workload{
		name: "images", description: "barge run on directories of 2,500 and 10,000 images of 100 KB", isLarge: true,
		run: func(t *trial) {
			for _, imageCount := range []int{2500, 10_000} {
				t.runSubtrial(fmt.Sprint(imageCount, " images"), func(t *trial) { measureImages(t, imageCount) })
			}
		},
	})
}

func measureImages(t *trial, imageCount int) {
	t.startUpstream(fake.Options{})
	directory := t.TempDir()
	t.requireNoError(os.Mkdir(filepath.Join(directory, "images"), 0o700))
	const pngMagic = "\x89PNG\r\n\x1a\n"
	image := append([]byte(pngMagic), make([]byte, imageBytes-len(pngMagic))...)
	for index := range imageCount {
		_, _ = rand.Read(image[len(pngMagic):]) // it never fails; like a photograph, the result is incompressible
		t.requireNoError(os.WriteFile(filepath.Join(directory, "images", fmt.Sprint(index, ".png")), image, 0o600))
	}
	harness.Binary(t) // so that the build is not timed
	start := time.Now()
	run := harness.Start(t, harness.Command{Dir: directory, Args: []string{
		"run", "images", "--upstream", t.fake.URL, "--model", harness.Model, "--output", "captions.csv",
		"--template", "Caption " + fake.Tag("{{path}}") + " {{image:path}}",
	}})
	peakBytes, cpuSeconds := sampleUntilExit(run)
	status := run.Wait()
	elapsed := time.Since(start)
	captions, err := os.ReadFile(filepath.Join(directory, "captions.csv"))
	t.requireNoError(err)
	succeededCount := bytes.Count(captions, []byte(",succeeded,"))
	if status != 0 || succeededCount != imageCount || t.fake.Stats().Calls != imageCount {
		t.Fatalf("exit status %d, with %d successful rows in %d calls", status, succeededCount, t.fake.Stats().Calls)
	}
	t.report("seconds", elapsed.Seconds())
	t.report("CPU seconds", cpuSeconds)
	t.report("peak memory, MB", float64(peakBytes)/1e6)
}

// sampleUntilExit returns the highest resident memory and the last CPU time that it sees of run.
func sampleUntilExit(run *harness.Process) (peakBytes uint64, cpuSeconds float64) {
	sampled := &process.Process{Pid: int32(run.PID())}
	for ; !run.Exited(); time.Sleep(20 * time.Millisecond) {
		if memory, err := sampled.MemoryInfo(); err == nil {
			peakBytes = max(peakBytes, memory.RSS)
		}
		if times, err := sampled.Times(); err == nil {
			cpuSeconds = times.User + times.System
		}
	}
	return peakBytes, cpuSeconds
}
