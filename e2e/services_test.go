package e2e_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// newServiceStarter is harness.NewServiceStarter on a new NATS server.
func newServiceStarter(t *testing.T, config string) func(services string) *harness.Server {
	return harness.NewServiceStarter(t, harness.StartNATS(t).ClientURL(), harness.Options{Config: config})
}

const allButExecutor = "gateway,ingest,scheduler,notifier"

func TestKilledExecutorsRowsAreRedelivered(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: replyAfterCalls(100, hangingReply)})
	run := newServiceStarter(t, formatConfig(upstream, "max_concurrency: 8", "execution: {ack_wait: 2s}"))
	for _, service := range []string{"ingest", "scheduler", "notifier"} {
		run(service).DoOK(http.MethodGet, "/healthz", nil)
	}
	gateway := run("gateway")
	ids, file := generateRows(300)
	id := gateway.Submit(file).ID
	gateway.AwaitWaiting(id, "no_executor")

	first := run("executor")
	gateway.AwaitCompleted(id, 100)
	awaitCalls(t, upstream, 101)
	stored := gateway.Results(id)
	first.Kill()
	upstream.SetScript(nil)

	run("executor")
	gateway.CheckSucceeded(id, ids)
	for _, result := range stored {
		harness.AssertEqual(t, "calls for stored "+result.CustomID, upstream.Calls(result.CustomID), 1)
	}
	harness.AssertAtMost(t, "repeated calls", upstream.Stats().Calls-len(ids), 2*8)
}

func TestCallLongerThanTheAckWaitIsMadeOnce(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Delay: 7 * time.Second})})
	run := newServiceStarter(t, formatConfig(upstream, "max_concurrency: 8", "execution: {ack_wait: 3s}"))
	gateway := run(allButExecutor + ",executor")
	run("executor")
	ids, file := generateRows(3)
	gateway.CheckSucceeded(gateway.Submit(file).ID, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids))
}

func TestStandbyFinishesBatchOfKilledLeader(t *testing.T) {
	t.Parallel()
	release := make(gate)
	upstream := fake.Start(t, fake.Options{Script: replyAfterCalls(100, fake.Reply{Until: release})})
	run := newServiceStarter(t, formatConfig(upstream, "max_concurrency: 8"))
	owner := run("ingest,scheduler,notifier")
	gateway := run("gateway,executor")
	ids, file := generateRows(1500)
	id := gateway.Submit(file).ID
	gateway.AwaitCompleted(id, 100)

	run("ingest,scheduler,notifier") // it has its own data directory, and so no result index
	owner.Kill()
	close(release)
	harness.WaitUntil(t, "the standby to take over", func() bool {
		return gateway.Do(http.MethodGet, "/v1/batches/"+id, nil).Get("status").Str == "completed"
	})
	gateway.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids))
}

// startThreeExecutors starts three executor processes. The first also runs the other services.
func startThreeExecutors(t *testing.T, script fake.Script, settings string) (*fake.Upstream, []*harness.Server) {
	upstream := fake.Start(t, fake.Options{Script: script})
	run := newServiceStarter(t, formatConfig(upstream, settings))
	return upstream, []*harness.Server{run(allButExecutor + ",executor"), run("executor"), run("executor")}
}

func TestRateLimitDoesNotConsumeAttempts(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	perSecond := map[int64]int{}
	upstream, executors := startThreeExecutors(t, func(call fake.Call) fake.Reply {
		mu.Lock()
		defer mu.Unlock()
		perSecond[call.ReceivedAt.Unix()]++
		if perSecond[call.ReceivedAt.Unix()] > 10 {
			return rateLimited.RetryAfter(2)
		}
		return fake.Reply{}
	}, "max_attempts: 1")
	ids, file := generateRows(35)
	executors[0].CheckSucceeded(executors[0].Submit(file).ID, ids)
	harness.AssertEqual(t, "responses", upstream.Stats().Succeeded, len(ids))
}

func TestExecutorsShareACooldown(t *testing.T) {
	t.Parallel()
	upstream, executors := startThreeExecutors(t, func(call fake.Call) fake.Reply {
		if call.Number == 60 {
			return rateLimited.RetryAfter(3600)
		}
		return fake.Reply{Delay: 200 * time.Millisecond}
	}, "max_concurrency: 12")
	gateway := executors[0]
	ids, file := generateRows(600) // enough to keep an executor busy if it missed the cooldown
	gateway.Submit(file)
	for _, executor := range executors {
		harness.WaitUntil(t, "an executor to suspend the upstream", func() bool {
			metrics := executor.Metrics()
			return metrics.Sum("barge_upstream_held", `"main"`, `"rate_limited"`) == 1 &&
				metrics.Sum("barge_upstream_in_flight", `"main"`) == 0
		})
	}
	calls := upstream.Stats().Calls
	gateway.CheckSucceeded(gateway.Submit(harness.Lines("echo", ids[:30]...)).ID, ids[:30])
	harness.AssertEqual(t, "calls in the cooldown", upstream.Stats().Calls-calls, 0)
	harness.AssertAtMost(t, "calls at once, over all executors", upstream.Stats().PeakInFlight, 12)
}
