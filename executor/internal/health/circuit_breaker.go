package health

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
)

const (
	minProbeInterval = 100 * time.Millisecond
	maxProbeInterval = 10 * time.Second
	// rowProbeTime is how long rows probe an outage that consists of throttled calls. They are free, whereas a control
	// request would use up quota, and a quota for each second is refilled within this time.
	rowProbeTime = 1500 * time.Millisecond
	// rowProbePeriod is the share of probes that are rows while it is not known that the control request is valid.
	rowProbePeriod = 4

	// ejectionThreshold is how many consecutive failures make a replica a last resort for a model.
	ejectionThreshold = 3

	// With no other call in flight, throttledCallThreshold consecutive throttled calls make an outage, and so do
	// slowThrottledCallThreshold that take slowThrottledTime. A server that is only at capacity throttles too, so with
	// calls in flight it takes busyThrottledCallThreshold plus two for each.
	throttledCallThreshold     = 8
	slowThrottledCallThreshold = 3
	slowThrottledTime          = 500 * time.Millisecond
	busyThrottledCallThreshold = 64
)

// target is the circuit breaker of one model on one replica.
type target struct {
	replica  *Replica
	inFlight int    // calls for rows
	lastCall uint64 // the number of the latest of those
	// lastSuccess is the highest number of a successful call, and lastRowSuccess that of one for rows.
	lastSuccess, lastRowSuccess uint64

	failureCount  int // of calls for rows since one succeeded
	failingSince  time.Time
	ejectedUntil  time.Time
	firstFailures *failureGroup // the group of the first of those failures, unless it was isolated

	outage        *outage // the latest, which may have ended
	cooldown      batch.Suspension
	cooldownCause cooldownCause
	controlState
	silenceState
}

// outage is a period in which a circuit breaker is open, and its target gets only probes.
type outage struct {
	suspension batch.Suspension
	cause      ControlOutcome // of the latest failed probe
	isOver     bool
	endedAt    time.Time
	// The calls that started between these numbers were probes, or were sent before the outage was detected.
	firstCall, lastCall uint64
	// successBefore is target.lastSuccess at the start.
	successBefore uint64

	isConfirmed  bool // a control request has failed, or there was no connection
	lastFailedAt time.Time
	nextProbeAt  time.Time
	probeCount   int
}

// isBrief reports whether o ended with its first probes, as when a single control request has failed at random.
func (o *outage) isBrief() bool {
	return o.isOver && o.endedAt.Sub(o.suspension.Since) < 2*minProbeInterval
}

func (t *target) isDown() bool { return t.outage != nil && !t.outage.isOver }

func (t *target) isSuspended(now time.Time) bool { return t.isDown() || now.Before(t.cooldown.Until) }

func (t *target) isFailing() bool { return t.failureCount >= ejectionThreshold }

// nextCallAt returns the earliest time of the next call, which during an outage is a probe.
func (t *target) nextCallAt() time.Time {
	if t.isDown() && t.outage.nextProbeAt.After(t.cooldown.Until) {
		return t.outage.nextProbeAt
	}
	return t.cooldown.Until
}

// allowsCall reports whether a call for rows may start now.
func (t *target) allowsCall(now time.Time) bool {
	return !now.Before(t.nextCallAt()) && (!t.isDown() || t.isRowProbeNext(now))
}

// isRowProbeNext reports whether the next probe of the outage should be a row instead of a control request.
func (t *target) isRowProbeNext(now time.Time) bool {
	o := t.outage
	if !o.isConfirmed {
		return isThrottled(o.cause.Kind) && now.Sub(o.suspension.Since) < rowProbeTime
	}
	mayRejectControl := o.cause.Kind == upstream.ServerError || o.cause.Kind == upstream.Rejected
	return mayRejectControl && !t.hasControlSucceeded && o.probeCount%rowProbePeriod == rowProbePeriod-1 &&
		now.Sub(t.nextCallAt()) < minProbeInterval // there may be no row to send
}

func (t *target) recordStart(number uint64, now time.Time) {
	if t.inFlight == 0 {
		t.silentSince = now
		t.checkedAt = time.Time{}
	}
	t.inFlight++
	t.lastCall = number
	t.recordProbe(now)
	t.ejectIfFailing(now) // so that it gets one call after each ejection
}

// recordProbe delays the next probe by a quarter of the outage so far, so that the end of a short outage is detected
// quickly and a long one costs few calls.
func (t *target) recordProbe(now time.Time) {
	if t.isDown() {
		o := t.outage
		o.probeCount++
		o.nextProbeAt = now.Add(min(max(now.Sub(o.suspension.Since)/4, minProbeInterval), maxProbeInterval))
	}
}

func (t *target) ejectIfFailing(now time.Time) {
	if t.isFailing() && !now.Before(t.ejectedUntil) {
		t.ejectedUntil = now.Add(min(max(now.Sub(t.failingSince), minProbeInterval), maxProbeInterval))
	}
}

func (t *target) recordRowSuccess(number, latestCall uint64, now time.Time) {
	t.lastRowSuccess = max(t.lastRowSuccess, number)
	t.failureCount = 0
	t.ejectedUntil = time.Time{}
	t.recordSuccess(number, latestCall, now)
}

func (t *target) recordSuccess(number, latestCall uint64, now time.Time) {
	t.lastSuccess = max(t.lastSuccess, number)
	t.replica.lastSuccess = max(t.replica.lastSuccess, number)
	if t.isDown() && number > t.outage.firstCall {
		t.closeBreaker(latestCall, now)
	}
	t.postponeControl(now)
}

func (t *target) recordRowFailure(now time.Time) {
	if t.failureCount == 0 {
		t.failingSince = now
	}
	t.failureCount++
	t.ejectIfFailing(now)
}

// indicatesOutage reports whether a failure of this kind needs no control request to show an outage: there was no
// connection, or so many calls in a row were throttled that nothing is getting through. A recent successful control
// request shows that the rows may be the cause of that.
func (t *target) indicatesOutage(kind upstream.Kind, now time.Time) bool {
	otherCallCount := t.inFlight - 1
	switch {
	case !isThrottled(kind):
		return kind == upstream.Unreachable
	case now.Sub(t.controlSucceededAt) < maxProbeInterval && t.controlSucceededAt.After(t.failingSince):
		return false
	case otherCallCount > 0:
		return t.failureCount >= busyThrottledCallThreshold+2*otherCallCount
	case now.Sub(t.failingSince) >= slowThrottledTime:
		return t.failureCount >= slowThrottledCallThreshold
	default:
		return t.failureCount >= throttledCallThreshold
	}
}

// openBreaker begins an outage, or updates the cause of the current one. cause was received for workspace.
func (t *target) openBreaker(cause *ControlOutcome, workspace string, latestCall uint64, now time.Time) {
	if !t.isDown() {
		t.outage = &outage{firstCall: latestCall, successBefore: t.lastSuccess, nextProbeAt: now.Add(minProbeInterval)}
		t.outage.suspension.Since = now
		t.controlDueAt = time.Time{}
	}
	o := t.outage
	o.suspension = cause.Suspension(workspace, o.suspension.Since)
	o.cause = *cause
	o.lastFailedAt = now
}

func (t *target) closeBreaker(latestCall uint64, now time.Time) {
	if !t.isDown() {
		return
	}
	t.outage.isOver = true
	t.outage.endedAt = now
	t.outage.lastCall = latestCall
	if t.outage.isConfirmed {
		t.lowerLimitAfterCrash(latestCall)
		t.failureCount = 0
		t.ejectedUntil = time.Time{}
	}
}

func (t *target) describeSuspension(now time.Time) batch.Suspension {
	suspension := t.cooldown
	if t.isDown() {
		suspension = t.outage.suspension
	}
	if now.Before(t.cooldown.Until) {
		suspension.Until = t.cooldown.Until
	}
	suspension.NextAttemptAt = t.nextCallAt()
	return suspension
}
