package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestRowSpecificFailureBecomesDeadLetter(t *testing.T) {
	t.Parallel()
	const attempts = 3
	bad := map[string]struct {
		reply fake.Reply
		calls int
	}{
		"row-3":  {badRequest, 1},
		"row-5":  {fake.Error(422, "invalid_request_error", "bad field"), 1},
		"row-7":  {serverError, attempts},
		"row-9":  {fake.Reply{Body: "<html>Welcome</html>"}, attempts},
		"row-11": {hangingReply, attempts},
	}
	upstream := fake.Start(t, fake.Options{Script: func(call fake.Call) fake.Reply { return bad[call.Row].reply }})
	// Only the row that hangs has a short timeout, which any other row could exceed on a loaded machine.
	server := harness.Serve(t, harness.Options{Config: formatConfig(upstream, "max_attempts: 3",
		fmt.Sprintf("  brief: {base_url: %q, max_attempts: 3, timeout: 2s}", upstream.URL),
		"models: [{name: m, upstream: main}, {name: brief, upstream: brief}]")})
	ids := harness.IDs("row", 40)
	file := harness.Lines("m", ids[:10]...) + harness.Lines("brief", "row-11") + harness.Lines("m", ids[11:]...)
	outcome := server.Check(server.Submit(file).ID, "completed", ids)
	harness.AssertEqual(t, "counts", outcome.Counts, harness.Counts{Total: 40, Completed: 35, Failed: 5})

	deadLetters := server.DeadLetters(outcome.ID)
	harness.AssertEqualSlices(
		t,
		"dead letters",
		harness.CustomIDs(deadLetters),
		[]string{"row-3", "row-5", "row-7", "row-9", "row-11"},
	)
	for _, deadLetter := range deadLetters {
		id := deadLetter.CustomID
		harness.AssertEqual(t, "calls for "+id, upstream.Calls(id), bad[id].calls)
		harness.AssertEqual(t, "attempts of "+id, int(deadLetter.Get("generation.attempts").Int()), bad[id].calls)
		harness.AssertContains(
			t,
			"the request of "+id,
			deadLetter.Get("request").Raw,
			harness.ChatBody(deadLetter.Get("generation.model").Str, harness.Prompt(id)),
		)
	}
	harness.AssertContains(t, "the last error", deadLetters[2].JSON, "the model crashed")
	harness.AssertEqual(t, "the code of a timeout", deadLetters[4].ErrorCode, "request_timeout")
}

func TestOutageErrorOfOneRowFailsOnlyThatRow(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]fake.Reply{"504": {Status: 504}, "dropped": {Drop: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, server := startWithConfig(t, func(call fake.Call) fake.Reply {
				if call.Row == "row-10" {
					return reply
				}
				return fake.Reply{Delay: 20 * time.Millisecond}
			}, "max_concurrency: 4")
			// The other rows finish before row-10 reaches max_attempts. Its later failures must not count as an outage.
			ids, file := generateRows(100)
			outcome := server.Check(server.Submit(file).ID, "completed", ids)
			harness.AssertEqualSlices(t, "dead letters", harness.CustomIDs(server.DeadLetters(outcome.ID)), []string{"row-10"})
		})
	}
}

func TestTransientFailureIsRetried(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, func(call fake.Call) fake.Reply {
		if call.Row == "row-2" && call.Attempt < 3 {
			return serverError
		}
		return fake.Reply{}
	})
	ids, file := generateRows(5)
	outcome := server.CheckSucceeded(server.Submit(file).ID, ids)
	harness.AssertEqual(t, "attempts", outcome.Results[1].Get("generation.attempts").Int(), 3)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 7)
	harness.AssertEqual(t, "dead letters", len(server.DeadLetters(outcome.ID)), 0)
}

func TestBatchWhoseLastFortyRowsGet500Ends(t *testing.T) {
	t.Parallel()
	ids, file := generateRows(200)
	upstream, server := startServer(t, replyToRows(serverError, ids[160:]...))
	outcome := server.Check(server.Submit(file).ID, "completed", ids)
	harness.AssertEqualSlices(t, "dead letters", harness.CustomIDs(server.DeadLetters(outcome.ID)), ids[160:])
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 160+40*5)
}

func TestAllRowsFailedCompletesWithErrorSummary(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, func(call fake.Call) fake.Reply {
		if call.Row == "row-1" {
			return fake.Error(400, "content_filter", "flagged")
		}
		return fake.AllRows(badRequest)(call)
	})
	ids, file := generateRows(150)
	outcome := server.Check(server.Submit(file).ID, "completed", ids)
	harness.AssertEqual(t, "output file", outcome.Get("output_file_id").Raw, "null")
	harness.AssertEqual(t, "counts in the summary", outcome.Get("error_summary.#.count").Raw, "[149,1]")
	harness.AssertContains(
		t,
		"the most frequent error",
		outcome.Get("error_summary.0.message").Str,
		"the prompt is too long",
	)
	// A few rows run again alone, which shows that they did not fail for their number.
	harness.AssertAtMost(t, "calls", upstream.Stats().Calls, len(ids)+len(ids)/2)
}

func TestRetryRunsOnlyTheRowsThatDidNotSucceed(t *testing.T) {
	t.Parallel()
	release := make(gate)
	upstream, server := startServer(t, func(call fake.Call) fake.Reply {
		if failures := map[string]int{"row-2": 1, "row-5": 2}; call.Attempt <= failures[call.Row] {
			return badRequest
		}
		return fake.Reply{Until: release}
	})
	ids := harness.IDs("row", 6)
	body := harness.Inline(harness.Model, ids...)
	body.Metadata = map[string]string{"team": "a"}
	body.Priority = 7
	first := server.Create(body).ID
	assertRejected(t, server.Do(http.MethodPost, "/v1/batches/"+first+"/retry", nil), http.StatusConflict)
	close(release)
	before := server.Check(first, "completed", ids)

	second := server.Check(server.Act(first, "retry").ID, "completed", []string{"row-2", "row-5"})
	harness.AssertEqual(t, "retry_of", second.Get("retry_of").Str, first)
	harness.AssertEqual(t, "inherited", second.Get("[priority,metadata.team]").Raw, `[7,"a"]`)
	third := server.CheckSucceeded(server.Act(second.ID, "retry").ID, []string{"row-5"})
	if response := server.Do(http.MethodPost, "/v1/batches/"+third.ID+"/retry", nil); response.Status/100 != 4 {
		t.Errorf("a retry with nothing to retry got %s", response)
	}
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 6+2+1)
	harness.AssertEqual(t, "the first batch", server.Batch(first).Counts, before.Counts)

	merged := harness.ParseResults(t, server.Get("/v1/batches/"+first+"/results?retries=true"))
	harness.AssertEqualSlices(t, "merged with its retries", harness.CustomIDs(merged), ids)
	if slices.ContainsFunc(merged, func(r harness.Result) bool { return r.Text() != fake.ExpectedText(r.CustomID) }) {
		t.Errorf("a merged row lacks its response text: %v", merged)
	}
}
