package health

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

const (
	// maxStrikes bounds the wait before a concurrency that failed is tried again, at 2^maxStrikes rounds.
	maxStrikes = 6
	// memoryRounds is how many rounds of successes it takes to forget an overload or a crash.
	memoryRounds = 20
	// Slow growth adds a call in each round, or for every slowGrowthSuccesses if that is sooner.
	slowGrowthSuccesses = 16
)

// overloadLimit is the concurrency below which calls do not fail. Each overload halves it. After one overload it
// doubles in each round. After repeated ones it grows slowly, and stays below the concurrency that failed. The zero
// value is unlimited.
type overloadLimit struct {
	limit         int
	ceiling       int // the concurrency at the latest overload
	strikes       int
	successCount  int    // since ceiling changed
	loweredAtCall uint64 // calls up to this number started under an earlier limit
	// crashMemory is how many further successes it takes to forget the latest crash.
	crashMemory int
}

func (l *overloadLimit) allows(inFlight int) bool { return l.limit == 0 || inFlight < l.limit }

func (l *overloadLimit) lower(concurrency int, latestCall uint64) {
	switch {
	case l.limit == 0 && l.successCount >= memoryRounds*l.ceiling:
		l.strikes = 1
	case l.limit == 0, l.limit > l.ceiling/2: // it has grown back into an overload
		l.strikes = min(l.strikes+2, maxStrikes)
	}
	l.ceiling = concurrency
	l.limit = max(concurrency/2, 1)
	l.successCount = 0
	l.loweredAtCall = latestCall
}

func (l *overloadLimit) recordSuccess() {
	l.crashMemory = max(l.crashMemory-1, 0)
	l.successCount++
	switch {
	case l.limit == 0:
	case l.limit > 2*l.ceiling:
		l.limit = 0
	case l.strikes < 2:
		l.limit++
	case l.limit+1 < l.ceiling:
		if l.successCount%min(l.limit, slowGrowthSuccesses) == 0 {
			l.limit++
		}
	case l.successCount >= l.ceiling<<l.strikes:
		l.ceiling += 1 + l.ceiling/slowGrowthSuccesses
		l.strikes--
		l.successCount = 0
	}
}

// judgeLoad returns what failure f indicates about the load, and lowers a limit if it indicates an overload that the
// server does not signal.
func (m *Monitor) judgeLoad(f *failure, isFirstOfRow bool, now time.Time) Load {
	flow := f.flow
	kind := f.stats.kind
	wasOutlier := flow.isOutlier
	flow.isOutlier = m.isOutlier(flow, now)
	isServerWorking := flow.isOutlier || f.target.controlSucceededAt.After(f.target.failingSince)
	if isServerWorking && (isThrottled(kind) || kind == upstream.OutOfCredit) {
		flow.pace(kind, now)
	}
	switch {
	case !isThrottled(kind) && kind != upstream.TimedOut:
		m.lowerLimitIfOverloaded(f, isFirstOfRow, now)
		return LoadUnknown
	case flow.isOutlier && !wasOutlier:
		return LoadMisjudged
	case flow.isOutlier:
		return LoadUnknown
	case isThrottled(kind) && f.target.isFailing() && flow.model.hasWorkingReplica():
		return LoadUnknown
	case isThrottled(kind):
		return LoadThrottled
	case f.isAlone:
		return LoadMisjudged
	case flow.getFailsAlone(f.stats.signature).holds(now):
		return LoadUnknown
	default:
		return LoadTimedOut
	}
}

func (m *Monitor) lowerLimitIfOverloaded(f *failure, isFirstOfRow bool, now time.Time) {
	stats := f.stats
	if !stats.isTransient || stats.kind == upstream.Unreachable || f.target.isDown() {
		return
	}
	flow := f.flow
	limit := &f.target.replica.overload
	concurrency := f.group.concurrency
	if flow.isOutlier {
		limit = &flow.overload
		concurrency = min(concurrency, flow.inFlight+f.group.size-1)
	}
	if isFirstOfRow && concurrency == 1 && limit.limit > 0 { // a row that has failed before may be a bad one
		stats.failsAlone.addCall(f.duration, now)
	}
	threshold := max(failingScore, float64(concurrency)/2)
	isSevere := flow.score >= threshold || float64(f.group.size) >= threshold
	switch {
	case stats.failsAlone.holds(now) && stats.isLoadDependent:
		stats.isLoadDependent = false
		*limit = overloadLimit{}
	case !stats.failsAlone.holds(now) && isSevere && concurrency > 1 && f.number > limit.loweredAtCall:
		stats.isLoadDependent = true
		limit.lower(concurrency, m.callCount)
	}
}

// lowerLimitAfterCrash is called at the end of an outage. A server that crashes again soon after it has recovered may
// be running out of memory, so its concurrency is lowered.
func (t *target) lowerLimitAfterCrash(latestCall uint64) {
	limit := &t.replica.overload
	killed := t.firstFailures
	t.firstFailures = nil
	kind := t.outage.cause.Kind
	isGone := kind == upstream.Unreachable || kind == upstream.ConnectionLost || kind == upstream.Overloaded
	if !isGone || killed == nil || killed.size < 2 || killed.hasSurvivor() {
		return
	}
	if limit.crashMemory > 0 {
		limit.lower(killed.concurrency, latestCall)
	}
	limit.crashMemory = memoryRounds * killed.concurrency
}
