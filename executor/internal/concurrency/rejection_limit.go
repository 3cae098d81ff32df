package concurrency

import "math"

const (
	// Each rejection adds 1 to the rejection score, and each success subtracts rejectionDecay. A
	// rejection counts only if the score exceeds the threshold. The threshold is higher before the
	// first burst, when a false positive would stop the ramp-up.
	rejectionDecay            = 0.25
	rejectionThreshold        = 3.5
	initialRejectionThreshold = 7
	// One call above the capacity is allowed after cooldownSuccesses, and the number of extra calls
	// doubles every doublingSuccesses.
	cooldownSuccesses = 500
	doublingSuccesses = 50
	maxExtraStep      = 0.25
	// A change of capacity may be transient, so it is followed by a shorter cooldown.
	extraAfterChange = 0.25
	// Rejections with fewer successes than this between them belong to one burst.
	burstGapSuccesses = 50
)

var (
	extraGrowth         = math.Exp2(1.0 / doublingSuccesses)
	extraAfterRejection = math.Pow(extraGrowth, -cooldownSuccesses)
)

// rejectionLimit estimates the number of concurrent calls above which the upstream rejects them.
// The zero value is unlimited.
type rejectionLimit struct {
	capacity            float64
	extra               float64 // calls allowed above capacity, to detect an increase
	burstConcurrency    float64 // calls in flight when the last burst began
	capacityBeforeBurst float64
	rejectionScore      float64

	successCount, ignoredCount float64 // since the last rejection that counted
}

func (r *rejectionLimit) limit() float64 {
	if r.capacity == 0 {
		return math.Inf(1)
	}
	return r.capacity + r.extra
}

func (r *rejectionLimit) recordSuccess() {
	r.successCount++
	r.rejectionScore = max(0, r.rejectionScore-rejectionDecay)
	r.extra = min(r.extra*extraGrowth, r.extra+maxExtraStep)
}

// recordRejection records a rejection with otherCallCount other calls in flight, and reports
// whether it counts as overload. If so, the limit is lowered by at least one call.
func (r *rejectionLimit) recordRejection(otherCallCount int) bool {
	r.rejectionScore++
	isFirstBurst := r.burstConcurrency == 0
	if r.rejectionScore <= rejectionThreshold || isFirstBurst && r.rejectionScore <= initialRejectionThreshold {
		r.ignoredCount++
		return false
	}
	capacity := min(math.Floor(r.limit())-1, float64(otherCallCount))
	if isFirstBurst || r.successCount >= burstGapSuccesses {
		r.burstConcurrency = capacity + 1
		r.capacityBeforeBurst = r.capacity
		if r.capacity > 0 {
			// Some upstreams reject a fraction of calls well below their capacity. Subtract that fraction.
			rejectedFraction := max(0, r.ignoredCount-rejectionThreshold) / (r.successCount + r.ignoredCount)
			capacity = math.Round(capacity * (1 - rejectedFraction))
		}
	}
	r.capacity = max(1, capacity)
	r.extra = extraAfterRejection
	hasCapacityChanged := r.capacity < 0.9*r.burstConcurrency-1 || r.capacity > 1.1*r.capacityBeforeBurst+1
	if hasCapacityChanged {
		r.extra = extraAfterChange
	}
	r.rejectionScore = rejectionThreshold
	r.successCount = 0
	r.ignoredCount = 0
	return true
}

// isIneffective reports whether rejections continued after concurrency fell substantially, which
// means that the upstream limits something else.
func (r *rejectionLimit) isIneffective() bool { return r.capacity < 0.85*r.burstConcurrency-1.5 }

func (r *rejectionLimit) reset() {
	r.capacity = 0
	r.extra = 0
}
