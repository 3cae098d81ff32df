package dispatch

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
)

// failWhile returns a responder whose upstream "main" fails with kind while isDown is true.
func failWhile(isDown *atomic.Bool, kind upstream.Kind) responder {
	return func(c recordedCall) (upstream.Outcome, time.Duration) {
		if c.upstream == "main" && isDown.Load() {
			return newOutcome(kind), time.Millisecond
		}
		return newOutcome(upstream.Succeeded), time.Millisecond
	}
}

// failRows returns a responder whose upstream "main" fails every row with kind, and no control request.
func failRows(kind upstream.Kind) responder {
	return func(c recordedCall) (upstream.Outcome, time.Duration) {
		if c.upstream == "main" && c.row > 0 {
			return newOutcome(kind), time.Millisecond
		}
		return newOutcome(upstream.Succeeded), time.Millisecond
	}
}

func newTrueFlag() *atomic.Bool {
	var flag atomic.Bool
	flag.Store(true)
	return &flag
}

func (f *fixture) addFallback() {
	f.addUpstream("backup")
	f.cfg.Models = []config.Model{{Name: "m", Upstream: "main", Fallback: "small"}, {Name: "small", Upstream: "backup"}}
}

func TestBackoffDoublesUntilMaxAttempts(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxAttempts = 5
		f.start(failRows(upstream.ServerError))
		f.publishRows(1, 1)
		f.advanceClock(time.Minute)
		f.assertResults(counts{"m/5/server_error": 1})
		f.assertCallCount(5)
		calls := f.listCalls()
		for i := 1; i < len(calls); i++ {
			delay := calls[i].startedAt.Sub(calls[i-1].startedAt) - time.Millisecond
			if maxDelay := 125 * time.Millisecond << i; delay < maxDelay/2 || delay > maxDelay {
				f.Errorf("the delay after attempt %d is %s, expected %s to %s", i, delay, maxDelay/2, maxDelay)
			}
		}
	})
}

func TestRetryUsesAnotherReplica(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.BaseURLs = []string{"http://a.invalid", "http://b.invalid"}
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.row == 1 && c.attempt == 1 {
				return newOutcome(upstream.ServerError), time.Millisecond
			}
			return newOutcome(upstream.Succeeded), time.Minute
		})
		f.publishRows(1, 1)
		f.advanceClock(10 * time.Millisecond)
		f.publishRows(2, 2) // occupies the other replica, so that load alone would select the failed one
		f.advanceClock(time.Second)
		calls := f.listCalls()
		f.assertEqual("row 2 has the other replica", calls[1].replica != calls[0].replica, true)
		f.assertEqual("replica of the retry", calls[2].replica, calls[1].replica)
	})
}

func TestRetryAfterSuspendsUpstream(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxConcurrency = 1
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.row == 1 && c.attempt == 1 {
				outcome := newOutcome(upstream.RateLimited)
				outcome.RetryAfter = 30 * time.Second
				return outcome, time.Millisecond
			}
			return newOutcome(upstream.Succeeded), time.Millisecond
		})
		f.publishRows(1, 5)
		f.advanceClock(30 * time.Second)
		f.assertCallCount(1)
		f.assertEqual("suspension", f.getSuspensionReason(), batch.WaitRateLimited)
		f.advanceClock(10 * time.Second)
		f.assertResults(counts{"m/1": 5})
	})
}

func TestOutageIsProbedAndConsumesNoAttempts(t *testing.T) {
	runTest(t, func(f *fixture) {
		isDown := newTrueFlag()
		f.start(failWhile(isDown, upstream.ConnectionLost))
		f.publishRows(1, 50)
		f.advanceClock(time.Minute)
		f.assertEqual("suspension", f.getSuspensionReason(), batch.WaitUpstreamDown)
		earlierCallCount := len(f.listCalls())
		earlierControlCount := f.controlCount.Load()
		f.advanceClock(time.Minute)
		f.assertCallCount(earlierCallCount)
		f.assertEqual("control requests in a minute", f.controlCount.Load()-earlierControlCount, int32(6))
		f.assertResults(counts{})

		isDown.Store(false)
		f.advanceClock(15 * time.Second)
		f.assertEqual("suspension", f.getSuspensionReason(), batch.WaitReason(""))
		f.assertResults(counts{"m/1": 50})
	})
}

func TestRowsFailWhenOutageExceedsMaxHold(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxHold = time.Minute
		f.start(failWhile(newTrueFlag(), upstream.Unreachable))
		f.publishRows(1, 20)
		f.advanceClock(59 * time.Second)
		f.assertResults(counts{})
		f.advanceClock(5 * time.Second)
		f.assertResults(counts{"m/0/upstream_down": 20})
	})
}

func TestRowsFallBackDuringOutageAndReturnAfterIt(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.addFallback()
		isDown := newTrueFlag()
		f.start(failWhile(isDown, upstream.Unreachable))
		f.publishRows(1, 100)
		f.advanceClock(time.Second)
		f.assertResults(counts{"small/1": 100})
		if callCount := len(f.listCalls()); callCount > 130 {
			f.Errorf("%d calls for 100 rows, expected most rows to skip the suspended upstream", callCount)
		}

		isDown.Store(false)
		f.advanceClock(500 * time.Millisecond)
		f.publishRows(101, 101) // pays for the probe, but does not wait for it
		f.advanceClock(100 * time.Millisecond)
		f.publishRows(102, 110)
		f.advanceClock(100 * time.Millisecond)
		f.assertResults(counts{"small/1": 101, "m/1": 9})
	})
}

func TestDeadLetterShowsFailureOfOwnModel(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.addFallback()
		f.main.MaxAttempts = 1
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.upstream == "backup" && c.row > 0 {
				return newOutcome(upstream.Rejected), time.Millisecond
			}
			return failRows(upstream.ServerError)(c)
		})
		f.publishRows(1, 1)
		f.advanceClock(10 * time.Second)
		f.assertResults(counts{"m/2/server_error": 1})
	})
}

func TestRejectedRowDoesNotFallBack(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.addFallback()
		f.start(failRows(upstream.Rejected))
		f.publishRows(1, 1)
		f.advanceClock(time.Second)
		f.assertResults(counts{"m/1/rejected": 1})
	})
}

func TestRowFromNativeModeKeepsItsRetryState(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.cfg.Models = append(f.cfg.Models, config.Model{Name: "small", Upstream: "main"})
		f.catalog.record.Native = &batch.Native{}
		f.start(succeedAfter(time.Millisecond))
		message := newMessage(1, 1)
		var err error
		message.header, err = native.RetryState{Model: "small", Attempts: 2, Cost: 7}.Header()
		f.assertEqual("error", err, nil)
		f.publish(message)
		f.advanceClock(time.Second)
		f.assertResults(counts{"small/3": 1})
		f.assertEqual("cost", f.store.list()[0].Cost, batch.Money(7))
	})
}
