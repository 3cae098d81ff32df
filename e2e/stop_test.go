package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// slowCallDuration exceeds every fixed interval that applies to a stop: ack_wait, and the TTL of an executor's
// heartbeat.
const slowCallDuration = 16 * time.Second

// stopActions stop a running batch. The key is the status that it ends with.
var stopActions = map[string]func(t *testing.T, server *harness.Server, id string){
	"cancelled": func(_ *testing.T, server *harness.Server, id string) { server.Act(id, "cancel") },
	"expired": func(t *testing.T, server *harness.Server, id string) {
		server.Patch(id, `{"completion_window":"1s"}`)
		harness.WaitUntil(t, "the deadline", func() bool {
			return server.Do(http.MethodPatch, "/v1/batches/"+id, `{"priority":0}`).Status == http.StatusConflict
		})
	},
}

func TestStopAwaitsCallsUntilTheUpstreamTimeoutByDefault(t *testing.T) {
	t.Parallel()
	for status, stop := range stopActions {
		t.Run(status, func(t *testing.T) {
			t.Parallel()
			upstream, server := startWithConfig(t, fake.Always(fake.Reply{Delay: slowCallDuration}), "max_concurrency: 2")
			ids, file := generateRows(5)
			id := server.Submit(file).ID
			awaitInFlight(t, upstream, 2)
			stop(t, server, id)
			assertNotRun(t, server.Check(id, status, ids), "batch_"+status, 2)
			harness.AssertEqual(t, "calls", upstream.Stats().Calls, 2)
		})
	}
}

func TestForcedCancelAbortsCallsAndRecordsTheirAttempts(t *testing.T) {
	t.Parallel()
	for status, stop := range stopActions {
		t.Run(status, func(t *testing.T) {
			t.Parallel()
			upstream, server := startWithConfig(t, replyAfterCalls(3, hangingReply), "max_concurrency: 2")
			ids, file := generateRows(10)
			id := server.Submit(file).ID
			awaitCalls(t, upstream, 5)
			stop(t, server, id)
			server.Act(id, "cancel?force=true")

			outcome := server.Check(id, status, ids)
			assertNotRun(t, outcome, "batch_"+status, 3)
			for _, result := range outcome.Results {
				attempts := int(result.Get("generation.attempts").Int())
				harness.AssertEqual(t, "attempts of "+result.CustomID, attempts, upstream.Calls(result.CustomID))
			}
			harness.AssertEqual(t, "not_run_count", outcome.Get("not_run_count").Int(), 7)
			harness.AssertEqual(t, "error_summary", outcome.Get("error_summary.#.count").Raw, "[7]")
			harness.AssertEqual(t, "dead letters", len(server.DeadLetters(id)), 0)
			awaitInFlight(t, upstream, 0)
		})
	}
}

func TestCallThatTimesOutAfterACancelRecordsItsAttempt(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, fake.Always(hangingReply), "timeout: 2s")
	ids, file := generateRows(1)
	id := server.Submit(file).ID
	awaitInFlight(t, upstream, 1)
	server.Act(id, "cancel")
	result := server.Check(id, "cancelled", ids).Results[0]
	harness.AssertEqual(t, "attempts", int(result.Get("generation.attempts").Int()), upstream.Calls(ids[0]))
}
