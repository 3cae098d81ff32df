package balancer

import "time"

const (
	// initialLimit lets a batch of ten rows start at once.
	initialLimit = 10
	// The server's queue holds the calls that it starts in queueTime, or sharedQueueTime beside other clients.
	queueTime       = 250 * time.Millisecond
	sharedQueueTime = 80 * time.Millisecond
	// While the running count rises, measured over rampRateWindow, the queue is longer by at most this fraction of it,
	// or by minRampQueueCap. That excess remains when the server becomes full.
	rampRateWindow       = 300 * time.Millisecond
	maxRampQueueFraction = 1.0 / 8
	minRampQueueCap      = 12
	// A step is at most this fraction of the calls in flight. The last step overshoots, and other clients wait for it.
	maxStepFraction       = 1.0 / 4
	maxSharedStepFraction = 1.0 / 24
	smallStep             = 4
	// Beside peers, other clients are detected only once the load is steady. Until calls complete, steps are therefore
	// small while the running count rises by more than this per second.
	peerRampRate = 70
	// transitTime is how long a call may take to appear in the server's counts.
	transitTime = 250 * time.Millisecond

	// The capacity is the highest running count, once requests have waited at that count in capacitySampleCount
	// samples. It is measured again after capacityTTL.
	capacitySampleCount = 8
	capacityTTL         = 2 * time.Minute
	// maxSharedTokenUsage is the fraction of the KV cache that counts as full beside other clients.
	maxSharedTokenUsage = 0.97
)

// queueLimit is the limit for a server that reports its queue.
type queueLimit struct {
	limit       float64
	step        float64 // of the next increase
	queueLength float64 // this executor's part of the target

	runningHistory []runningCount // of the last rampRateWindow, oldest first

	peakRunning, peakSampleCount int
	wasBlocked                   bool // in the previous sample, requests waited at peakRunning
	peakExpiresAt                time.Time
}

type runningCount struct {
	at    time.Time
	count int
}

// recordSample updates the limit, and reports whether the next poll should follow soon.
func (q *queueLimit) recordSample(s *sample, isShared bool) (isUrgent bool) {
	q.measureCapacity(s)
	q.recordRunningCount(s)
	isStarting := s.history.getSuccessRate(s.receivedAt) == 0
	isAfterIdle := s.interval > historyLength
	switch {
	case isAfterIdle && s.Waiting == 0 && !isShared:
		q.limit = max(initialLimit/s.countExecutors(), 1)
		q.step = initialLimit
	case isAfterIdle || !s.isUnchanged:
		q.updateLimit(s, isShared, isStarting)
	}
	return isShared || s.isAtLimit && (s.Waiting == 0 || isStarting && q.getGrowthRate(s) > 0)
}

func (q *queueLimit) updateLimit(s *sample, isShared, isStarting bool) {
	inFlight := float64(s.history.inFlight)
	share := (inFlight + 1) / (inFlight + 1 + float64(s.peers.InFlight))
	visibleCount := float64(s.countRequests() - s.otherCount)
	recentCount := float64(s.history.sumSince(s.receivedAt.Add(-max(transitTime, s.Lag))).startCount)
	isHidden := inFlight-recentCount-share*visibleCount > inFlight/2
	if isStarting { // the peers have more calls than their heartbeats say
		share = min(share, 1/s.countExecutors())
	}
	inTransit := min(max(inFlight-share*visibleCount, 0), recentCount)

	successRate := s.history.getSuccessRate(s.receivedAt)
	growthRate := q.getGrowthRate(s)
	rampLength := min(growthRate*queueTime.Seconds(), max(maxRampQueueFraction*float64(s.Running), minRampQueueCap))
	q.queueLength = successRate*queueTime.Seconds() + share*rampLength
	maxStep := max(maxStepFraction*float64(s.Running), smallStep)
	if isShared {
		q.queueLength = successRate * sharedQueueTime.Seconds()
		maxStep = maxSharedStepFraction * float64(s.Running)
	} else if isStarting && s.peers.Count > 0 && growthRate > peerRampRate {
		q.queueLength = 0
		maxStep = smallStep
	}
	q.step = max(min(q.step, maxStep), 0.5)
	increase := max(q.queueLength, q.step/s.countExecutors(), 1)
	switch {
	case s.Waiting > 0:
		// The decrease is proportional and the increase is equal, so executors converge on equal shares.
		q.limit = inFlight - inTransit - share*float64(s.Waiting) + q.queueLength
		q.step /= 2
	case !s.isAtLimit:
		q.limit = min(q.limit, max(float64(s.sincePrevious.peakInFlight)+increase, initialLimit))
	case isHidden: // the validator decides whether the signal describes this server
	default:
		q.limit = max(q.limit, inFlight-inTransit+increase)
		if inTransit < increase/2 {
			q.step *= 2
		}
	}
	q.limit = max(q.limit, 1)
}

// getGrowthRate returns by how much the running count has recently risen, per second.
func (q *queueLimit) getGrowthRate(s *sample) float64 {
	oldest := q.runningHistory[0]
	return max(float64(s.Running-oldest.count), 0) / max(s.receivedAt.Sub(oldest.at), rampRateWindow).Seconds()
}

func (q *queueLimit) recordRunningCount(s *sample) {
	q.runningHistory = append(q.runningHistory, runningCount{at: s.receivedAt, count: s.Running})
	for len(q.runningHistory) > 1 && s.receivedAt.Sub(q.runningHistory[1].at) >= rampRateWindow {
		q.runningHistory = q.runningHistory[1:]
	}
}

func (q *queueLimit) measureCapacity(s *sample) {
	if s.Running > q.peakRunning || s.receivedAt.After(q.peakExpiresAt) {
		q.peakRunning = s.Running
		q.peakSampleCount = 0
		q.peakExpiresAt = s.receivedAt.Add(capacityTTL)
	}
	isBlocked := s.Running == q.peakRunning && s.Waiting > 0
	if isBlocked && q.wasBlocked && !s.isUnchanged { // a request that has just arrived also waits, until the next step
		q.peakSampleCount++
	}
	q.wasBlocked = isBlocked
}

// getCapacity returns how many sequences the server can run, or 0 if that is unknown. Only a shared server needs an
// estimate: otherwise its queue shows when it is full.
func (q *queueLimit) getCapacity(s *sample, isShared bool) int {
	capacity := s.Capacity
	if !isShared {
		return capacity
	}
	if capacity == 0 && q.peakSampleCount >= capacitySampleCount {
		capacity = q.peakRunning
	}
	if s.TokenUsage > 0.5 {
		tokenCapacity := int(float64(s.Running) * maxSharedTokenUsage / s.TokenUsage)
		if capacity == 0 || tokenCapacity < capacity {
			return tokenCapacity
		}
	}
	return capacity
}
