package e2e_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// awaitControls waits until upstream has received count more control requests.
func awaitControls(t *testing.T, upstream *fake.Upstream, count int) {
	t.Helper()
	total := upstream.Stats().Controls + count
	harness.WaitUntil(t, fmt.Sprint(count, " control requests"), func() bool { return upstream.Stats().Controls >= total })
}

func TestRejectionByServerFailsNoRow(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]fake.Reply{
		"proxy without a backend": {Status: 404, Body: "404 page not found"},
		"adapter reloading":       fake.Error(404, "NotFoundError", "The model `m` does not exist."),
		"expired key":             fake.Error(400, "INVALID_ARGUMENT", "API key expired. Please renew the API key."),
		"422":                     fake.Error(422, "sealed", "The tenant's ledger is sealed."),
		"made up":                 fake.Error(477, "zorblax", "The zorblax is out of alignment."),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream, server := startServer(t, replyAfterCalls(20, reply))
			ids, file := generateRows(100)
			id := server.Submit(file).ID
			awaitControls(t, upstream, 3)
			upstream.SetScript(nil)
			server.CheckSucceeded(id, ids)
		})
	}
}

func TestLastRowsFailWhateverTheirStatus(t *testing.T) {
	t.Parallel()
	ids, file := generateRows(50)
	for _, reply := range []fake.Reply{{Status: 504}, fake.Error(403, "forbidden", "Input too long."), {Status: 477}} {
		t.Run(fmt.Sprint(reply.Status), func(t *testing.T) {
			t.Parallel()
			upstream, server := startWithConfig(t, replyToRows(reply, ids[40:]...), "max_attempts: 3")
			id := server.Check(server.Submit(file).ID, "completed", ids).ID
			harness.AssertEqualSlices(t, "dead letters", harness.CustomIDs(server.DeadLetters(id)), ids[40:])
			for _, rowID := range ids[40:] {
				harness.AssertEqual(t, "calls for "+rowID, upstream.Calls(rowID), 3)
			}
		})
	}
}

func TestBatchForUnknownModelEndsWithTheCause(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, fake.Always(fake.Error(404, "NotFoundError", "The model `m` does not exist.")))
	ids, file := generateRows(300)
	outcome := server.Check(server.Submit(file).ID, "completed", ids)
	harness.AssertEqual(t, "failed rows", outcome.Counts.Failed, len(ids))
	harness.AssertContains(t, "the summary", outcome.Get("error_summary").Raw, "The model `m` does not exist.")
}

func TestRowThatCrashesItsServerIsTheOnlyDeadLetter(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	crashCount := 0
	remainingProbes := 0 // until the server is back
	crashed := make(gate)
	_, server := startServer(t, func(call fake.Call) fake.Reply {
		mu.Lock()
		if remainingProbes > 0 || call.Row == "row-30" {
			defer mu.Unlock()
			if remainingProbes == 0 {
				crashCount++
				remainingProbes = 3
				close(crashed)
				crashed = make(gate)
			} else if call.IsControl {
				remainingProbes--
			}
			return fake.Reply{Status: 502}
		}
		nextCrash := crashed
		mu.Unlock()
		select {
		case <-nextCrash:
			return fake.Reply{Drop: true}
		case <-time.After(20 * time.Millisecond):
			return fake.Reply{}
		}
	})
	ids, file := generateRows(100)
	outcome := server.Check(server.Submit(file).ID, "completed", ids)
	harness.AssertEqualSlices(t, "dead letters", harness.CustomIDs(server.DeadLetters(outcome.ID)), []string{"row-30"})
	harness.AssertContains(t, "the summary", outcome.Get("error_summary").Raw, "went down")
	mu.Lock()
	defer mu.Unlock()
	harness.AssertAtMost(t, "crashes", crashCount, 6)
}

func TestCallsThatFailTogetherRunApart(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	running := map[string]*atomic.Bool{} // by row: whether the call has met an overload
	_, server := startServer(t, func(call fake.Call) fake.Reply {
		if call.IsControl {
			return fake.Reply{}
		}
		isOverloaded := new(atomic.Bool)
		mu.Lock()
		running[call.Row] = isOverloaded
		for _, flag := range running {
			flag.Store(flag.Load() || len(running) > 2)
		}
		mu.Unlock()
		time.Sleep(20 * time.Millisecond) // the duration of the call
		mu.Lock()
		defer mu.Unlock()
		delete(running, call.Row)
		if isOverloaded.Load() {
			return fake.Error(577, "zorblax", "The zorblax is full.")
		}
		return fake.Reply{}
	})
	ids, file := generateRows(40)
	server.CheckSucceeded(server.Submit(file).ID, ids)
}

func TestControlRequestAddsToCostButNotToUsage(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		if call.IsControl {
			return newUsageReply(1_000_000, 0, 0)
		}
		return badRequest
	}, "", "models: [{name: m, upstream: main, price: {input: 1, output: 1}}]")
	ids, file := generateRows(1)
	outcome := server.Check(server.Submit(file).ID, "completed", ids)
	harness.AssertEqual(t, "control requests", upstream.Stats().Controls, 1)
	harness.AssertEqual(t, "cost", outcome.Get("cost_usd").Float(), 1)
	harness.AssertEqual(t, "input tokens", outcome.Usage.Input, 0)
	harness.AssertEqual(t, "the metric", server.Metrics().Sum("barge_upstream_control_requests_total"), 1)
}
