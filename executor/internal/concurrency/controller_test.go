package concurrency

import (
	"math"
	"testing"
	"time"
)

func admitAll(c *Controller, now time.Time, maxCalls int) (calls []Call) {
	for len(calls) < maxCalls {
		call, ok, _ := c.Admit(now)
		if !ok {
			break
		}
		calls = append(calls, call)
	}
	return calls
}

// runBatch runs rows more rows, and then idles for idle seconds.
func (s *simulation) runBatch(rows int, idle float64) {
	s.submitRows(rows)
	s.runUntilDone(s.done + rows)
	s.advanceTime(idle)
}

func (s *simulation) advanceTime(seconds float64) {
	isElapsed := false
	s.schedule(seconds, func() { isElapsed = true })
	for !isElapsed {
		s.runNextEvent()
	}
}

func TestSmallBatchesStartImmediatelyWithoutRaisingLimit(t *testing.T) {
	for seed := range seedCount() {
		s := newSimulation(workload{upstream: unlimitedUpstream}, seed)
		controller := s.executors[0].controller
		for i := range 100 {
			s.submitRows(10)
			if controller.InFlight() != 10 {
				t.Fatalf("seed %d: batch %d started %d calls of 10", seed, i, controller.InFlight())
			}
			s.runUntilDone(s.done + 10)
			s.advanceTime(s.drawUniform(0, 5))
		}
		if controller.Limit() > 40 {
			t.Errorf("seed %d: ten calls at a time raised the limit to %d", seed, controller.Limit())
		}
	}
}

func TestLimitPersistsWhileIdle(t *testing.T) {
	s := newSimulation(workload{upstream: rejectingUpstream}, 0)
	s.runBatch(5000, 3600)
	for range 200 {
		s.runBatch(1, 1)
	}
	s.submitRows(1000)
	if actual := s.executors[0].controller.InFlight(); actual < 240 || actual > 280 {
		t.Errorf("%d calls started at once, expected about 256", actual)
	}
}

func TestLimitReachesMaximumWithinTenLatencies(t *testing.T) {
	for seed := range seedCount() {
		s := newSimulation(workload{upstream: newUpstream(rejecting, unlimited, lognormal(1, 0.7))}, seed)
		s.submitRows(100_000)
		for s.executors[0].controller.InFlight() < defaultMaxLimit {
			s.runNextEvent()
		}
		if s.now > 10 {
			t.Errorf("seed %d: took %.1f row times", seed, s.now)
		}
	}
}

func TestRecoversAfterOutage(t *testing.T) {
	for _, seconds := range []float64{0.3, 1.5, 5, 60} {
		for seed := range seedCount() {
			s := newSimulation(workload{upstream: rejectingUpstream}, seed)
			s.submitRows(100_000)
			s.runUntilDone(3000)
			s.server.spuriousRejectionRate = 1
			s.advanceTime(seconds)
			s.server.spuriousRejectionRate = 0
			s.runUntilDone(s.done + 1)
			s.resetCounters()
			s.advanceTime(4)
			if actual := s.measure(); actual.utilization < 75 || actual.rejections > 3 {
				t.Errorf("seed %d, outage of %v s: %+v", seed, seconds, actual)
			}
		}
	}
}

func TestTimeoutsHalveLimitOnceAndRestartRestoresIt(t *testing.T) {
	c := New(64, time.Minute)
	now := time.Unix(1e9, 0)
	for _, call := range admitAll(c, now, 64)[5:] {
		c.Done(call, now.Add(time.Minute), TimedOut)
	}
	if c.Limit() != 3 {
		t.Errorf("limit %d after the sixth to tenth call timed out, expected half of six", c.Limit())
	}
	c.Restart(now.Add(time.Hour))
	if c.Limit() != initialLimit {
		t.Errorf("limit %d after a restart, expected %d", c.Limit(), initialLimit)
	}
}

func TestRateFollowsSuccesses(t *testing.T) {
	for _, seconds := range []float64{0.2, 60} {
		s := newSimulation(workload{upstream: newUpstream(queueing, 8, lognormal(seconds, 0.3))}, 0)
		s.submitRows(1000)
		s.runUntilDone(500)
		expected := 8 / seconds
		if actual := s.executors[0].controller.Rate(); actual < expected/2 || actual > expected*2 {
			t.Errorf("rate %v, expected about %v", actual, expected)
		}
	}
}

// For any sequence of outcomes, maxLimit holds, and an idle controller admits a call within
// rateTTL.
func TestNeverExceedsMaxLimitOrStalls(t *testing.T) {
	for seed := range 20 * seedCount() {
		clock := newVirtualClock(seed)
		c := New(100, time.Minute)
		maxLimit := 100
		var calls []Call
		for step := range 5000 {
			if step%500 == 0 {
				maxLimit = 1 + clock.IntN(100)
				c.SetMaxLimit(maxLimit)
			}
			clock.now += math.Pow(10, clock.drawUniform(-6, 1)) * float64(clock.IntN(2))
			call, ok, retryAt := c.Admit(clock.time())
			wait := retryAt.Sub(clock.time())
			switch {
			case ok && len(calls) >= maxLimit:
				t.Fatalf("seed %d: call %d admitted with a maximum limit of %d", seed, len(calls)+1, maxLimit)
			case ok:
				calls = append(calls, call)
			case !retryAt.IsZero() && wait <= 0, len(calls) == 0 && (wait <= 0 || wait > rateTTL):
				t.Fatalf("seed %d: retry delay is %v with %d calls in flight", seed, wait, len(calls))
			}
			for len(calls) > 0 && clock.IntN(2) == 0 {
				i := clock.IntN(len(calls))
				outcome := Success
				if clock.IntN(8) < step/500%8 {
					outcome = Outcome(clock.IntN(int(Aborted) + 1))
				}
				c.Done(calls[i], clock.time(), outcome)
				calls = append(calls[:i], calls[i+1:]...)
			}
			if c.InFlight() != len(calls) || math.IsNaN(c.Rate()) {
				t.Fatalf("seed %d: %d in flight of %d, rate %v", seed, c.InFlight(), len(calls), c.Rate())
			}
		}
	}
}

func BenchmarkAdmitAndDone(b *testing.B) {
	c := New(defaultMaxLimit, defaultTimeout)
	now := time.Now()
	for b.Loop() {
		call, _, _ := c.Admit(now)
		now = now.Add(100 * time.Microsecond)
		c.Done(call, now, Success)
	}
}
