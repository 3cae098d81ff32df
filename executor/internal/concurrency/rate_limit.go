package concurrency

import (
	"math"
	"time"
)

const (
	// rateWindow is the minimum interval over which a rate is measured.
	rateWindow = time.Second
	// Pacing starts if the upstream's quota is exhausted twice within maxDetectionInterval, with at
	// least minRateSuccesses in between.
	maxDetectionInterval = 4 * time.Second
	minRateSuccesses     = 3
	// Calls are paced at initialRateFraction of the measured rate, plus an extra rate that doubles
	// every extraRateDoublingTime and equals the measured rate after rateRecoveryTime.
	initialRateFraction   = 0.95
	extraRateDoublingTime = 2 * time.Second
	rateRecoveryTime      = 18 * time.Second
	// rateTTL is how long pacing continues after the last exhaustion.
	rateTTL = 30 * time.Second
)

// rateLimit paces calls to an upstream that has a quota of calls per second.
type rateLimit struct {
	pacer
	rate          float64   // measured calls per second; 0 disables pacing
	exhaustedAt   time.Time // when the quota was last exhausted
	acceptedCount int       // calls since exhaustedAt that succeeded or are in flight
	successCount  int       // calls since exhaustedAt that succeeded
}

func (r *rateLimit) currentRate(now time.Time) float64 {
	age := now.Sub(r.exhaustedAt)
	return r.rate * (initialRateFraction + math.Exp2(float64(age-rateRecoveryTime)/float64(extraRateDoublingTime)))
}

func (r *rateLimit) recordAdmission(now time.Time) {
	r.acceptedCount++
	if r.rate > 0 && now.Sub(r.exhaustedAt) > rateTTL {
		r.rate = 0
	}
	if r.rate > 0 {
		r.reserve(now, 1/r.currentRate(now))
	}
}

func (r *rateLimit) recordOutcome(call Call, outcome Outcome) {
	switch {
	case call.start.Before(r.exhaustedAt):
	case outcome == Success:
		r.successCount++
	default:
		r.acceptedCount--
	}
}

// resetPacer lets a rejected call be retried immediately, which quickly distinguishes a spurious
// rejection from an exhausted quota.
func (r *rateLimit) resetPacer() { r.pacer = pacer{} }

// recordExhaustion sets the rate to that of the calls accepted since exhaustedAt. Fewer than
// minRateSuccesses indicate an outage, for which pacing is disabled.
func (r *rateLimit) recordExhaustion(now time.Time) {
	age := now.Sub(r.exhaustedAt)
	if age < rateWindow {
		return
	}
	// Count whole windows only: a quota that refills each second may be exhausted early in the last
	// one.
	rate := float64(r.acceptedCount) / age.Truncate(rateWindow).Seconds()
	switch {
	case r.successCount < minRateSuccesses || age > rateTTL:
		rate = 0
	case r.rate == 0:
		if age > maxDetectionInterval {
			rate = 0
		}
	case age > rateRecoveryTime/2:
		// The paced rate rose substantially, so the average underestimates the quota.
		rate = max(rate, min(r.currentRate(now)*0.7, 2*rate), r.rate/2)
	default:
		rate = min(rate, r.currentRate(now))
	}
	r.rate = rate
	r.exhaustedAt = now
	r.acceptedCount = 0
	r.successCount = 0
}
