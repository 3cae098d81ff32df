package executor

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/service/servicetest"
)

// startBlockedBatch returns a batch of ten rows, the first two in flight until their channels in releases are closed.
func startBlockedBatch(
	t *testing.T,
	change func(*config.Config),
) (b *testBatch, server *fakeServer, releases [2]chan struct{}) {
	releases = [2]chan struct{}{make(chan struct{}), make(chan struct{})}
	server = newFakeServer(t, func(c serverCall) { c.respondAfter(releases[c.row%2]) })
	cfg := newConfig(server.url)
	cfg.Upstreams["main"].MaxConcurrency = 2
	change(cfg)
	b = newFixture(t, cfg).submitBatch(makeChatRows(10))
	waitUntil(t, "two rows run", func() bool { return server.countInFlight() == 2 })
	return b, server, releases
}

func TestPauseRequeuesWaitingRowsAndStoresResponses(t *testing.T) {
	t.Parallel()
	b, server, releases := startBlockedBatch(t, func(*config.Config) {})
	var isRequeued atomic.Bool
	_, err := bus.Requeues.Subscribe(b.env.Bus.Client, func(r bus.Requeue) { isRequeued.Store(r.Batch == b.id) })
	must(t, err)
	b.updateRecord(func(r *batch.Record) error { return r.Pause(time.Now()) })
	waitUntil(t, "the producer is notified", func() bool { return isRequeued.Load() && b.countQueuedMessages() == 2 })
	close(releases[0])
	close(releases[1])
	if actual := b.waitForResults(); len(actual) != 2 || server.countCalls() != 2 {
		t.Fatalf("%d results of %d calls", len(actual), server.countCalls())
	}

	b.updateRecord(resumeBatch)
	b.publishRows()
	b.assertResults(noRowFails)
	if server.countCalls() != 10 {
		t.Errorf("%d calls for 10 rows", server.countCalls())
	}
}

func TestCancelStoresResponsesWithinGracePeriod(t *testing.T) {
	t.Parallel()
	b, server, releases := startBlockedBatch(t, func(cfg *config.Config) { cfg.Execution.CancelGrace = time.Hour })
	b.updateRecord(func(r *batch.Record) error { return r.Cancel(time.Now()) })
	b.waitForActivity(membership.BatchActivity{InFlight: 2})
	close(releases[0])
	close(releases[1])
	b.waitForActivity(membership.BatchActivity{})
	if actual := b.waitForResults(); len(actual) != 2 || server.countCalls() != 2 {
		t.Errorf("%d results of %d calls", len(actual), server.countCalls())
	}
}

func TestCancelAbortsCallsAfterGracePeriod(t *testing.T) {
	t.Parallel()
	b, server, _ := startBlockedBatch(t, func(cfg *config.Config) { cfg.Execution.CancelGrace = time.Millisecond })
	b.updateRecord(func(r *batch.Record) error { return r.Cancel(time.Now()) })
	results := b.waitForResults()
	if len(results) != 2 || server.countCalls() != 2 {
		t.Errorf("%d results of %d calls", len(results), server.countCalls())
	}
	for _, aborted := range results {
		assertFields(t, aborted.line, map[string]string{"generation.attempts": "1", "error.code": "batch_cancelled"})
	}
}

func TestShutdownStoresCallsInFlightAndNaksWaitingRows(t *testing.T) {
	t.Parallel()
	b, server, releases := startBlockedBatch(t, func(cfg *config.Config) { cfg.Execution.ShutdownGrace = time.Minute })
	go b.stop()
	b.waitForHeartbeats("the executor is draining", func(heartbeat membership.Heartbeat) bool {
		return heartbeat.Batches[b.id] == membership.BatchActivity{InFlight: 2} && heartbeat.Upstreams["main"].Limit == 0
	})
	close(releases[0])
	close(releases[1])
	b.stop()
	waitUntil(
		t,
		"the executor has stopped",
		func() bool { return len(b.env.Membership.LiveExecutors()) == 0 && b.countQueuedMessages() == 8 },
	)

	servicetest.Start(t, b.env, Run)
	b.assertResults(noRowFails)
	if server.countCalls() != 10 {
		t.Errorf("%d calls for 10 rows", server.countCalls())
	}
}

func TestRowStoredByCrashedExecutorIsNotRunAgain(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, respondOK)
	env := servicetest.NewEnv(t, newConfig(server.url))
	b := (&fixture{T: t, env: env}).submitBatch(makeChatRows(2))
	consumer, err := env.Bus.RowConsumer(t.Context(), "main", env.Config.Get().Execution.AckWait)
	must(t, err)
	msg, err := consumer.Next()
	must(t, err)
	var group result.Group
	group.Add(&result.Result{Row: 1, Line: []byte("{}")})
	must(t, env.Bus.StoreResults(t.Context(), b.id, group.Rows, group.Encode(nil)))
	must(t, msg.Nak())

	servicetest.Start(t, env, Run)
	b.assertResults(noRowFails)
	if server.countCalls() != 1 {
		t.Errorf("%d calls, expected 1", server.countCalls())
	}
}

func TestNoCallStartsWhileResultsCannotBeStored(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, respondOK)
	cfg := newConfig(server.url)
	cfg.Upstreams["main"].MaxConcurrency = 2
	f := newFixture(t, cfg)
	stream := f.env.Bus.ResultStream.CachedInfo().Config
	limitSize := func(size int32) {
		stream.MaxMsgSize = size
		_, err := f.env.Bus.JS.UpdateStream(t.Context(), stream)
		must(t, err)
	}
	limitSize(1)
	b := f.submitBatch(makeChatRows(50))
	f.waitForSuspension(batch.WaitStalled)
	if server.countCalls() > 4 || f.countQueuedMessages() != 50 {
		t.Errorf("%d calls, and %d rows not acked", server.countCalls(), f.countQueuedMessages())
	}
	limitSize(-1)
	b.assertResults(noRowFails)
	if server.countCalls() != 50 {
		t.Errorf("%d calls for 50 rows", server.countCalls())
	}
}

func TestReloadedKeyEndsSuspension(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, func(c serverCall) {
		if c.request.Header.Get("Authorization") == "Bearer new" {
			c.respond("ok")
		} else {
			c.respondError(401, "bad key")
		}
	})
	b := newFixture(t, newConfig(server.url)).submitBatch(makeChatRows(20))
	b.waitForSuspension(batch.WaitUpstreamAuth)
	cfg := newConfig(server.url)
	cfg.Upstreams["main"].APIKey = "new"
	b.env.Config.Set(cfg)
	b.assertResults(noRowFails)
}

func TestRowsAreRequeuedWhenTheirModelChangesUpstream(t *testing.T) {
	t.Parallel()
	b, server, releases := startBlockedBatch(t, func(*config.Config) {})
	other := newFakeServer(t, respondOK)
	cfg := addFallback(newConfig(server.url), other.url)
	cfg.Models[0] = config.Model{Name: "m", Upstream: "backup"}
	b.env.Config.Set(cfg)
	waitUntil(t, "only the calls in flight are left", func() bool { return b.countQueuedMessages() == 2 })
	close(releases[0])
	close(releases[1])
	b.publishRows()
	b.assertResults(noRowFails)
	if server.countCalls() != 2 || other.countCalls() != 8 {
		t.Errorf("%d calls before the move and %d after", server.countCalls(), other.countCalls())
	}
}
