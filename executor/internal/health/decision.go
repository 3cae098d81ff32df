package health

import (
	"time"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/shared/retry"
)

const (
	initialBackoff = 250 * time.Millisecond
	maxBackoff     = 30 * time.Second
	// maxThrottledBackoff replaces maxBackoff for a failure that costs no attempt.
	maxThrottledBackoff = 2 * time.Second
	// throttledCallsPerAttempt is low enough that a row that is always throttled ends, and high enough that one that
	// is throttled at random does not.
	throttledCallsPerAttempt = 4
)

// Action is what happens to a row next.
type Action uint8

// The actions.
const (
	Send    Action = iota // at Decision.NotBefore
	Wait                  // for evidence: call Decide again after other calls have ended
	Isolate               // send it at NotBefore, beside at most GroupSize-1 other isolated calls
	Fail                  // it gets no further call on this model
)

// Decision says what happens to a row next on one model.
type Decision struct {
	Action    Action
	NotBefore time.Time
	GroupSize int
	// IsExclusive is true if an isolated call needs a replica to itself. Otherwise other flows may continue.
	IsExclusive bool
	// CrashCount is how many crashes the row has caused, if it fails for that reason.
	CrashCount int
}

// Decide returns what happens to the row next. It may be called any number of times.
func (r *RowHistory) Decide(limits Limits, now time.Time) Decision {
	r.attributeFailure(now)
	f := r.failure
	switch {
	case r.isFinal, f == nil && r.attempts >= limits.MaxAttempts:
		return Decision{Action: Fail, CrashCount: r.finalCrashCount}
	case f == nil:
		return Decision{NotBefore: r.retryAt}
	case f.attribution == undecided && f.needsEvidence:
		return Decision{Action: Wait}
	}
	decision := r.decideAfterFailure(f, limits, now)
	if decision.Action == Fail {
		r.isFinal = true
		r.finalCrashCount = decision.CrashCount
		r.attempts = max(r.attempts+r.crashCount, 1)
	}
	return decision
}

func (r *RowHistory) decideAfterFailure(f *failure, limits Limits, now time.Time) Decision {
	isAttempt := f.isAttempt()
	missingAttempts := float64(f.countRequiredFailures(limits.MaxAttempts)) - r.weighAttempts()
	mayBeOverload := isAttempt && f.mayBeOverload(now) && (f.stats.isTransient || !r.hasOwnFailure)
	r.hasOwnFailure = r.hasOwnFailure || isAttempt && !mayBeOverload
	switch {
	case isAttempt && missingAttempts <= 0 && !mayBeOverload:
		// Before the first dead letter of its kind, another row's retry may yet show that such failures pass.
		if !f.isAlone && !f.stats.hasDeadLetter && f.stats.retriesInFlight > 0 {
			return Decision{Action: Wait}
		}
		f.stats.hasDeadLetter = true
		return Decision{Action: Fail}
	case r.throttledCount >= throttledCallsPerAttempt*max(limits.MaxAttempts, defaultAttempts),
		!isAttempt && !r.firstFailedAt.IsZero() && now.Sub(r.firstFailedAt) > limits.MaxHold:
		return Decision{Action: Fail}
	}
	decision := Decision{NotBefore: r.getRetryTime(f, limits.MaxAttempts)}
	if r.crashCount > 0 {
		if crashDecision := r.decideAfterCrash(limits.MaxAttempts); crashDecision.Action != Send {
			if decision.NotBefore.After(crashDecision.NotBefore) {
				crashDecision.NotBefore = decision.NotBefore
			}
			return crashDecision
		}
	}
	if mayBeOverload && missingAttempts <= 1/f.stats.getAttemptFactor() {
		decision.Action = Isolate
		decision.GroupSize = 1
		decision.IsExclusive = f.stats.isTransient || f.group.flow == nil || !f.stats.blamesRequest()
	}
	return decision
}

func (f *failure) isAttempt() bool { return f.attribution == toRow && f.mayBeAttempt() }

func (f *failure) mayBeAttempt() bool {
	return !f.isShared && retrypolicy.Proxy.CountsAsAttempt(f.stats.kind)
}

// countRequiredFailures returns how many failures like f make a dead letter.
func (f *failure) countRequiredFailures(maxAttempts int) int {
	stats := f.stats
	if stats.blamesRequest() && !stats.isTransient {
		return min(len(stats.model.monitor.replicas), 2, maxAttempts) // replicas may differ, as in their context size
	}
	return maxAttempts
}

func (r *RowHistory) getRetryTime(f *failure, maxAttempts int) time.Time {
	kind := f.stats.kind
	if !f.retryAt.IsZero() {
		return f.retryAt
	}
	var delay time.Duration
	switch {
	case f.isShared: // with delays of their own, its rows would not share their next calls
	case f.attribution == toServer, f.stats.blamesRequest():
	case retrypolicy.Proxy.CountsAsAttempt(kind):
		delay = retry.Delay(min(r.attempts, max(maxAttempts-1, 1)), initialBackoff, maxBackoff)
	case isThrottled(kind) && r.repeatCount == 1: // the concurrency controller has already lowered its limit
	default:
		delay = retry.Delay(r.repeatCount, initialBackoff, maxThrottledBackoff)
	}
	if delay > 0 {
		delay = retry.Jitter(delay)
	}
	if !isThrottled(kind) { // for those it is the replica's cooldown
		delay = max(delay, f.retryAfter)
	}
	f.retryAt = f.endedAt.Add(delay)
	return f.retryAt
}
