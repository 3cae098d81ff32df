package main

import (
	"strconv"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:              "behind",
			description:       "10 rows while 50,000 fill 64 slots of 200 ms",
			supportsAnyServer: true,
			run:               measureSmallBatchUnderLoad(false),
		},
		workload{
			name:              "behind-queueing",
			description:       "the same on an upstream that queues",
			supportsAnyServer: true,
			run:               measureSmallBatchUnderLoad(true),
		},
		workload{
			name:        "priority",
			description: "1,000 urgent rows while 50,000 fill 64 slots of 200 ms",
			run:         measurePriority,
		},
		workload{name: "cancel", description: "cancel 50,000 rows of 20 ms", supportsAnyServer: true, run: measureCancel},
	)
}

// saturateUpstream starts a large batch, and waits until the concurrency limit has reached the upstream's
// capacity.
func (t *trial) saturateUpstream(queue bool) *batchRun {
	t.start(fake.Options{Slots: 64, Queue: queue, Script: fake.Always(fake.Reply{Delay: 200 * time.Millisecond})})
	big := t.newBatchRun(generateBatchFile("big", 50_000))
	big.submit()
	t.awaitResponses(1500)
	return big
}

// cancel returns the time until the batch shows as cancelled, and checks that no row is lost.
func (r *batchRun) cancel() time.Duration {
	start := time.Now()
	r.t.client.Act(r.batch.ID, "cancel")
	r.awaitEnd()
	elapsed := time.Since(start)
	r.downloadResults()
	r.checkFiles()
	if r.batch.Status != "cancelled" {
		r.t.Fatalf("the batch was not cancelled: %s", r.batch)
	}
	return elapsed
}

func measureSmallBatchUnderLoad(queue bool) func(*trial) {
	return func(t *trial) {
		big := t.saturateUpstream(queue)
		var times []float64
		for i := range 5 {
			times = append(times, toMillis(t.timeBatch(generateBatchFile("small"+strconv.Itoa(i), 10))))
		}
		big.cancel()
		t.report("the small batch, ms", median(times))
	}
}

func measurePriority(t *trial) {
	urgent := func(prefix string) input {
		in := generateBatchFile(prefix, 1000)
		in.send = func(client *harness.Client, text string) harness.Batch {
			return client.Create(
				harness.NewBatch{InputFileID: client.Upload("rows.jsonl", text), Endpoint: harness.Chat, Priority: 10},
			)
		}
		return in
	}
	big := t.saturateUpstream(false)
	crowded := t.timeBatch(urgent("crowded"))
	big.cancel()
	alone := t.timeBatch(urgent("alone"))
	t.report("beside the big batch, ms", toMillis(crowded))
	t.report("times what it takes alone", crowded.Seconds()/alone.Seconds())
}

func measureCancel(t *trial) {
	t.start(fake.Options{Script: fake.Always(fake.Reply{Delay: 20 * time.Millisecond})})
	r := t.newBatchRun(generateBatchFile("row", 50_000))
	r.submit()
	t.awaitResponses(2000)
	t.report("until cancelled, ms", toMillis(r.cancel()))
	t.report("responses not stored", float64(t.fake.Stats().Succeeded-r.batch.Counts.Completed))
}
