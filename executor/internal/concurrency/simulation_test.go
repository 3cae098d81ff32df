package concurrency

import (
	"cmp"
	"time"
)

const (
	defaultMaxLimit = 1024
	defaultTimeout  = 10 * time.Minute
)

// workload is a batch for an upstream.
type workload struct {
	upstream
	rows        int
	maxLimit    int // of each controller
	controllers int
	// change modifies the upstream after a quarter of the rows are done.
	change func(*upstream)
	// isSteadyState measures the second half of the rows, with more rows pending, instead of the whole
	// batch.
	isSteadyState bool
}

// counters accumulates the calls that completed after the time since.
type counters struct {
	since                                float64
	rows, rejections, timeouts           int
	serviceTimeSum, latencySum, limitSum float64
	minLimit                             int
}

type simulation struct {
	workload
	*virtualClock
	server       *server
	executors    []*executor
	unsent, done int
	counters     counters
}

// executor simulates the caller of a Controller.
type executor struct {
	*simulation
	controller                         *Controller
	connections, consecutiveRejections int
	wakeAt                             time.Time
	suspendedSeconds                   float64 // since the last success
	isSuspended                        bool
}

func newSimulation(load workload, seed int) *simulation {
	clock := newVirtualClock(seed)
	s := &simulation{workload: load, virtualClock: clock, server: &server{upstream: load.upstream, virtualClock: clock}}
	s.maxLimit = cmp.Or(s.maxLimit, defaultMaxLimit)
	for range max(1, load.controllers) {
		s.executors = append(s.executors, &executor{simulation: s, controller: New(s.maxLimit, defaultTimeout)})
	}
	s.resetCounters()
	return s
}

func (s *simulation) resetCounters() { s.counters = counters{since: s.now, minLimit: s.maxLimit} }

func (s *simulation) submitRows(rows int) {
	s.unsent += rows
	for _, e := range s.executors {
		e.sendCalls()
	}
}

func (s *simulation) runUntilDone(rows int) {
	for s.done < rows {
		s.runNextEvent()
	}
}

func (s *simulation) run() {
	if !s.isSteadyState {
		s.submitRows(s.rows)
		s.runUntilDone(s.rows)
		return
	}
	s.submitRows(2*s.rows + s.maxLimit*len(s.executors))
	s.runUntilDone(s.rows / 4)
	if s.change != nil {
		s.change(&s.server.upstream)
	}
	s.runUntilDone(s.rows / 2)
	s.resetCounters()
	s.runUntilDone(s.rows)
}

func (e *executor) sendCalls() {
	for e.unsent > 0 && !e.isSuspended {
		call, ok, retryAt := e.controller.Admit(e.time())
		if !ok {
			if !retryAt.IsZero() && !retryAt.Equal(e.wakeAt) {
				e.wakeAt = retryAt
				e.scheduleWithJitter(retryAt.Sub(e.time()).Seconds(), e.sendCalls)
			}
			return
		}
		e.unsent--
		e.startCall(call)
	}
}

func (e *executor) startCall(call Call) {
	startedAt := e.now
	r := &request{serviceTime: e.server.serviceTime(e.virtualClock)}
	finish := func(outcome Outcome) {
		if !r.isDone {
			r.isDone = true
			e.finishCall(call, outcome, r.serviceTime, e.now-startedAt)
		}
	}
	r.respond = func(outcome Outcome) { e.scheduleWithJitter(e.roundTripTime/2, func() { finish(outcome) }) }
	networkDelay := e.roundTripTime/2 + e.drawUniform(0, 0.0002)
	if e.controller.InFlight() > e.connections {
		e.connections++
		networkDelay += 2*e.roundTripTime + e.drawUniform(0.0005, 0.005)
	}
	e.schedule(networkDelay, func() { e.server.receive(r) })
	if e.hangRate > 0 || r.serviceTime > 1 { // shorter rows cannot reach the timeout, and timers are costly
		e.schedule(defaultTimeout.Seconds(), func() { finish(TimedOut) })
	}
}

func (e *executor) finishCall(call Call, outcome Outcome, serviceTime, latency float64) {
	e.controller.Done(call, e.time(), outcome)
	counts := &e.counters
	switch outcome {
	case Success:
		e.done++
		e.consecutiveRejections = 0
		e.suspendedSeconds = 0
		counts.rows++
		counts.serviceTimeSum += serviceTime
		counts.latencySum += latency
		counts.limitSum += float64(e.controller.Limit())
		counts.minLimit = min(counts.minLimit, e.controller.Limit())
	case Rejected:
		counts.rejections++
		e.unsent++
		e.consecutiveRejections++
		e.suspendIfAllRejected()
	case TimedOut:
		counts.timeouts++
		e.unsent++
	default:
		e.scheduleWithJitter(e.drawUniform(0.125, 0.250), func() { e.submitRows(1) })
	}
	e.sendCalls()
}

func (e *executor) suspendIfAllRejected() {
	if e.consecutiveRejections < 8 || e.controller.InFlight() > 0 {
		return
	}
	gap := min(max(0.1, e.suspendedSeconds/4), 10)
	e.isSuspended = true
	e.suspendedSeconds += gap
	e.scheduleWithJitter(gap, func() {
		e.isSuspended = false
		e.controller.Restart(e.time())
		e.sendCalls()
	})
}

// measurements are the results of one run.
type measurements struct {
	utilization float64 // percent of the upstream's capacity, or of maxLimit if that is lower
	rejections  float64 // per 100 rows
	queueDelay  float64 // in multiples of the service time
	timeouts    int
	meanLimit   float64
	minLimit    int
}

func (s *simulation) measure() measurements {
	counts := s.counters
	rows := float64(counts.rows)
	seconds := s.now - counts.since
	use := counts.serviceTimeSum / seconds / float64(min(s.server.slots, s.maxLimit*len(s.executors)))
	if s.policy == tokenBucket || s.policy == fixedWindow {
		use = rows / seconds / float64(s.server.slots)
	}
	return measurements{
		utilization: 100 * use, rejections: 100 * float64(counts.rejections) / rows,
		queueDelay: counts.latencySum/counts.serviceTimeSum - 1,
		timeouts:   counts.timeouts, meanLimit: counts.limitSum / rows, minLimit: counts.minLimit,
	}
}
