package main

import (
	"bytes"
	"time"

	"github.com/barge/barge/e2e/harness"
)

// A batchRun runs one input through the server. Creating and checking it cost CPU, so neither is timed.
type batchRun struct {
	input
	t                 *trial
	batch             harness.Batch
	output, errorFile bytes.Buffer
}

func (t *trial) newBatchRun(in input) *batchRun {
	r := &batchRun{input: in, t: t}
	r.output.Grow(len(in.ids) * 900) // avoids copies while the buffer grows
	return r
}

// runBatch times one batch, from the upload's start to the end of the download, and checks it.
func (t *trial) runBatch(in input) time.Duration {
	r := t.newBatchRun(in)
	measured := t.timeWork(func() { r.run() })
	t.reportServer(len(in.ids), measured)
	r.checkSucceeded()
	return measured.elapsed
}

// timeBatch is runBatch without the server's CPU time and memory.
func (t *trial) timeBatch(in input) time.Duration {
	r := t.newBatchRun(in)
	elapsed := r.run()
	r.checkSucceeded()
	return elapsed
}

func (r *batchRun) run() time.Duration {
	start := time.Now()
	r.submit()
	r.downloadResults()
	return time.Since(start)
}

func (r *batchRun) submit() { r.batch = r.send(r.t.client, r.text) }

func (r *batchRun) downloadResults() {
	r.awaitEnd()
	r.t.client.Download(r.batch.OutputFileID, &r.output)
	r.t.client.Download(r.batch.ErrorFileID, &r.errorFile)
}

// awaitEnd polls every millisecond at first, and later at 1% of the elapsed time, which bounds both the
// measurement error and the load.
func (r *batchRun) awaitEnd() {
	start := time.Now()
	progressAt := time.Now()
	for {
		before := r.batch.Counts
		r.batch = r.t.client.Batch(r.batch.ID)
		if r.batch.Ended() {
			return
		}
		if r.batch.Counts != before {
			progressAt = time.Now()
		} else if time.Since(progressAt) > 10*time.Minute {
			r.t.Fatalf("the batch is stuck: %s", r.batch)
		}
		time.Sleep(max(time.Millisecond, time.Since(start)/100))
	}
}

// checkFiles fails the trial unless each row has exactly one result.
func (r *batchRun) checkFiles() harness.Totals {
	return harness.CheckFiles(r.t, r.ids, &r.output, &r.errorFile)
}

// checkCompleted is checkFiles, and also requires that every row succeeded.
func (r *batchRun) checkCompleted() {
	totals := r.checkFiles()
	if r.batch.Status != "completed" || totals.Counts.Failed > 0 || totals.Counts != r.batch.Counts {
		r.t.Fatalf("the files hold %+v, and the batch is %s", totals.Counts, r.batch)
	}
}

// checkSucceeded is checkCompleted, and also requires that every row reached the fake upstream.
func (r *batchRun) checkSucceeded() {
	r.checkCompleted()
	for _, id := range r.ids {
		if r.t.fake.Calls(id) == 0 {
			r.t.Fatalf("row %s has a result but never reached the upstream", id)
		}
	}
}

// awaitResponses waits until n calls have succeeded at the upstream.
func (t *trial) awaitResponses(n int) {
	harness.WaitUntil(t, "responses from the upstream", func() bool { return t.fake.Stats().Succeeded >= n })
}
