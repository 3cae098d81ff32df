package health

import (
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/retry"
)

const (
	// maxRetainedFailures exceeds the failures that a dead letter takes by default.
	maxRetainedFailures = 64
	// rateLimitPeriod is how long a limit on tokens may reject rows while it admits control requests.
	rateLimitPeriod = 2 * time.Minute
)

// RowHistory is one row's history on one model. Its zero value is a row with no calls.
type RowHistory struct {
	attempts       int        // responses, and failures that were attributed to the row
	throttledCount int        // throttled calls after which the server took other calls
	failure        *failure   // the latest, unless a response has followed it
	failures       []*failure // the latest maxRetainedFailures since a response
	repeatCount    int        // consecutive failures with the signature of the latest
	firstFailedAt  time.Time
	hasCall        bool
	isFinal        bool
	hasOwnFailure  bool      // one of those failures was not caused by other calls
	retryAt        time.Time // after invalid output

	crashCount      int
	finalCrashCount int      // crashCount, if the row has failed for it
	crash           *failure // the failure at the latest outage that the row may have caused
	outage          *outage  // that outage
	isCounted       bool     // crashCount includes it
}

// HasCall reports whether a call for the row has ended, other than by Barge's choice.
func (r *RowHistory) HasCall() bool { return r.hasCall }

// HasUnsharedFailure reports whether the row's latest failure was in a call that had no other row.
func (r *RowHistory) HasUnsharedFailure() bool { return r.failure != nil && !r.failure.isShared }

// ResetHoldTime makes max_hold count from the next failure of a row that is set aside, as in a pause.
func (r *RowHistory) ResetHoldTime() { r.firstFailedAt = time.Time{} }

// CrashCount returns the number of outages that the row may have caused.
func (r *RowHistory) CrashCount() int { return r.crashCount }

// LastDuration returns the duration of the row's latest failed call, or 0.
func (r *RowHistory) LastDuration() time.Duration {
	if r.failure == nil {
		return 0
	}
	return r.failure.duration
}

// Attempts returns how many calls count against maxAttempts. Failures beyond that number were possibly the server's.
func (r *RowHistory) Attempts(maxAttempts int) int {
	attempts := r.attempts
	f := r.failure
	if f != nil && f.attribution == undecided && f.findOutage() == nil && f.mayBeAttempt() {
		attempts++
	}
	return min(attempts, maxAttempts)
}

func (r *RowHistory) recordResponse(kind upstream.Kind, now time.Time) {
	r.attributeFailure(now)
	r.attempts++
	r.hasCall = true
	r.failure = nil
	r.failures = nil
	r.clearSuspicion()
	r.isFinal = retrypolicy.IsFinal(kind)
	if !r.isFinal { // a longer delay would not improve the model's output
		r.retryAt = now.Add(retry.Jitter(initialBackoff))
	}
}

func (r *RowHistory) addFailure(f *failure) {
	if !f.isShared && (!r.HasUnsharedFailure() || r.failure.stats != f.stats) {
		r.repeatCount = 0
		r.hasOwnFailure = false
		f.stats.rowCount++
	}
	if r.firstFailedAt.IsZero() && !f.isShared {
		r.firstFailedAt = f.endedAt
	}
	r.repeatCount++
	r.hasCall = true
	r.failure = f
	if len(r.failures) == maxRetainedFailures {
		r.failures = slices.Delete(r.failures, 0, 1)
	}
	r.failures = append(r.failures, f)
}

// weighAttempts returns r.attempts, less a part for each failure that good rows often have too.
func (r *RowHistory) weighAttempts() float64 {
	weight := float64(r.attempts)
	for _, f := range r.failures {
		if f.isAttempt() {
			weight -= 1 - 1/f.stats.getAttemptFactor()
		}
	}
	const roundingError = 1e-9
	return weight + roundingError
}

// attributeFailure applies the evidence that has arrived for the latest failure.
func (r *RowHistory) attributeFailure(now time.Time) {
	if f := r.failure; f != nil && f.attribution == undecided {
		if o := f.findOutage(); o != nil {
			r.attributeToOutage(o)
		} else if f.isConfirmed(now) {
			r.chargeFailure(f, now)
		} else if f.target.replica.isRemoved { // no further call can show that it worked
			f.attribution = toServer
			f.outage = &outage{}
		}
	}
	if r.outage != nil && r.outage.isConfirmed && !r.isCounted {
		r.isCounted = true
		r.crashCount++
	}
}

// attributeToOutage attributes every failure that o explains, because a throttled row is retried before o is known.
func (r *RowHistory) attributeToOutage(o *outage) {
	for _, f := range r.failures {
		if f.attribution == undecided && f.findOutage() == o {
			f.attribution = toServer
			f.outage = o
		}
		if f.outage == o && r.outage != o && f.mayHaveCaused(o) {
			r.crash = f
			r.outage = o
			r.isCounted = false
		}
	}
}

func (r *RowHistory) clearSuspicion() {
	r.crash = nil
	r.outage = nil
	r.crashCount = 0
}

func (r *RowHistory) chargeFailure(f *failure, now time.Time) {
	kind := f.stats.kind
	f.attribution = toRow
	if r.crash != nil && r.crash.stats.signature != f.stats.signature && !isThrottled(kind) {
		r.clearSuspicion() // the server has run it and survived
	}
	switch {
	case f.isShared:
	case retrypolicy.Proxy.CountsAsAttempt(kind):
		r.attempts++
		if f.isAlone {
			f.flow.getFailsAlone(f.stats.signature).addCall(f.duration, now)
		}
	case !isThrottled(kind) || f.retryAfter > 0:
	case kind == upstream.Overloaded, f.target.lastRowSuccess > f.endMark, now.Sub(r.firstFailedAt) > rateLimitPeriod:
		r.throttledCount++
	}
}
