package health

import (
	"time"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
)

const (
	// Calls fail together if they overlap and end within a quarter of their duration, or within minGroupWindow.
	minGroupWindow = 50 * time.Millisecond
	// maxTimeoutConcurrency is how many calls cannot have slowed each other down to a timeout.
	maxTimeoutConcurrency = 3
)

// attribution is whose fault a failure was.
type attribution uint8

const (
	undecided attribution = iota
	toRow
	toServer
)

// failure is a failed call of a row.
type failure struct {
	flow   *Flow
	target *target
	stats  *signatureStats
	group  *failureGroup

	number     uint64
	endMark    uint64 // the number of the latest call when it ended
	endedAt    time.Time
	duration   time.Duration
	retryAfter time.Duration
	isAlone    bool // the replica had no other call for rows, or the call was isolated
	isShared   bool // the call had other rows too: see EndSharedCall

	needsEvidence bool // its row is not retried before it is attributed
	attribution   attribution
	outage        *outage   // that explains it
	retryAt       time.Time // zero until Decide has chosen it
}

// failureGroup is calls that failed together on one replica, with one signature.
type failureGroup struct {
	startedAt   time.Time
	endMark     uint64 // of its first failure
	concurrency int    // of the replica at that failure
	size        int
	flow        *Flow // nil if the calls belong to several
}

// hasSurvivor reports whether a call that was in flight with the group did not fail with it.
func (g *failureGroup) hasSurvivor() bool { return g.size < g.concurrency }

func (r *Replica) addToFailureGroup(call *Call, key signature, now time.Time) *failureGroup {
	group := r.failureGroups[key]
	window := max(minGroupWindow, now.Sub(call.StartedAt)/4)
	if group == nil || call.Number > group.endMark || now.Sub(group.startedAt) > window {
		group = &failureGroup{startedAt: now, endMark: r.lastCall, concurrency: r.inFlight, flow: call.flow}
		r.failureGroups[key] = group
	}
	group.size++
	if group.flow != call.flow {
		group.flow = nil
	}
	return group
}

func newFailure(call *Call, outcome *upstream.Outcome, latestCall uint64, now time.Time) *failure {
	key := getSignature(outcome)
	f := &failure{
		flow:       call.flow,
		target:     call.target,
		stats:      call.flow.model.getSignatureStats(key, now),
		group:      call.Replica.addToFailureGroup(call, key, now),
		number:     call.Number,
		endMark:    latestCall,
		endedAt:    now,
		duration:   now.Sub(call.StartedAt),
		retryAfter: outcome.RetryAfter,
		isAlone:    call.GroupSize == 1 || call.startedAlone && call.Replica.lastCall == call.Number,
	}
	// A timeout was not spent in a queue if a later call has overtaken it.
	isOvertaken := call.target.lastSuccess > call.Number
	f.isAlone = f.isAlone || key.kind == upstream.TimedOut && isOvertaken && f.group.concurrency <= maxTimeoutConcurrency
	f.needsEvidence = retrypolicy.Proxy.CountsAsAttempt(key.kind) || f.isLostBackend()
	return f
}

func (m *Monitor) recordFailure(call *Call, f *failure, outcome *upstream.Outcome, isFirstOfRow bool) Load {
	now := f.endedAt
	f.flow.recordFailure(outcome.Kind, m.callCount)
	f.stats.addFailure(f)
	f.target.recordFailure(f, outcome, call.GroupSize > 0)
	m.hasConnected = m.hasConnected || outcome.Kind != upstream.Unreachable
	if outcome.Kind == upstream.RateLimited {
		m.lastResponseAt = now
	}
	return m.judgeLoad(f, isFirstOfRow, now)
}

func (s *signatureStats) addFailure(f *failure) {
	if f.group.size > 1 && f.flow.isFailing() {
		s.lastSevereAt = f.endedAt
	}
	if s.minDuration == 0 || f.duration < s.minDuration {
		s.minDuration = f.duration
	}
}

// recordFailure schedules the control request for f, or opens the breaker if none is needed.
func (t *target) recordFailure(f *failure, outcome *upstream.Outcome, isIsolated bool) {
	now := f.endedAt
	if outcome.Kind != upstream.TimedOut {
		t.recordResponse(now)
	}
	if f.needsEvidence || outcome.Kind == upstream.Unreachable {
		t.replica.lastFailureMark = f.endMark
	}
	if t.failureCount == 0 && !isIsolated {
		t.firstFailures = f.group
	}
	t.recordRowFailure(now)
	t.scheduleControlAfter(outcome, f.endMark, now)
	if f.stats.blamesRequest() && f.stats.rowCount == 1 { // an outage that ended meanwhile would cost the row
		t.scheduleControl(now)
	}
	isProbe := t.isDown() && !t.outage.isConfirmed && f.number > t.outage.firstCall
	isRecent := f.number > t.lastSuccess && (t.outage == nil || f.number > t.outage.lastCall)
	if isProbe || isRecent && !t.isDown() && t.indicatesOutage(outcome.Kind, now) {
		t.openBreaker(&ControlOutcome{Outcome: *outcome}, f.flow.workspace, f.endMark, now)
		t.outage.isConfirmed = outcome.Kind == upstream.Unreachable
	}
}
