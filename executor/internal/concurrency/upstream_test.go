package concurrency

import "math"

// overloadPolicy is what an upstream does with more calls than it has slots.
type overloadPolicy int

const (
	rejecting   overloadPolicy = iota
	queueing                   // first come, first served
	sharing                    // all calls slow down alike
	batching                   // each call slows the others: slots of them halve the speed
	tokenBucket                // slots is calls a second, with a second's burst
	fixedWindow                // slots is calls in each second of the clock
)

type upstream struct {
	policy                overloadPolicy
	slots                 int
	serviceTime           latencyDistribution
	spuriousRejectionRate float64 // fraction of calls with a 429 that is unrelated to load
	failureRate           float64 // fraction of calls with a 500
	hangRate              float64 // fraction of calls with no response
	roundTripTime         float64 // in seconds
}

type request struct {
	serviceTime float64
	isDone      bool // the executor has received a response or timed out
	respond     func(Outcome)
}

// server simulates an upstream.
type server struct {
	upstream
	*virtualClock
	running int
	queue   []*request

	tokens, refilledAt float64

	// Under processor sharing, calls are ordered by the value of progress at which they complete.
	sharedCalls          eventQueue
	progress, progressAt float64
	scheduleVersion      int
}

func (s *server) receive(r *request) {
	switch {
	case s.Float64() < s.spuriousRejectionRate || s.isOverloaded():
		r.respond(Rejected)
	case s.Float64() < s.failureRate:
		r.respond(Failed)
	case s.Float64() < s.hangRate:
	case s.policy == sharing || s.policy == batching:
		s.advanceProgress()
		s.sharedCalls.push(event{time: s.progress + r.serviceTime, run: func() { r.respond(Success) }})
		s.scheduleNextCompletion()
	default:
		s.queue = append(s.queue, r)
		s.serveQueue()
	}
}

func (s *server) isOverloaded() bool {
	slots := float64(s.slots)
	switch s.policy {
	case rejecting:
		return s.running >= s.slots
	case tokenBucket:
		s.tokens = min(slots, s.tokens+slots*(s.now+1-s.refilledAt))
	case fixedWindow:
		if math.Floor(s.now+1) > math.Floor(s.refilledAt) {
			s.tokens = slots
		}
	default:
		return false
	}
	s.refilledAt = s.now + 1
	if s.tokens < 1 {
		return true
	}
	s.tokens--
	return false
}

func (s *server) serveQueue() {
	for len(s.queue) > 0 && (s.policy != queueing || s.running < s.slots) {
		r := s.queue[0]
		s.queue = s.queue[1:]
		if r.isDone {
			continue
		}
		s.running++
		s.schedule(r.serviceTime, func() {
			s.running--
			r.respond(Success)
			s.serveQueue()
		})
	}
}

func (s *server) speed() float64 {
	load := float64(len(s.sharedCalls)) / float64(s.slots)
	if s.policy == batching {
		return 1 / (1 + load)
	}
	return 1 / max(1, load)
}

func (s *server) advanceProgress() {
	s.progress += (s.now - s.progressAt) * s.speed()
	s.progressAt = s.now
}

func (s *server) scheduleNextCompletion() {
	s.scheduleVersion++
	if len(s.sharedCalls) == 0 {
		return
	}
	plan := s.scheduleVersion
	s.schedule(max(0, s.sharedCalls[0].time-s.progress)/s.speed(), func() {
		if plan == s.scheduleVersion {
			s.advanceProgress()
			s.sharedCalls.pop().run()
			s.scheduleNextCompletion()
		}
	})
}
