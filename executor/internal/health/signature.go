package health

import (
	"math"
	"net/http"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

const (
	// signatureTTL is how long the statistics of a signature outlast its latest failure.
	signatureTTL = 10 * time.Minute
	// The counts of recent calls are halved at recentSuccessLimit. priorCallCount keeps a few recoveries among the first
	// calls from looking like a high rate.
	recentSuccessLimit = 2000
	priorCallCount     = 30
	// acceptedErrorRate is the chance of a good row failing all its attempts at random that Barge accepts.
	acceptedErrorRate = 1e-6
	// defaultAttempts is the max_attempts for which that rate is meant. Another value scales the attempts.
	defaultAttempts  = 5
	maxAttemptFactor = 4
)

// signature is what failures with one cause have in common.
type signature struct {
	kind   upstream.Kind
	status int
}

func getSignature(outcome *upstream.Outcome) signature {
	// Such a billing error is known only by its text, which may quote the row. A real one fails control requests too.
	if outcome.Kind == upstream.OutOfCredit && outcome.Response.Status == http.StatusBadRequest {
		return signature{kind: upstream.ServerError, status: http.StatusBadRequest}
	}
	return signature{kind: outcome.Kind, status: outcome.Response.Status}
}

// blamesRequest reports whether the server says that repeating the request is pointless. Other 4xx statuses, such as
// 404, come from proxies and overloaded servers as often as from bad rows.
func (s signature) blamesRequest() bool {
	switch s.status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
		http.StatusTooManyRequests:
		return s.kind == upstream.Rejected
	default:
		return s.kind == upstream.Rejected && s.status >= http.StatusInternalServerError
	}
}

// isThrottled is true for failures that a server at capacity has all the time.
func isThrottled(kind upstream.Kind) bool {
	return kind == upstream.RateLimited || kind == upstream.Overloaded
}

// signatureStats is what is known about the failures with one signature on one model.
type signatureStats struct {
	signature
	model *Model

	firstSeenAt, lastSeenAt time.Time
	lastSevereAt            time.Time // of the latest failure in a group whose flow was failing
	minDuration             time.Duration
	rowCount                int // rows that have failed this way
	// The model's counts at the first failure.
	successCountAtStart, controlCountAtStart int

	retriesInFlight int // calls for rows that last failed this way
	hasDeadLetter   bool

	// isTransient is true once a valid request has failed this way.
	isTransient bool
	// recoveredCount is how many of the model's recent calls failed this way for a row that later succeeded.
	recoveredCount float64
	// isLoadDependent is true once these failures have lowered the concurrency, and until rows fail this way alone.
	isLoadDependent bool
	// failsAlone holds while failures of rows that were alone show that load is not the cause.
	failsAlone evidence
}

func (m *Model) getSignatureStats(key signature, now time.Time) *signatureStats {
	stats := m.signatures[key]
	if stats == nil || now.Sub(stats.lastSeenAt) > signatureTTL {
		stats = &signatureStats{
			signature:           key,
			model:               m,
			firstSeenAt:         now,
			successCountAtStart: m.successCount,
			controlCountAtStart: m.controlSuccessCount,
		}
		m.signatures[key] = stats
	}
	stats.lastSeenAt = now
	return stats
}

// recordSuccess records the success of the row with history r, which shows that its failures were not its fault.
func (m *Model) recordSuccess(r *RowHistory) {
	m.successCount++
	m.recentSuccessCount++
	if m.recentSuccessCount >= recentSuccessLimit {
		m.recentSuccessCount /= 2
		for _, stats := range m.signatures {
			stats.recoveredCount /= 2
		}
	}
	for _, f := range r.failures {
		o := f.outage
		if f.attribution == undecided {
			o = f.findOutage()
		}
		if f.isShared || o != nil && !o.isBrief() {
			continue
		}
		f.stats.isTransient = true
		if f.group.size == 1 || f.group.hasSurvivor() { // losing every call at once is no random failure
			f.stats.recoveredCount++
		}
	}
}

// recordControlFailure records that a request which is known to be valid has failed.
func (m *Model) recordControlFailure(outcome *ControlOutcome, now time.Time) {
	if key := getSignature(&outcome.Outcome); key.blamesRequest() {
		m.getSignatureStats(key, now).isTransient = true
	}
}

// getAttemptFactor returns how many times more failures than max_attempts a dead letter takes, given the rate at
// which good rows fail this way.
func (s *signatureStats) getAttemptFactor() float64 {
	rate := s.recoveredCount / (s.recoveredCount + s.model.recentSuccessCount + priorCallCount)
	if rate == 0 {
		return 1
	}
	failureCount := math.Log(acceptedErrorRate) / math.Log(rate)
	return min(max(failureCount/defaultAttempts, 1), maxAttemptFactor)
}

const (
	// An inference from failures needs evidenceCallCount calls, or calls that took evidenceTime in all.
	evidenceCallCount = 4
	evidenceTime      = 2 * time.Second
	// It holds for evidenceTTLFactor times that time, and twice as long after each renewal.
	evidenceTTLFactor   = 10
	maxEvidenceRenewals = 6
)

// evidence is an inference that costs throughput to test, and is therefore tested only from time to time.
type evidence struct {
	callCount    int
	callTime     time.Duration
	renewalCount int
	validUntil   time.Time
}

func (e *evidence) holds(now time.Time) bool { return now.Before(e.validUntil) }

// addCall adds a call that supports the inference.
func (e *evidence) addCall(duration time.Duration, now time.Time) {
	if e.holds(now) {
		return
	}
	e.callCount++
	e.callTime += duration
	if e.callCount >= evidenceCallCount || e.callTime >= evidenceTime {
		ttl := max(evidenceTime, evidenceTTLFactor*e.callTime) << min(e.renewalCount, maxEvidenceRenewals)
		*e = evidence{renewalCount: e.renewalCount + 1, validUntil: now.Add(ttl)}
	}
}
