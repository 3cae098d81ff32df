package main

import (
	"bytes"
	"net/http"
	"sync/atomic"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	for _, s := range rowProfiles {
		registerWorkloads(
			workload{
				name:        "results-" + s.name,
				description: "each download, and a retry: " + s.description,
				isLarge:     true,
				run:         measureResults(s),
			},
		)
	}
}

// measureResults times each download of a batch's results, and a retry. The upstream rejects a tenth of the rows
// until the retry, and blocks the last row so that the batch stays running.
func measureResults(s rowProfile) func(*trial) {
	return func(t *trial) {
		rows := s.generateRows("row", s.rowCount)
		release := make(chan struct{})
		var retrying atomic.Bool
		rows.reply = func(call fake.Call) fake.Reply {
			if hashRow(call, 10) == 1 && !retrying.Load() {
				return fake.Reply{Status: http.StatusBadRequest}
			}
			return s.reply(call)
		}
		t.start(fake.Options{Script: func(call fake.Call) fake.Reply {
			reply := rows.reply(call)
			if call.Row == rows.ids[s.rowCount-1] {
				reply.Until = release
			}
			return reply
		}})
		r := t.newBatchRun(rows.toBatchFile())
		t.report("upload and create, ms", toMillis(t.timeWork(r.submit).elapsed))
		get := func(name, path string) *bytes.Buffer {
			r.output.Reset()
			t.report(name+", ms", toMillis(t.timeWork(func() { t.download("/v1/batches/"+r.batch.ID+path, &r.output) }).elapsed))
			return &r.output
		}

		t.client.Await(
			r.batch.ID,
			"all rows but one",
			func(b harness.Batch) bool { return b.Counts.Completed+b.Counts.Failed == s.rowCount-1 },
		)
		finished := rows
		finished.ids = rows.ids[:s.rowCount-1]
		t.checkResults(finished, t.newJSONLParser(get("results while running", "/results"))())
		close(release)
		t.report("from the last response to the end, ms", toMillis(t.timeWork(r.awaitEnd).elapsed))
		t.checkResults(rows, t.newJSONLParser(get("results", "/results"))())
		t.checkResults(rows, t.newCSVParser(get("results as CSV", "/results?format=csv"), "barge_answer")())
		if deadLetters := t.newJSONLParser(
			get("dead letters", "/dead-letters"),
		)(); len(
			deadLetters,
		) != r.batch.Counts.Failed {
			t.Fatalf("%d dead letters, and the batch is %s", len(deadLetters), r.batch)
		}
		r.output.Reset()
		t.report("output and error files, ms", toMillis(t.timeWork(r.downloadResults).elapsed))
		t.checkResults(rows, t.newJSONLParser(&r.output, &r.errorFile)())

		retrying.Store(true)
		retry := &batchRun{t: t}
		t.report(
			"create a retry, ms",
			toMillis(t.timeWork(func() { retry.batch = t.client.Act(r.batch.ID, "retry") }).elapsed),
		)
		retry.awaitEnd()
		t.checkResults(rows, t.newJSONLParser(get("results with the retry's", "/results?retries=true"))())
		t.reportMemory("server peak memory, MB", "VmHWM")
	}
}
