package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// timing is the wall time and the server's CPU time of some work.
type timing struct{ elapsed, serverCPU time.Duration }

func (t *trial) timeWork(work func()) timing {
	runtime.GC() // so that collecting the input's garbage is not timed
	cpuBefore := t.serverCPU()
	start := time.Now()
	work()
	return timing{elapsed: time.Since(start), serverCPU: t.serverCPU() - cpuBefore}
}

// reportServer reports CPU time and peak memory, if the trial started the server.
func (t *trial) reportServer(rows int, measured timing) {
	if t.server != nil {
		t.report("server CPU, µs a row", measured.serverCPU.Seconds()*1e6/float64(rows))
		t.reportMemory("server peak memory, MB", "VmHWM")
	}
}

func (t *trial) serverCPU() time.Duration {
	if t.server == nil {
		return 0
	}
	times, err := (&process.Process{Pid: int32(t.server.PID())}).Times()
	t.requireNoError(err)
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// reportMemory reports a field of the server's /proc status, on Linux only. The kernel records the peak, which
// sampling would miss.
func (t *trial) reportMemory(name, field string) {
	if runtime.GOOS != "linux" {
		return
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", t.server.PID()))
	t.requireNoError(err)
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		t.Fatalf("the server's status has no %s", field)
	}
	kB, err := strconv.ParseFloat(string(match[1]), 64)
	t.requireNoError(err)
	t.report(name, kB*1024/1e6)
}
