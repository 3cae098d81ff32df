package dispatch

import (
	"context"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
)

func (f *fixture) getMaxInFlight() (maxInFlight int) {
	for _, c := range f.listCalls() {
		maxInFlight = max(maxInFlight, c.inFlight)
	}
	return maxInFlight
}

func TestCallsFillMaxConcurrencyWithoutExceedingIt(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxConcurrency = 4
		f.start(succeedAfter(time.Second))
		f.publishRows(1, 20)
		f.advanceClock(500 * time.Millisecond)
		f.assertCallCount(4)
		f.assertEqual("messages not prefetched", len(f.source.messages) >= 10, true)
		f.advanceClock(10 * time.Second)
		f.assertEqual("maximum in flight", f.getMaxInFlight(), 4)
		f.assertResults(counts{"m/1": 20})
		f.assertAcks(counts{"ack": 20})
	})
}

func TestCallsOfPeerCountAgainstMaxConcurrency(t *testing.T) {
	for peerCalls, expectedCalls := range map[int]int{0: 3, 4: 1, 5: 0} {
		runTest(t, func(f *fixture) {
			f.main.MaxConcurrency = 5
			upstreams := map[string]membership.UpstreamState{"main": {InFlight: peerCalls}}
			f.peers.PublishHeartbeat(membership.Heartbeat{Executor: peerID, Upstreams: upstreams})
			f.start(succeedAfter(time.Minute))
			f.publish(newMessage(1, 10))
			f.advanceClock(time.Second)
			f.assertCallCount(expectedCalls)
		})
	}
}

func TestRequestsPerMinuteSpacesCalls(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.RequestsPerMinute = 6
		f.start(succeedAfter(time.Millisecond))
		f.publishRows(1, 10)
		f.advanceClock(55 * time.Second)
		f.assertCallCount(6)
		f.advanceClock(time.Minute)
		f.assertResults(counts{"m/1": 10})
	})
}

func TestNoCallStartsWhileWritesFail(t *testing.T) {
	for name, beforeWrite := range map[string]func(context.Context) error{
		"error": func(context.Context) error { return errInjected },
		"no reply": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			runTest(t, func(f *fixture) {
				f.main.MaxConcurrency = 4
				f.store.setBeforeWrite(beforeWrite)
				f.start(succeedAfter(time.Millisecond))
				f.publishRows(1, 1)
				f.advanceClock(writeStallTimeout + 2*maintenanceInterval)
				f.assertEqual("suspension", f.getSuspensionReason(), batch.WaitStalled)
				f.publish(newMessage(2, 20))
				f.advanceClock(10 * time.Second)
				f.assertCallCount(1)
				f.assertAcks(counts{})

				f.store.setBeforeWrite(nil)
				f.advanceClock(20 * time.Second)
				f.assertEqual("suspension", f.getSuspensionReason(), batch.WaitReason(""))
				f.assertResults(counts{"m/1": 20})
				f.assertCallCount(20)
			})
		})
	}
}

func TestUnstoredResultsLimitCalls(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.store.setBeforeWrite(func(context.Context) error {
			time.Sleep(time.Second)
			return nil
		})
		f.start(succeedAfter(time.Millisecond))
		f.publish(newMessage(1, 20))
		f.advanceClock(900 * time.Millisecond)
		f.assertCallCount(2 * f.main.MaxConcurrency)
	})
}

func TestNoCallStartsWhileDiskIsFull(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.isDiskFull.Store(true)
		f.start(succeedAfter(time.Millisecond))
		f.publishRows(1, 3)
		f.advanceClock(5 * time.Second)
		f.assertCallCount(0)
		f.isDiskFull.Store(false)
		f.advanceClock(time.Second)
		f.assertResults(counts{"m/1": 3})
	})
}
