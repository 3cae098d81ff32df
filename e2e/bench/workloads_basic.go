package main

import (
	"strconv"
	"time"

	"github.com/barge/barge/e2e/fake"
)

func init() {
	registerWorkloads(
		workload{
			name:              "throughput",
			description:       "50,000 rows on an instant upstream",
			supportsAnyServer: true,
			run:               measureThroughput(50_000),
		},
		workload{name: "latency", description: "10 rows on an idle server", supportsAnyServer: true, run: measureLatency},
		workload{
			name:              "many-batches",
			description:       "500 batches of 10 rows from 20 callers",
			supportsAnyServer: true,
			run:               measureManyBatches,
		},
	)
}

func measureThroughput(rows int) func(*trial) {
	return func(t *trial) {
		baseline := t.measureBaselineRate()
		t.start(fake.Options{})
		t.reportWithBaseline("rows/s", perSecond(rows, t.runBatch(generateBatchFile("row", rows))), baseline)
	}
}

func measureLatency(t *trial) {
	baseline := t.timeBaseline(fake.Options{}, generateBatchFile("bare", 10), 1, 2, 10)
	t.start(fake.Options{})
	t.report("the first batch, ms", toMillis(t.timeBatch(generateBatchFile("first", 10))))
	t.reportWithBaseline("a later batch, ms", t.measureSmallBatchMillis(), toMillis(baseline))
}

// measureSmallBatchMillis returns the median time of a batch of ten rows on an idle server.
func (t *trial) measureSmallBatchMillis() float64 {
	var times []float64
	for i := range 21 {
		in := generateBatchFile("small"+strconv.Itoa(i), 10)
		time.Sleep(50 * time.Millisecond)
		times = append(times, toMillis(t.timeBatch(in)))
	}
	return median(times)
}

func measureManyBatches(t *trial) {
	const batches, rows, callers = 500, 10, 20
	baseline := t.measureBaselineRate() / rows
	t.start(fake.Options{})
	runs := make([]*batchRun, batches)
	for i := range runs {
		runs[i] = t.newBatchRun(generateBatchFile("batch"+strconv.Itoa(i), rows))
	}
	measured := t.timeWork(func() {
		t.runParallel(callers, batches, func(i int) { runs[i].submit() })
		t.runParallel(callers, batches, func(i int) { runs[i].downloadResults() })
	})
	for _, r := range runs {
		r.checkSucceeded()
	}
	t.reportServer(batches*rows, measured)
	t.reportWithBaseline("batches/s", perSecond(batches, measured.elapsed), baseline)
}
