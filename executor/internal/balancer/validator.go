package balancer

import (
	"time"

	"github.com/barge/barge/executor/internal/loadsignal"
)

const (
	// A signal is judged over windows of at least validationTime and validationSampleCount samples.
	validationTime        = time.Second
	slotValidationTime    = 3 * time.Second
	validationSampleCount = 4
	// minVisibleFraction is the fraction of the executors' calls that a valid signal shows. One of two backends behind
	// a load balancer shows half.
	minVisibleFraction = 0.65
	// An invalid signal is ignored for a time that doubles whenever it is found invalid again. Slots behind a
	// load balancer look valid as soon as the controller has filled them, so their time starts higher.
	minSlotInvalidTime = 30 * time.Second
	minInvalidTime     = time.Second
	maxInvalidTime     = 5 * time.Minute
)

// validator decides whether a signal describes the server that gets the calls.
type validator struct {
	isValid      bool
	invalidUntil time.Time
	invalidTime  time.Duration

	windowStart                 time.Time
	sampleCount                 int
	visibleCount, expectedCount float64 // integrated over the window
	// hasShownAll overrides those for a server with slots. It answers polls between steps, just when calls have ended
	// and new ones have not started, so its mean is too low for short calls.
	hasShownAll bool

	unchangedLoad     loadsignal.Load
	unchangedInFlight int       // this executor's calls when unchangedLoad first arrived
	changeExpectedAt  time.Time // when those calls first implied a change; zero until then
}

func (v *validator) recordSample(s *sample) {
	now := s.receivedAt
	if v.isStale(s) {
		v.invalidate(s)
		return
	}
	if v.isValid && !s.isAtLimit { // the signal limits nothing, and the peers' counts are old at the end of a batch
		v.sampleCount = 0
		return
	}
	if v.sampleCount == 0 {
		v.windowStart = now
		v.visibleCount = 0
		v.expectedCount = 0
		v.hasShownAll = false
	}
	expectedCount := s.history.inFlight + s.peers.InFlight
	windowTime := validationTime + s.Lag
	if s.HasSlots {
		expectedCount = min(expectedCount, s.Capacity)
		windowTime = slotValidationTime
		v.hasShownAll = v.hasShownAll || expectedCount > max(s.Capacity/2, 1) && s.Running >= expectedCount
	}
	v.sampleCount++
	weight := min(s.interval, pollInterval).Seconds()
	v.visibleCount += weight * float64(s.countRequests())
	v.expectedCount += weight * float64(expectedCount)
	if v.sampleCount < validationSampleCount || now.Sub(v.windowStart) < windowTime {
		return
	}
	v.sampleCount = 0
	if !v.hasShownAll && v.visibleCount < minVisibleFraction*v.expectedCount {
		v.invalidate(s)
	} else if now.After(v.invalidUntil) {
		v.isValid = true
	}
}

// isStale reports whether the load has stayed the same for validationTime after this executor's calls changed it.
func (v *validator) isStale(s *sample) bool {
	if s.Load != v.unchangedLoad {
		v.unchangedLoad = s.Load
		v.unchangedInFlight = s.history.inFlight
		v.changeExpectedAt = time.Time{}
		return false
	}
	// Without a measure of progress, the counts can be constant while each completed call is replaced.
	hasProgressed := s.sincePrevious.successCount > 0 && (s.Progress != 0 || s.Waiting > s.history.inFlight)
	if v.changeExpectedAt.IsZero() && (hasProgressed || s.history.inFlight != v.unchangedInFlight) {
		v.changeExpectedAt = s.receivedAt
	}
	return !v.changeExpectedAt.IsZero() && s.requestedAt.Sub(v.changeExpectedAt) > validationTime+s.Lag
}

func (v *validator) invalidate(s *sample) {
	now := s.receivedAt
	if v.isValid {
		if now.Sub(v.invalidUntil) > maxInvalidTime {
			v.invalidTime = 0
		}
		v.invalidTime = min(max(2*v.invalidTime, minInvalidTime), maxInvalidTime)
		if s.HasSlots {
			v.invalidTime = max(v.invalidTime, minSlotInvalidTime)
		}
	}
	v.isValid = false
	v.invalidUntil = now.Add(v.invalidTime)
	v.sampleCount = 0
}
