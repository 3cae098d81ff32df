package health

import (
	"math"
	"net/http"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

const (
	// Before a row's last chance to crash it, the server must stay up for uptimeFactor times the duration of the
	// row's previous call, or for maxRequiredUptime. A server that crashes by itself does not.
	uptimeFactor      = 3
	maxRequiredUptime = 5 * time.Minute
)

// mayHaveCaused reports whether the row of f may have crashed the server.
func (f *failure) mayHaveCaused(o *outage) bool {
	if f.number > o.firstCall || o.isOver && f.endedAt.After(o.endedAt) {
		return false
	}
	switch f.stats.kind {
	case upstream.Unreachable, upstream.RateLimited, upstream.OutOfCredit:
		return false
	case upstream.TimedOut:
		return o.cause.Kind == upstream.TimedOut
	case upstream.Overloaded:
		return !f.stats.isTransient || f.isLostBackend()
	default:
		return true
	}
}

// isLostBackend reports whether f looks like the 503 of a proxy whose backend went away during the call. A server that
// is only full rejects a call at once.
func (f *failure) isLostBackend() bool {
	const rejectionFactor, tolerance = 3, 5 * time.Millisecond
	return f.stats.status == http.StatusServiceUnavailable && f.duration > rejectionFactor*f.stats.minDuration+tolerance
}

// decideAfterCrash bisects the rows that were in flight at a crash. The groups shrink geometrically, so that the row
// which causes the crashes is alone by the time it has caused one more than maxAttempts.
func (r *RowHistory) decideAfterCrash(maxAttempts int) Decision {
	crash := r.crash
	crashLimit := int(math.Ceil(float64(maxAttempts)*crash.stats.getAttemptFactor())) + 1
	remainingCount := crashLimit - r.crashCount - int(r.weighAttempts())
	if remainingCount <= 0 && crash.isAlone && r.isCounted && r.failure.attribution == toServer {
		for _, replica := range crash.stats.model.monitor.replicas {
			replica.overload = overloadLimit{} // the crashes were not caused by load
		}
		return Decision{Action: Fail, CrashCount: r.crashCount}
	}
	const minCrashesToBisect = 3
	if r.crashCount == 1 && crashLimit > minCrashesToBisect { // most outages have another cause
		return Decision{}
	}
	aloneCount := 1 // how many of the remaining crashes it must cause alone
	if maxAttempts >= defaultAttempts {
		aloneCount = 2
	}
	decision := Decision{Action: Isolate, GroupSize: 1, IsExclusive: true}
	if stepCount := float64(remainingCount - aloneCount + 1); stepCount > 1 {
		decision.GroupSize = int(math.Pow(float64(crash.group.concurrency), 1-1/stepCount))
	}
	if remainingCount <= 1 {
		upSince := crash.endedAt
		if r.outage.isOver {
			upSince = r.outage.endedAt
		}
		decision.NotBefore = upSince.Add(min(uptimeFactor*crash.duration, maxRequiredUptime))
	}
	return decision
}
