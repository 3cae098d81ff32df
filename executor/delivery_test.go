package executor

import (
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/service/servicetest"
)

// startBlockedMessage returns a batch of six rows in one message. The first two
// have results, the third is in flight until release is closed, and the rest wait.
func startBlockedMessage(t *testing.T) (b *testBatch, server *fakeServer, release chan struct{}) {
	release = make(chan struct{})
	server = newFakeServer(t, func(c serverCall) {
		if c.row == 3 {
			c.respondAfter(release)
		} else {
			c.respond("ok")
		}
	})
	cfg := newConfig(server.url)
	cfg.Upstreams["main"].MaxConcurrency = 1
	cfg.Execution.ShutdownGrace = time.Minute
	b = newFixture(t, cfg).createBatch(makeChatRows(6))
	b.publishRowsInMessagesOf(6)
	b.waitForActivity(membership.BatchActivity{InFlight: 1, Waiting: 3})
	waitUntil(t, "the server has received row 3", func() bool { return server.countCalls() == 3 })
	return b, server, release
}

func TestMessageIsRequeuedOnlyAfterItsCallsEnd(t *testing.T) {
	t.Parallel()
	b, server, release := startBlockedMessage(t)
	b.updateRecord(func(r *batch.Record) error { return r.Pause(time.Now()) })
	b.waitForActivity(membership.BatchActivity{InFlight: 1})
	if b.countQueuedMessages() != 1 {
		t.Error("the message left ROWS while one of its rows was in flight")
	}
	close(release)
	if actual := b.waitForResults(); len(actual) != 3 {
		t.Fatalf("%d results, expected 3", len(actual))
	}

	b.updateRecord(resumeBatch)
	b.publishRowsInMessagesOf(4)
	b.assertResults(noRowFails)
	if server.countCalls() != 6 {
		t.Errorf("%d calls for 6 rows", server.countCalls())
	}
}

func TestNextExecutorRunsOnlyUnfinishedRowsOfMessage(t *testing.T) {
	t.Parallel()
	b, server, release := startBlockedMessage(t)
	go b.stop()
	b.waitForActivity(membership.BatchActivity{InFlight: 1})
	close(release)
	b.stop()

	servicetest.Start(t, b.env, Run)
	b.assertResults(noRowFails)
	if server.countCalls() != 6 {
		t.Errorf("%d calls for 6 rows", server.countCalls())
	}
}
