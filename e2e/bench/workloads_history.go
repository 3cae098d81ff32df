package main

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var storedBatches = flag.Int("stored", 100_000, "ended batches that the history workload stores")

func init() {
	registerWorkloads(
		workload{
			name:        "history",
			description: "list, create and start with 100,000 ended batches and 1,000 templates",
			isLarge:     true,
			run:         measureHistory,
		},
		workload{
			name:        "history-1m",
			description: "list, create and start with 1,000,000 ended batches: 1,000 that ran, and copies of them",
			isLarge:     true,
			run:         measureCopiedHistory,
		},
		workload{
			name:        "retention",
			description: "memory and disk over 15 minutes of 30 batches a second, with a retention of one minute",
			isLarge:     true,
			run:         measureRetention,
		},
	)
}

func measureHistory(t *trial) {
	const clients, templates = 32, 1000
	t.start(fake.Options{})
	t.timeBatch(generateBatchFile("warm", 1000))
	emptyList, emptyCreate := t.measureListAndCreateMillis()

	template := harness.Inline(harness.Model, "row")
	template.Cron = fmt.Sprintf("0 0 1 %d *", time.Now().AddDate(0, 6, 0).Month()) // never during the run
	t.runParallel(clients, templates, func(int) { t.client.Create(template) })
	t.runParallel(clients, *storedBatches, func(int) { t.runOneRowBatch() })

	list, create := t.measureListAndCreateMillis()
	t.report("a list page, ms", list)
	t.report("a list page, times an empty store's", list/emptyList)
	t.report("a create, ms", create)
	t.report("a create, times an empty store's", create/emptyCreate)

	t.server.Kill()
	t.timeRestart("kill -9")
	t.server.Stop()
	t.timeRestart("SIGTERM")
}

func (t *trial) runOneRowBatch() {
	t.client.AwaitStatus(t.client.Create(harness.Inline(harness.Model, "row")).ID, "completed")
}

func measureCopiedHistory(t *trial) {
	const clients, originalCount, copyCount = 32, 1000, 999
	t.startUpstream(fake.Options{})
	options := harness.Options{Upstream: t.fake.URL, DataDir: t.TempDir()}
	t.startServer(options)
	t.runParallel(clients, originalCount, func(int) { t.runOneRowBatch() })
	t.server.Stop()
	t.copyHistory(options.DataDir, copyCount)
	t.timeRestart("the copy, with no checkpoint")
	t.client = t.server.Client
	harness.WaitUntil(t, "a checkpoint", func() bool {
		_, err := os.Stat(filepath.Join(options.DataDir, "barge-catalog"))
		return err == nil
	})
	list, create := t.measureListAndCreateMillis()
	t.report("a list page, ms", list)
	t.report("a create, ms", create)
	t.server.Kill()
	t.timeRestart("kill -9")
	t.server.Stop()
	t.timeRestart("SIGTERM")
}

func measureRetention(t *trial) {
	const batchesPerSecond, minutes = 30, 15
	t.startUpstream(fake.Options{})
	options := harness.Options{Upstream: t.fake.URL, DataDir: t.TempDir(), Config: "retention: 1m"}
	t.startServer(options)
	ticker := time.NewTicker(time.Second / batchesPerSecond)
	defer ticker.Stop()
	for minute := 1; minute <= minutes; minute++ {
		t.runParallel(8, 60*batchesPerSecond, func(int) {
			<-ticker.C
			t.runOneRowBatch()
		})
		t.reportMemory(fmt.Sprintf("minute %d: server memory, MB", minute), "VmRSS")
		t.report(fmt.Sprintf("minute %d: disk, MB", minute), float64(sumFileBytes(options.DataDir))/1e6)
	}
}

// sumFileBytes ignores the files that are removed during the walk.
func sumFileBytes(directory string) (byteCount int64) {
	_ = filepath.Walk(directory, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			byteCount += info.Size()
		}
		return nil
	})
	return byteCount
}

func (t *trial) timeRestart(after string) {
	start := time.Now()
	t.server.Restart()
	t.report("after "+after+": ready, ms", toMillis(time.Since(start)))
	t.reportMemory("after "+after+": server peak memory, MB", "VmHWM")
}

// measureListAndCreateMillis creates first, so that even an empty store has a full page to list.
func (t *trial) measureListAndCreateMillis() (list, create float64) {
	var lists, creates []float64
	for range 51 {
		start := time.Now()
		batch := t.client.Create(harness.Inline(harness.Model, "row"))
		creates = append(creates, toMillis(time.Since(start)))
		t.client.AwaitStatus(batch.ID, "completed")
	}
	for range 51 {
		start := time.Now()
		t.client.Get("/v1/batches?limit=20")
		lists = append(lists, toMillis(time.Since(start)))
	}
	return median(lists), median(creates)
}
