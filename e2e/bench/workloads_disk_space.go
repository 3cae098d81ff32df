package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// To run these on a small disk, set TMPDIR to one.
func init() {
	const totalBytes = 290_000_000
	for _, kilobytes := range []int{10, 200, 1000} {
		registerWorkloads(workload{
			name:        fmt.Sprintf("disk-peak-%dkb", kilobytes),
			description: fmt.Sprintf("290 MB of responses of %d KB: the peak size of the data directory", kilobytes),
			isLarge:     true,
			run:         func(t *trial) { t.reportDiskPeak(totalBytes/(1000*kilobytes), 1000*kilobytes) },
		})
	}
	registerWorkloads(workload{
		name:        "disk-plans",
		description: "one file of 4 MB with shared prefixes, as 120 batches at once",
		isLarge:     true,
		run:         measureManyPlans,
	})
}

func (t *trial) reportDiskPeak(rowCount, responseBytes int) {
	t.startUpstream(fake.Options{Script: func(call fake.Call) fake.Reply {
		return fake.Reply{Text: harness.GenerateRandomText(uint64(call.Number), responseBytes)}
	}})
	dataDir := t.TempDir()
	t.startServer(harness.Options{Upstream: t.fake.URL, DataDir: dataDir})
	id := t.client.Submit(harness.Lines(harness.Model, harness.IDs("row", rowCount)...)).ID

	var peakBytes int64
	ctx, stopSampling := context.WithCancel(context.Background())
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
			peakBytes = max(peakBytes, sumFileBytes(dataDir))
		}
	})
	measured := t.timeWork(func() {
		for tenth := 1; tenth <= 10; tenth++ { // each wait has its own timeout
			t.client.AwaitCompleted(id, (rowCount-1)*tenth/10)
		}
		t.client.AwaitStatus(id, "completed")
	})
	stopSampling()
	sampler.Wait()
	resultBytes := rowCount * responseBytes // the text is incompressible
	t.report("seconds", measured.elapsed.Seconds())
	t.report("peak size, MB", float64(peakBytes)/1e6)
	t.report("peak size / responses", float64(peakBytes)/float64(resultBytes))
	t.reportServer(rowCount, measured)
}

func measureManyPlans(t *trial) {
	const batchCount = 120
	in := promptSet{rowCount: 200, questionBytes: 80, documentCount: 10, documentBytes: 20_000}.generateInput("plans")
	release := make(chan struct{})
	t.startUpstream(fake.Options{Script: func(fake.Call) fake.Reply { return fake.Reply{Until: release} }})
	t.startServer(harness.Options{Upstream: t.fake.URL})
	fileID := t.client.Upload("plans.jsonl", in.text)
	ids := make([]string, batchCount)
	measured := t.timeWork(func() {
		for index := range ids {
			ids[index] = t.client.Create(map[string]string{"input_file_id": fileID}).ID
		}
		close(release)
		for _, id := range ids {
			t.client.AwaitStatus(id, "completed")
		}
	})
	t.report("seconds", measured.elapsed.Seconds())
	t.reportServer(batchCount*len(in.ids), measured)
}
