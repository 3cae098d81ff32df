package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var successScript = fake.Always(fake.Reply{})

func TestKillDuringUpload(t *testing.T) {
	c := newCrashFixture(t)
	ids := harness.IDs("row", 200)
	file := generateLargeRows(ids, 16<<10)
	for range 2 {
		reader, writer := io.Pipe()
		var upload sync.WaitGroup
		upload.Go(func() { _, _ = c.TryUpload("rows.jsonl", reader) })
		// Ending at a line break makes the received prefix a valid file.
		cut := len(file)/2 + c.random.IntN(len(file)/3)
		_, err := io.WriteString(writer, file[:strings.LastIndexByte(file[:cut], '\n')+1])
		harness.RequireNoError(t, err)
		c.killWithin(200 * time.Millisecond)
		writer.CloseWithError(io.ErrUnexpectedEOF)
		upload.Wait()
		c.Restart()
		harness.AssertEqualSlices(t, "files", listIDs(c.Client, "/v1/files"), nil)
	}

	fileID := c.Upload("rows.jsonl", file)
	c.Restart()
	harness.AssertEqual(t, "an acknowledged file is intact", c.Content(fileID) == file, true)
	c.checkBatch(c.Create(harness.NewBatch{InputFileID: fileID}).ID, "completed", ids)
}

func TestKillJustAfterCreate(t *testing.T) {
	c := newCrashFixture(t)
	for round, count := range []int{3, 400} {
		ids, file := generateNamedRows(fmt.Sprint("round", round), count)
		id := c.Submit(file).ID
		c.killWithin(time.Millisecond)
		c.restartAndListStored(id, successScript)
		c.checkBatch(id, "completed", ids)
	}
}

func TestKillDuringCreate(t *testing.T) {
	c := newCrashFixture(t)
	const rounds = 3
	for round := range rounds {
		key := fmt.Sprint("round", round)
		ids := harness.IDs(key, 100)
		body := harness.Inline(harness.Model, ids...)
		var create sync.WaitGroup
		create.Go(func() { _, _ = c.With("Idempotency-Key", key).Try(http.MethodPost, "/v1/batches", body) })
		c.killWithin(5 * time.Millisecond << (2 * round))
		create.Wait()
		c.Restart()
		c.killCount++
		c.checkBatch(c.With("Idempotency-Key", key).Create(body).ID, "completed", ids)
	}
	harness.AssertEqual(t, "batches", len(listIDs(c.Client, "/v1/batches")), rounds)
}

func TestKillMidRun(t *testing.T) {
	c := newCrashFixture(t)
	ids, file := generateRows(1000)
	delayedReply := fake.Reply{Delay: 2 * time.Millisecond}
	c.upstream.SetScript(fake.Always(hangingReply))
	id := c.Submit(file).ID
	awaitCalls(t, c.upstream, 1)
	c.Kill()

	var seen []string
	for round := range 3 {
		// The upstream's script kills the server, so that calls are in flight at full throughput.
		killAtCall := 150 + 250*round + c.random.IntN(150)
		currentProcess := make(chan *harness.Process, 1)
		stored := c.restartAndListStored(id, func(call fake.Call) fake.Reply {
			if call.Number == killAtCall {
				(<-currentProcess).Kill()
			}
			return delayedReply
		})
		currentProcess <- c.Process
		for _, row := range seen {
			if !slices.Contains(stored, row) {
				t.Fatalf("the result of %s was readable before the crash and is missing after it", row)
			}
		}
		harness.WaitUntil(t, "the kill", func() bool {
			response, err := c.Try(http.MethodGet, "/v1/batches/"+id+"/results", nil)
			if err == nil && response.Status == http.StatusOK {
				seen = harness.CustomIDs(harness.ParseResults(t, response.Body))
			}
			return c.Exited()
		})
	}
	if stored := c.restartAndListStored(id, successScript); len(stored) < 500 || len(stored) == len(ids) {
		t.Errorf("%d rows were stored at the last kill, expected 500 to 999", len(stored))
	}
	c.checkBatch(id, "completed", ids)
}

func TestKillWhileFinalizing(t *testing.T) {
	c := newCrashFixture(t)
	largeScript := fake.Always(fake.Reply{Text: generateRandomText(4 << 10)})
	const rounds, count = 3, 1000 // a smaller batch ends before a poll sees "finalizing"
	for round := range rounds {
		ids, file := generateNamedRows(fmt.Sprint("round", round), count)
		c.upstream.SetScript(largeScript)
		id := c.Submit(file).ID
		batch := c.Batch(id)
		for deadline := time.Now().Add(harness.WaitTimeout); batch.Status == "in_progress" && time.Now().Before(deadline); {
			batch = c.Batch(id) // no sleep, or a poll could miss "finalizing"
		}
		c.killWithin(time.Millisecond << (2 * round))
		t.Logf("killed when %s", batch.Status)
		harness.AssertEqualSlices(t, "rows readable after the restart", c.restartAndListStored(id, largeScript), ids)
		c.checkBatch(id, "completed", ids)
	}
	harness.AssertEqual(t, "calls", c.upstream.Stats().Calls, rounds*count)
	harness.AssertEqual(t, "output files", len(listIDs(c.Client, "/v1/files?purpose=batch_output")), rounds)
}

func TestKillDuringCancel(t *testing.T) {
	c := newCrashFixture(t)
	for round, within := range []time.Duration{time.Millisecond, 300 * time.Millisecond} {
		ids, file := generateNamedRows(fmt.Sprint("round", round), 300)
		done := 20 + c.random.IntN(100)
		c.upstream.SetScript(replyAfterCalls(c.upstream.Stats().Calls+done, hangingReply))
		id := c.Submit(file).ID
		c.AwaitCompleted(id, done)
		c.Act(id, "cancel")
		c.killWithin(within)
		awaitInFlight(t, c.upstream, 0)
		succeededCount := c.upstream.Stats().Succeeded

		c.restartAndListStored(id, successScript)
		outcome := c.checkBatch(id, "cancelled", ids)
		harness.AssertEqual(t, "finished rows", outcome.Counts.Completed, done)
		harness.AssertEqual(t, "succeeded calls after the cancel", c.upstream.Stats().Succeeded, succeededCount)
	}
}

func TestKillLeavesEndedBatchUnchanged(t *testing.T) {
	c := newCrashFixture(t)
	ids, file := generateRows(20)
	before := c.checkBatch(c.Submit(file).ID, "completed", ids)
	c.Restart()
	for range 10 {
		harness.AssertEqual(t, "the batch", c.Batch(before.ID).JSON, before.JSON)
	}
	harness.AssertEqualSlices(t, "results", getJSONLines(c.Results(before.ID)), getJSONLines(before.Results))
	runBarrierBatch(c.Client)
	harness.AssertEqual(t, "calls", c.upstream.Stats().Calls, len(ids)+1)
}

func getJSONLines(results []harness.Result) (lines []string) {
	for _, result := range results {
		lines = append(lines, result.JSON)
	}
	return lines
}
