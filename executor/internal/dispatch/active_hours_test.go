package dispatch

import (
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// parseActiveHours parses text, which is relative to a virtual clock that starts at 00:00 UTC.
func (f *fixture) parseActiveHours(text ...string) (hours config.ActiveHours) {
	for _, windowText := range text {
		window, err := config.ParseActiveWindow(windowText)
		if err != nil {
			f.Fatal(err)
		}
		hours = append(hours, window)
	}
	return hours
}

func TestCallsStartOnlyWithinActiveHours(t *testing.T) {
	runTest(t, func(f *fixture) {
		resumesAt := time.Now().Add(3 * time.Minute)
		f.main.ActiveHours = f.parseActiveHours("23:00-00:01", "00:03-01:00")
		f.addFallback()
		f.start(succeedAfter(61 * time.Second))
		f.publishRows(1, 3)
		f.advanceClock(2 * time.Minute)
		f.assertResults(counts{"m/1": 2})
		f.assertAcks(counts{"ack": 2, "requeue": 1})
		f.assertEqual("reason", f.getSuspensionReason(), batch.WaitInactiveHours)

		f.publishRows(3, 3) // as the producer does after a requeue
		f.advanceClock(3 * time.Minute)
		f.assertResults(counts{"m/1": 3})
		f.assertCallCount(3)
		delay := f.listCalls()[2].startedAt.Sub(resumesAt)
		f.assertEqual("the last call starts with the hours", delay >= 0 && delay <= maintenanceInterval, true)
	})
}

func TestInactiveHoursDoNotCountTowardsMaxHold(t *testing.T) {
	runTest(t, func(f *fixture) {
		recoversAt := time.Now().Add(3*time.Minute + 30*time.Second)
		f.main.ActiveHours = f.parseActiveHours("00:00-00:01", "00:03-01:00")
		f.main.MaxHold = 2 * time.Minute
		f.start(func(recordedCall) (upstream.Outcome, time.Duration) {
			if time.Now().Before(recoversAt) {
				return newOutcome(upstream.Unreachable), time.Millisecond
			}
			return newOutcome(upstream.Succeeded), time.Millisecond
		})
		f.publishRows(1, 1)
		f.advanceClock(61 * time.Second)
		controlCount := f.controlCount.Load()
		f.publishRows(1, 1)
		f.advanceClock(118 * time.Second)
		f.assertEqual("probes outside active_hours", f.controlCount.Load(), controlCount)
		f.assertResults(counts{})

		f.advanceClock(2 * time.Second)
		f.publishRows(1, 1) // an open pull may have received and requeued it again
		f.advanceClock(time.Minute)
		f.assertResults(counts{"m/1": 1})
	})
}

func TestInactiveUpstreamIsNoFallback(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.addFallback()
		f.cfg.Upstreams["backup"].ActiveHours = f.parseActiveHours("12:00-13:00")
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.row == 1 && c.attempt == 1 {
				return newOutcome(upstream.ServerError), time.Millisecond
			}
			return newOutcome(upstream.Succeeded), time.Millisecond
		})
		f.publishRows(1, 1)
		f.advanceClock(10 * time.Second)
		f.assertResults(counts{"m/2": 1})
	})
}
