package concurrency

import (
	"math"
	"time"
)

const (
	// initialLimit lets a batch of ten rows start immediately.
	initialLimit = 10
	// rampRate is how fast unused slots open: rampLimit grows by a factor of e this many times per
	// base latency.
	rampRate = 4
	// timerSlack is how late a timer may fire without lowering a pacer's rate.
	timerSlack = 3 * time.Millisecond
)

// Outcome is what a completed call indicates about the upstream's load.
type Outcome uint8

const (
	// Success is a call that returned the model's output.
	Success Outcome = iota
	// Rejected is a response that signals overload: 429, 503 or 529.
	Rejected
	// Failed is an error unrelated to load, such as a 500 or an invalid row.
	Failed
	// TimedOut is a call that exceeded the upstream's timeout.
	TimedOut
	// Aborted is a call that was cancelled, or admitted and never sent.
	Aborted
)

// Call is an admitted call. Pass it to Done exactly once.
type Call struct {
	start            time.Time
	concurrency      int // calls in the window at start, including this one
	totalConcurrency int // the same with the external calls
	completedBefore  int // Controller.completedCount at start
	isExternal       bool
}

// Controller limits and paces the calls to one upstream.
type Controller struct {
	maxLimit       int
	inFlight       int
	exemptCount    int // of inFlight; see SetExemptCount
	externalCount  int // of inFlight; see AdmitExternal
	completedCount int // excluding external calls
	rampLimit      int // slots that have been used; rampPacer opens further ones one at a time
	rampPacer      pacer
	window         window
	rejectionLimit rejectionLimit
	rateLimit      rateLimit
	meter          rateMeter
}

// New returns a controller that never admits more than maxLimit concurrent calls. timeout is the
// upstream's call timeout, or 0 if it has none.
func New(maxLimit int, timeout time.Duration) *Controller {
	return &Controller{
		maxLimit:  max(maxLimit, 1),
		rampLimit: initialLimit,
		window:    newWindow(timeout),
	}
}

// SetMaxLimit changes the maximum limit. It does not affect calls in flight.
func (c *Controller) SetMaxLimit(maxLimit int) { c.maxLimit = max(maxLimit, 1) }

// SetExemptCount exempts count of the calls in flight from the limit, because they hang for a reason of their own.
func (c *Controller) SetExemptCount(count int) { c.exemptCount = count }

// Limit returns how many calls may be in flight now, which is at least 1.
func (c *Controller) Limit() int {
	return max(1, int(min(float64(c.maxLimit), c.window.limit(), c.rejectionLimit.limit())))
}

// ExternalLimit is Limit for all calls together, including those of AdmitExternal.
func (c *Controller) ExternalLimit() int {
	return max(1, int(min(float64(c.maxLimit), c.rejectionLimit.limit())))
}

// CountFreeSlots returns how many more calls Admit would allow, apart from pacing.
func (c *Controller) CountFreeSlots() int {
	totalCount := max(c.inFlight-c.exemptCount, 0)
	return max(min(c.Limit()-max(totalCount-c.externalCount, 0), c.ExternalLimit()-totalCount), 0)
}

// InFlight returns the number of admitted calls that have not been passed to Done.
func (c *Controller) InFlight() int { return c.inFlight }

// Rate returns the recent successes per second, as of the latest success.
func (c *Controller) Rate() float64 { return c.meter.rate() }

// Admit admits a call if the limits allow it. If ok is false, retry after the next Done or at
// retryAt, whichever is earlier. A zero retryAt means only after the next Done.
func (c *Controller) Admit(now time.Time) (call Call, ok bool, retryAt time.Time) {
	c.window.expireProbe(now)
	limit := c.Limit()
	c.rampLimit = min(c.rampLimit, max(limit, initialLimit))
	totalCount := max(c.inFlight-c.exemptCount, 0)
	activeCount := max(totalCount-c.externalCount, 0)
	if c.CountFreeSlots() == 0 {
		return Call{}, false, c.window.probe.deadline
	}
	if now.Before(c.rateLimit.next) {
		return Call{}, false, c.rateLimit.next
	}
	if activeCount >= c.rampLimit {
		if now.Before(c.rampPacer.next) {
			return Call{}, false, c.rampPacer.next
		}
		c.rampLimit++
		c.rampPacer.reserve(now, c.window.baseLatency/float64(rampRate*c.rampLimit))
	}
	c.rateLimit.recordAdmission(now)
	c.inFlight++
	call = Call{start: now, concurrency: activeCount + 1, totalConcurrency: totalCount + 1}
	call.completedBefore = c.completedCount
	return call, true, time.Time{}
}

// AdmitExternal is Admit for a call to a replica whose load signal limits it. The window ignores such a call, and
// only rejections limit it.
func (c *Controller) AdmitExternal(now time.Time) (call Call, ok bool, retryAt time.Time) {
	totalCount := max(c.inFlight-c.exemptCount, 0)
	if totalCount >= c.ExternalLimit() {
		return Call{}, false, time.Time{}
	}
	if now.Before(c.rateLimit.next) {
		return Call{}, false, c.rateLimit.next
	}
	c.rateLimit.recordAdmission(now)
	c.inFlight++
	c.externalCount++
	return Call{start: now, totalConcurrency: totalCount + 1, isExternal: true}, true, time.Time{}
}

// Done reports the end of an admitted call.
func (c *Controller) Done(call Call, now time.Time, outcome Outcome) {
	c.inFlight--
	c.rateLimit.recordOutcome(call, outcome)
	switch outcome {
	case Success:
		c.meter.recordSuccess(call.start, now)
		c.rejectionLimit.recordSuccess()
	case Rejected:
		c.recordRejection(call, now)
	case TimedOut, Failed, Aborted:
	}
	if call.isExternal {
		c.externalCount--
		return
	}
	switch outcome {
	case Success:
		parallelism := max(1, call.concurrency-(c.completedCount-call.completedBefore))
		s := sample{Call: call, end: now, parallelism: parallelism}
		c.window.recordSuccess(s, c.Limit())
		c.window.growToParallelism(s, parallelismLimitFraction*float64(c.maxLimit))
	case TimedOut:
		c.window.recordTimeout(call, now)
	case Rejected, Failed, Aborted:
	}
	c.completedCount++
}

func (c *Controller) recordRejection(call Call, now time.Time) {
	otherCallCount := max(c.inFlight-c.exemptCount, call.totalConcurrency-1)
	if !c.rejectionLimit.recordRejection(otherCallCount) {
		c.rateLimit.resetPacer()
		return
	}
	if otherCallCount > 0 && !c.rejectionLimit.isIneffective() {
		return
	}
	c.rateLimit.recordExhaustion(now)
	if c.rateLimit.rate > 0 || otherCallCount == 0 { // concurrency is not the cause
		c.rejectionLimit.reset()
		c.rampLimit = otherCallCount + 1
	}
}

// Restart is called when a suspension of the upstream ends. It undoes the decreases of the limit
// that the outage caused, and reopens the slots over about one call's latency.
func (c *Controller) Restart(now time.Time) {
	c.rampLimit = initialLimit
	c.rejectionLimit.reset()
	c.window.restart(now)
}

// Disregard is Restart for rejections that were not caused by load. It also ends the pacing that they caused.
func (c *Controller) Disregard(now time.Time) {
	c.Restart(now)
	c.rateLimit = rateLimit{}
}

// pacer spaces events in time. It compensates for a delay of up to timerSlack, so intervals below
// the timer resolution cost no throughput.
type pacer struct{ next time.Time }

func (p *pacer) reserve(now time.Time, intervalSeconds float64) {
	if earliest := now.Add(-timerSlack); p.next.Before(earliest) {
		p.next = earliest
	}
	p.next = p.next.Add(toDuration(intervalSeconds))
}

func toDuration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds * float64(time.Second)))
}
