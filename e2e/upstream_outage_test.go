package e2e_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestUpstreamFailureDoesNotConsumeAttempts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reply           fake.Reply
		reason, message string
	}{
		"dropped connections": {fake.Reply{Drop: true}, "upstream_down", ""},
		"502":                 {fake.Reply{Status: 502, Body: "<html>Bad Gateway</html>"}, "upstream_down", "502"},
		"503":                 {unavailable, "upstream_down", "the model is loading"},
		"504":                 {fake.Reply{Status: 504}, "upstream_down", "504"},
		"429":                 {rateLimited, "rate_limited", "slow down"},
		"bad key":             {fake.Error(401, "invalid_api_key", "Incorrect API key"), "upstream_auth", "401"},
		"quota 429": {
			fake.Error(429, "insufficient_quota", "You exceeded your current quota"),
			"upstream_billing",
			"quota",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A failure between successes may be attributed to its row, so the failures start after the last success.
			outageStart := make(gate)
			c.reply.Until = outageStart
			upstream, server := startWithConfig(t, replyAfterCalls(50, c.reply), "max_concurrency: 32, max_attempts: 2")
			ids, file := generateRows(200)
			id := server.Submit(file).ID
			server.AwaitCompleted(id, 50)
			close(outageStart)
			batch := server.Await(id, "a suspension for "+c.reason, func(b harness.Batch) bool {
				return b.Waiting.Reason == c.reason && b.Get("waiting.scope").Str != "batch"
			})
			if batch.Get("waiting.next_attempt_at").Int() < batch.Get("waiting.since").Int() {
				t.Errorf("the next attempt is not after the start of the wait: %s", batch)
			}
			harness.AssertEqual(t, "upstream", batch.Waiting.Upstream, "main")
			harness.AssertContains(t, "the message", batch.Waiting.Message, c.message)
			if batch.Get("waiting.since").Int() < batch.Get("created_at").Int() {
				t.Errorf("waiting since before it was created: %s", batch)
			}
			controlCount := upstream.Stats().Controls
			harness.WaitUntil(t, "two failed probes", func() bool { return upstream.Stats().Controls >= controlCount+2 })

			upstream.SetScript(nil)
			outcome := server.CheckSucceeded(id, ids)
			harness.AssertEqual(t, "waiting", outcome.Get("waiting").Raw, "null")
			for _, result := range outcome.Results {
				harness.AssertEqual(t, "attempts of "+result.CustomID, result.Get("generation.attempts").Int(), 1)
			}
		})
	}
}

func TestBatchWaitsForUnreachableUpstream(t *testing.T) {
	t.Parallel()
	address := harness.ReserveAddress(t)
	server := harness.Serve(
		t,
		harness.Options{Config: "upstreams: {main: {base_url: 'http://" + address + "/v1', max_attempts: 1}}"},
	)
	ids, file := generateRows(20)
	id := server.Submit(file).ID
	harness.AssertContains(t, "the message", server.AwaitWaiting(id, "upstream_down").Waiting.Message, "refused")
	fake.Start(t, fake.Options{Addr: address})
	server.CheckSucceeded(id, ids)
}

func TestSingleRowSurvivesOutage(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		if call.Attempt <= 4 {
			return unavailable
		}
		return fake.Reply{}
	}, "max_attempts: 2")
	runBarrierBatch(server.Client)
}

func TestSlow500sAreAnOutage(t *testing.T) {
	t.Parallel()
	slowError := serverError
	slowError.Delay = 200 * time.Millisecond
	upstream, server := startWithConfig(t, replyAfterCalls(50, slowError), "max_concurrency: 4")
	ids, file := generateRows(300)
	id := server.Submit(file).ID
	// The message has only the status: every workspace sees a suspension, and an error body may quote a prompt.
	harness.AssertContains(t, "the message", server.AwaitWaiting(id, "upstream_down").Waiting.Message, "500")
	upstream.SetScript(nil)
	server.CheckSucceeded(id, ids)
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]fake.Reply{
		"seconds":      rateLimited.RetryAfter(2),
		"milliseconds": {Status: 503, Header: http.Header{"Retry-After-Ms": {"2000"}}},
		"allowance used up": {Header: http.Header{
			"X-Ratelimit-Limit-Requests": {"30"}, "X-Ratelimit-Remaining-Requests": {"0"}, "X-Ratelimit-Reset-Requests": {"2s"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream, server := startWithConfig(t, func(call fake.Call) fake.Reply {
				if call.Number == 1 {
					return reply
				}
				return fake.Reply{}
			}, "max_concurrency: 1, max_attempts: 1")
			ids, file := generateRows(2)
			server.CheckSucceeded(server.Submit(file).ID, ids)
			calls := upstream.Log()
			if gap := calls[1].ReceivedAt.Sub(calls[0].ReceivedAt); gap < 1900*time.Millisecond {
				t.Errorf("the next call came after %v, expected 2 s", gap)
			}
		})
	}
}

func TestHungCallsShowAsStalled(t *testing.T) {
	t.Parallel()
	release := make(gate)
	_, server := startWithConfig(t, replyAfterCalls(20, fake.Reply{Until: release}), "max_concurrency: 4")
	ids, file := generateRows(40)
	id := server.Submit(file).ID
	// A slow disk shows as stalled too, with another message.
	batch := server.Await(
		id,
		"a waiting.message about the hung calls",
		func(b harness.Batch) bool { return strings.Contains(b.Waiting.Message, "no response") },
	)
	harness.AssertEqual(t, "reason", batch.Waiting.Reason, "stalled")
	harness.AssertEqual(t, "in flight", batch.InFlight, 4)
	harness.AssertEqual(t, "upstream", batch.Waiting.Upstream, "main")
	close(release)
	server.CheckSucceeded(id, ids)
}

func TestSuspensionFailsRowsAfterMaxHold(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, replyAfterCalls(7, unavailable), "max_hold: 1s")
	ids, file := generateRows(60)
	outcome := server.Check(server.Submit(file).ID, "completed", ids)
	harness.AssertEqual(t, "counts", outcome.Counts, harness.Counts{Total: 60, Completed: 7, Failed: 53})
	harness.AssertContains(t, "the summary", outcome.Get("error_summary").Raw, "the model is loading")
	harness.AssertEqual(t, "dead letters", len(server.DeadLetters(outcome.ID)), 53)

	// A batch may reach max_hold before the next probe is due.
	upstream.SetScript(nil)
	harness.WaitUntil(t, "a batch to succeed after the outage", func() bool {
		id, ids := createBatch(server.Client, "later", 1, 0)
		return server.Check(id, "completed", ids).Counts.Completed == 1
	})
}

func TestSuspendedBatchExpiresAtDeadline(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, fake.Always(unavailable))
	ids := harness.IDs("row", 20)
	body := harness.Inline(harness.Model, ids...)
	body.Window = "2s"
	outcome := server.Check(server.Create(body).ID, "expired", ids)
	harness.AssertEqual(t, "counts", outcome.Counts, harness.Counts{Total: 20, Failed: 20})
}

func TestLongCallsAbortedByOutageConsumeNoAttempt(t *testing.T) {
	t.Parallel()
	crash := make(gate)
	ids, file := generateRows(200)
	bad := fake.Reply{Until: crash, Status: 502}
	upstream, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		if call.Number > 4 && call.Number <= 40 {
			return fake.Reply{}
		}
		return bad
	}, "max_concurrency: 8, max_attempts: 2")
	id := server.Submit(file).ID
	server.AwaitCompleted(id, 36) // these calls started later, but ended before the outage
	upstream.SetScript(fake.Always(fake.Reply{Status: 502, Delay: 300 * time.Millisecond}))
	close(crash)
	server.AwaitWaiting(id, "upstream_down")
	upstream.SetScript(nil)
	server.CheckSucceeded(id, ids)
}
