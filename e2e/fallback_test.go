package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var fallbackModels = []string{"{name: m, upstream: first, fallback: small}", "{name: small, upstream: second}"}

func TestFallbackIsPerRow(t *testing.T) {
	t.Parallel()
	replies := map[string]fake.Reply{"row-10": serverError, "row-20": rateLimited, "row-30": badRequest}
	_, second, server := startTwoUpstreams(t, func(call fake.Call) fake.Reply {
		reply := replies[call.Row]
		reply.Delay = 10 * time.Millisecond
		return reply
	}, fallbackModels...)
	ids, file := generateRows(60)
	outcome := server.Check(server.Submit(file).ID, "completed", ids)

	harness.AssertEqualSlices(t, "dead letters", harness.CustomIDs(server.DeadLetters(outcome.ID)), []string{"row-30"})
	harness.AssertEqual(t, "fallback calls for an invalid row", second.Calls("row-30"), 0)
	harness.AssertEqual(t, "a row that got 500", formatRoute(outcome.Results[9]), "small on second")
	harness.AssertEqual(t, "a row that got 429", formatRoute(outcome.Results[19]), "small on second")
	harness.AssertEqual(t, "the first row", formatRoute(outcome.Results[0]), "m on first")
	harness.AssertEqual(t, "the model sent", second.Log()[0].Model, "small")
	for _, result := range outcome.Results {
		harness.AssertEqual(
			t,
			"fallback of "+result.CustomID,
			result.Get("generation.fallback").Bool(),
			second.Calls(result.CustomID) > 0,
		)
	}
	harness.AssertEqual(t, "fallback_count", int(outcome.Get("fallback_count").Int()), second.Stats().Succeeded)
}

func TestRowsReturnToTheFirstModelOnceItRecovers(t *testing.T) {
	t.Parallel()
	first, second, server := startTwoUpstreams(t, fake.Always(unavailable), fallbackModels...)
	ids, file := generateRows(200)
	harness.AssertEqual(
		t,
		"rows served by the fallback",
		server.CheckSucceeded(server.Submit(file).ID, ids).Get("fallback_count").Int(),
		200,
	)
	// Up to 88 calls fail before the circuit breaker opens. The rest are probes.
	harness.AssertAtMost(t, "calls to the upstream that is down", first.Stats().Calls, 120)

	first.SetScript(nil)
	round := 0
	harness.WaitUntil(t, "a batch without fallbacks", func() bool {
		round++
		calls := second.Stats().Calls
		server.RunBatch(harness.Model, harness.IDs(fmt.Sprint("round", round), 10)...)
		return second.Stats().Calls == calls
	})
}

func TestBatchCanDisableFallback(t *testing.T) {
	t.Parallel()
	first, second, server := startTwoUpstreams(t, fake.Always(unavailable), fallbackModels...)
	ids := harness.IDs("row", 300)
	body := harness.Inline(harness.Model, ids...)
	body.Fallback = new(false)
	id := server.Create(body).ID
	server.AwaitWaiting(id, "upstream_down")
	// Rows without a fallback do not block rows that have one.
	other, otherIDs := createBatch(server.Client, "other", 50, 0)
	server.CheckSucceeded(other, otherIDs)

	first.SetScript(nil)
	harness.AssertEqual(t, "fallback_count", server.CheckSucceeded(id, ids).Get("fallback_count").Int(), 0)
	harness.AssertEqual(t, "calls to the fallback", second.Stats().Calls, len(otherIDs))
}

func TestEmbeddingsNeverFallBackToAnotherModel(t *testing.T) {
	t.Parallel()
	_, second, server := startTwoUpstreams(t, replyToRows(serverError, "b"), fallbackModels...)
	body := harness.Inline(harness.Model, "a", "b")
	body.Endpoint = "/v1/embeddings"
	harness.AssertEqual(
		t,
		"failed rows",
		server.Check(server.Create(body).ID, "completed", []string{"a", "b"}).Counts.Failed,
		1,
	)
	harness.AssertEqual(t, "calls to the fallback", second.Stats().Calls, 0)
}
