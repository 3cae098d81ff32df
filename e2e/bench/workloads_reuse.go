package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name: "duplicates", description: "30,000 rows at temperature 0, of which 7,000 are distinct",
			run: measureDuplicates(30_000, 7_000),
		},
		workload{
			name: "duplicates-5m", description: "5,000,000 rows at temperature 0, of which 50,000 are distinct",
			isLarge: true, run: measureDuplicates(5_000_000, 50_000),
		},
		workload{
			name: "distinct-5m", description: "5,000,000 rows with one duplicate, until the first call",
			isLarge: true, run: measureDuplicateSearch,
		},
		workload{
			name: "no-duplicates", description: "50,000 distinct rows at temperature 0, with dedupe auto and off",
			run: measureDedupeOverhead,
		},
		workload{
			name: "reuse-1m", description: "1,000,000 rows, of which 1% differ from those of a reused batch",
			isLarge: true, run: measureReuse,
		},
	)
}

// uploadDeterministicRows uploads rowCount rows, without holding them in memory. Rows are identical if
// getPromptNumber returns the same for them.
func (t *trial) uploadDeterministicRows(rowCount int, getPromptNumber func(row int) int) (fileID string) {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		lines := bufio.NewWriter(writer)
		filler := strings.Repeat("Classify this. ", 6)
		for row := range rowCount {
			body := harness.ChatBody(harness.Model, filler+fake.Tag(fmt.Sprint(getPromptNumber(row))))
			_, _ = lines.WriteString(harness.Line(fmt.Sprint("row-", row), harness.Chat, `{"temperature":0,`+body[1:]))
		}
		writer.CloseWithError(lines.Flush()) // Flush returns the first error of a write
	}()
	return t.client.UploadFrom("rows.jsonl", reader)
}

// runWithCallCount times a batch from its create to its end. It fails the trial unless every row succeeds, with
// callCount calls.
func (t *trial) runWithCallCount(create harness.NewBatch, callCount int) (harness.Batch, timing) {
	callCountBefore := t.fake.Stats().Calls
	r := &batchRun{t: t}
	measured := t.timeWork(func() {
		r.batch = t.client.Create(create)
		r.awaitEnd()
	})
	counts := r.batch.Counts
	harness.AssertEqual(t, "completed rows", counts.Completed, counts.Total)
	harness.AssertEqual(t, "calls", t.fake.Stats().Calls-callCountBefore, callCount)
	harness.AssertEqual(t, "reused_count", int(r.batch.Get("reused_count").Int()), counts.Total-callCount)
	return r.batch, measured
}

func (t *trial) reportSavedCalls(create harness.NewBatch, callCount int) {
	ended, measured := t.runWithCallCount(create, callCount)
	t.report("calls", float64(callCount))
	t.report("rows/s", perSecond(ended.Counts.Total, measured.elapsed))
	t.reportServer(ended.Counts.Total, measured)
}

func measureDuplicates(rowCount, distinctCount int) func(*trial) {
	return func(t *trial) {
		t.start(fake.Options{})
		const stride = 7919 // a prime, which scatters the duplicates
		fileID := t.uploadDeterministicRows(rowCount, func(row int) int { return row * stride % distinctCount })
		t.reportSavedCalls(harness.NewBatch{InputFileID: fileID}, distinctCount)
	}
}

// measureDuplicateSearch measures the search at its largest: it remembers every row.
func measureDuplicateSearch(t *trial) {
	const rowCount = 5_000_000
	t.start(fake.Options{Script: fake.Always(harness.HangingReply)})
	fileID := t.uploadDeterministicRows(rowCount, func(row int) int { return row % (rowCount - 1) })
	t.reportMemory("peak memory of the upload, MB", "VmHWM")
	measured := t.timeWork(func() {
		t.client.Create(harness.NewBatch{InputFileID: fileID})
		for t.fake.Stats().Calls == 0 && !t.server.Exited() {
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.report("until the first call, s", measured.elapsed.Seconds())
	t.reportServer(rowCount, measured)
}

func measureDedupeOverhead(t *trial) {
	const rowCount = 50_000
	for _, dedupe := range []string{"auto", "off"} {
		t.runSubtrial(dedupe, func(t *trial) {
			t.start(fake.Options{})
			fileID := t.uploadDeterministicRows(rowCount, func(row int) int { return row })
			t.reportSavedCalls(harness.NewBatch{InputFileID: fileID, Dedupe: dedupe}, rowCount)
		})
	}
}

func measureReuse(t *trial) {
	const rowCount, changeInterval = 1_000_000, 100
	t.start(fake.Options{})
	fileID := t.uploadDeterministicRows(rowCount, func(row int) int { return row })
	source, _ := t.runWithCallCount(harness.NewBatch{InputFileID: fileID}, rowCount)
	fileID = t.uploadDeterministicRows(rowCount, func(row int) int {
		if row%changeInterval == 0 {
			return rowCount + row
		}
		return row
	})
	t.reportSavedCalls(harness.NewBatch{InputFileID: fileID, ReuseBatchIDs: []string{source.ID}}, rowCount/changeInterval)
}
