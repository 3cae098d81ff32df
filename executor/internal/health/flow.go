package health

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/retry"
)

const (
	// A failure adds 1 to a flow's score and a success subtracts successCredit, so the score rises while more than a
	// third of the calls fail. From failingScore on, the flow is failing.
	successCredit = 0.5
	failingScore  = 3
	// maxScoreMargin is how far the score may exceed the calls in flight, which bounds the successes that clear it.
	maxScoreMargin = 16

	// minPaceInterval separates the calls of a flow that is throttled while the server works. A limit of the account
	// doubles it for every failuresPerDoubling consecutive failures.
	minPaceInterval     = 5 * time.Millisecond
	maxRateLimitedPace  = 250 * time.Millisecond
	failuresPerDoubling = 4
)

// Limits are the settings that decide when a row fails.
type Limits struct {
	MaxAttempts int
	MaxHold     time.Duration
}

// Flow is the state of the rows of one batch on one model.
type Flow struct {
	model     *Model
	workspace string
	rowCount  int // in the batch

	inFlight       int
	score          float64
	lastSuccess    uint64        // the highest number of a successful call
	failingSince   uint64        // the number of the latest call when the score left zero
	failureKind    upstream.Kind // of its latest failure
	failureCount   int           // consecutive, of that kind
	isOutlier      bool          // as of its latest failure
	overload       overloadLimit
	nextCallAt     time.Time
	hasOwnCooldown bool // since its last success, its Retry-After has not applied to other flows
	// failsAlone has, by signature, the evidence that the flow's rows fail that way with no other call in flight.
	failsAlone map[signature]*evidence
}

// NewFlow returns the state of a batch of rowCount rows, of workspace, on m.
func (m *Model) NewFlow(workspace string, rowCount int) Flow {
	return Flow{model: m, workspace: workspace, rowCount: rowCount}
}

// InFlight returns the number of calls that f has.
func (f *Flow) InFlight() int { return f.inFlight }

// NextCallAt returns the earliest time of the next call for f.
func (f *Flow) NextCallAt() time.Time { return f.nextCallAt }

// HasCapacity reports whether f is below the concurrency at which its calls alone have been failing.
func (f *Flow) HasCapacity() bool { return f.overload.allows(f.inFlight) }

// isFailing reports whether many of the recent calls of f have failed.
func (f *Flow) isFailing() bool { return f.score >= failingScore }

func (f *Flow) recordSuccess(number uint64) {
	f.lastSuccess = max(f.lastSuccess, number)
	f.score = max(f.score-successCredit, 0)
	f.failureCount = 0
	f.nextCallAt = time.Time{}
	f.hasOwnCooldown = false
	f.overload.recordSuccess()
}

func (f *Flow) recordFailure(kind upstream.Kind, latestCall uint64) {
	if kind != f.failureKind {
		f.failureKind = kind
		f.failureCount = 0
	}
	if f.score == 0 {
		f.failingSince = latestCall
	}
	f.score = min(f.score+1, max(f.score, float64(f.inFlight+maxScoreMargin)))
	f.failureCount++
}

func (f *Flow) getFailsAlone(key signature) *evidence {
	if f.failsAlone[key] == nil {
		if f.failsAlone == nil {
			f.failsAlone = map[signature]*evidence{}
		}
		f.failsAlone[key] = new(evidence)
	}
	return f.failsAlone[key]
}

// pace delays the next call after a failure that costs no attempt, which would otherwise repeat at full speed.
func (f *Flow) pace(kind upstream.Kind, now time.Time) {
	maxInterval := minPaceInterval
	switch kind {
	case upstream.RateLimited:
		maxInterval = maxRateLimitedPace
	case upstream.OutOfCredit:
		maxInterval = maxProbeInterval
	default:
	}
	f.delayUntil(now.Add(retry.Delay(1+f.failureCount/failuresPerDoubling, minPaceInterval, maxInterval)))
}

func (f *Flow) delayUntil(deadline time.Time) {
	if deadline.After(f.nextCallAt) {
		f.nextCallAt = deadline
	}
}

// isOutlier reports whether flow is failing while another one works.
func (m *Monitor) isOutlier(flow *Flow, now time.Time) bool {
	const minRecentTime, recentLatencies = time.Second, 4
	return flow.isFailing() && m.lastCleanSuccess > flow.failingSince &&
		now.Sub(m.lastCleanSuccessAt) < max(minRecentTime, recentLatencies*m.latency)
}
