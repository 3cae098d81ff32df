package e2e_test

import (
	"bufio"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestEachResultIsOneJSONLine(t *testing.T) {
	t.Parallel()
	const text = "a\u2028b\u2029c\u0085d\r\n  e <&>"
	upstream, server := startServer(t, func(call fake.Call) fake.Reply {
		reply := fake.Reply{Text: text, Pretty: true}
		if call.Row == "bad" {
			reply = fake.Error(400, "invalid_request_error", text)
			reply.Pretty = true
		}
		return reply
	})
	rawLine := harness.Line(
		"good",
		harness.Chat,
		"{\"model\":\"m\",\"messages\":[{\"role\":\"user\",\"content\":\"[[good]]\u2028\u2029\u0085\"}]}",
	)
	id := server.Submit(rawLine + strings.ReplaceAll(rawLine, "good", "bad")).ID
	outcome := server.Check(id, "completed", []string{"good", "bad"})
	harness.AssertEqual(t, "the response text", outcome.Results[0].Text(), text)
	harness.AssertEqual(t, "dead letters", len(server.DeadLetters(id)), 1)
	for _, call := range upstream.Log() {
		harness.AssertEqual(t, "the prompt", call.Prompt, fake.Tag(call.Row)+"\u2028\u2029\u0085")
	}
}

func TestResultsAreReadablePastUnfinishedRow(t *testing.T) {
	t.Parallel()
	release := make(gate)
	upstream, server := startServer(t, replyToRows(fake.Reply{Until: release}, "row-1"))
	ids, file := generateRows(100)
	id := server.Submit(file).ID
	server.Await(
		id,
		"99 results and one call",
		func(b harness.Batch) bool { return b.Counts.Completed == 99 && b.InFlight == 1 },
	)
	harness.AssertEqualSlices(t, "results", harness.CustomIDs(server.Results(id)), ids[1:])

	server.Restart()
	harness.AssertEqualSlices(t, "results after a crash", harness.CustomIDs(server.Results(id)), ids[1:])
	close(release)
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls for the other rows", upstream.Stats().Calls-upstream.Calls("row-1"), 99)
}

func TestResultsAreInInputOrder(t *testing.T) {
	t.Parallel()
	ids := harness.IDs("row", 50)
	gates := map[string]gate{}
	var requests []string
	for _, id := range ids {
		gates[id] = make(gate)
		requests = append(requests, `{"prompt":`+harness.Quote(harness.Prompt(id))+`}`)
	}
	upstream, server := startServer(t, func(call fake.Call) fake.Reply { return fake.Reply{Until: gates[call.Row]} })
	id := server.Create(`{"model":"m","requests":[` + strings.Join(requests, ",") + `]}`).ID
	awaitCalls(t, upstream, 5)

	// Release the last row that has a call in flight, which works for any concurrency limit.
	open := slices.Clone(ids)
	slices.Reverse(open)
	for len(open) > 0 {
		index := -1
		harness.WaitUntil(t, "a call", func() bool {
			index = slices.IndexFunc(open, func(row string) bool { return upstream.Calls(row) > 0 })
			return index >= 0
		})
		close(gates[open[index]])
		open = slices.Delete(open, index, index+1)
		harness.WaitUntil(t, "its result", func() bool { return len(server.Results(id)) == len(ids)-len(open) })
	}
	outcome := server.CheckSucceeded(id, ids)
	harness.AssertEqualSlices(
		t,
		"the output file",
		harness.CustomIDs(harness.ParseResults(t, server.Content(outcome.OutputFileID))),
		ids,
	)
}

func TestEventsStreamProgressUntilTheEnd(t *testing.T) {
	t.Parallel()
	release := make(gate)
	_, server := startServer(t, replyAfterCalls(7, fake.Reply{Until: release}))
	_, file := generateRows(20)
	id := server.Submit(file).ID
	readEvents := func(visit func(harness.Batch)) (last harness.Batch) {
		response, err := server.Open(http.MethodGet, "/v1/batches/"+id+"/events", nil)
		harness.RequireNoError(t, err)
		defer response.Body.Close()
		harness.AssertContains(t, "the content type", response.Header.Get("Content-Type"), "text/event-stream")
		lines := bufio.NewScanner(response.Body)
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				batch := harness.Decode[harness.Batch](t, data)
				if batch.ID != id || batch.Counts.Completed < last.Counts.Completed {
					t.Errorf("counts %+v were followed by %s", last.Counts, data)
				}
				last = batch
				visit(batch)
			}
		}
		harness.RequireNoError(t, lines.Err())
		return last
	}
	released := false
	last := readEvents(func(batch harness.Batch) {
		if batch.Counts.Completed == 7 && !released {
			released = true
			close(release)
		}
	})
	harness.AssertEqual(t, "the last event", last.Status, "completed")
	harness.AssertEqual(t, "its counts", last.Counts, harness.Counts{Total: 20, Completed: 20})
	harness.AssertEqual(t, "the stream of an ended batch", readEvents(func(harness.Batch) {}).Status, "completed")
}

func TestDeleteRemovesAnEndedBatchAndItsData(t *testing.T) {
	t.Parallel()
	release := make(gate)
	_, server := startServer(t, release.script)
	ids, file := generateRows(3)
	path := "/v1/batches/" + server.Submit(file).ID
	assertRejected(t, server.Do(http.MethodDelete, path, nil), http.StatusConflict)
	close(release)
	outcome := server.CheckSucceeded(strings.TrimPrefix(path, "/v1/batches/"), ids)

	server.DoOK(http.MethodDelete, path, nil)
	server.Restart()
	for _, deletedPath := range []string{path, path + "/results", "/v1/files/" + outcome.OutputFileID + "/content"} {
		assertRejected(t, server.Do(http.MethodGet, deletedPath, nil), http.StatusNotFound)
	}
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), nil)
	harness.AssertEqual(t, "the uploaded file", server.Content(outcome.InputFileID), file)
}
