package balancer

import (
	"slices"
	"time"
)

// historyLength is how far back a callHistory reaches.
const historyLength = 5 * time.Second

// callHistory counts this executor's calls to one replica, in sequences. Its periods end when a poll begins or ends.
type callHistory struct {
	inFlight int
	current  period
	periods  []period // oldest first
}

// A period is the activity in a span of time.
type period struct {
	endedAt                  time.Time
	peakInFlight             int
	startCount, successCount int
}

func (h *callHistory) recordStart(sequenceCount int) {
	h.inFlight += sequenceCount
	h.current.startCount += sequenceCount
	h.current.peakInFlight = max(h.current.peakInFlight, h.inFlight)
}

func (h *callHistory) recordEnd(sequenceCount int, hasSucceeded bool) {
	h.inFlight -= sequenceCount
	if hasSucceeded {
		h.current.successCount += sequenceCount
	}
}

func (h *callHistory) endPeriod(now time.Time) {
	h.periods = slices.DeleteFunc(h.periods, func(p period) bool { return now.Sub(p.endedAt) > historyLength })
	h.current.endedAt = now
	h.periods = append(h.periods, h.current)
	h.current = period{peakInFlight: h.inFlight}
}

// sumSince merges the periods that ended after start, and the current one.
func (h *callHistory) sumSince(start time.Time) period {
	total := h.current
	for _, p := range slices.Backward(h.periods) {
		if !p.endedAt.After(start) {
			break
		}
		total.peakInFlight = max(total.peakInFlight, p.peakInFlight)
		total.startCount += p.startCount
		total.successCount += p.successCount
	}
	return total
}

// getSuccessRate returns the sequences completed per second.
func (h *callHistory) getSuccessRate(now time.Time) float64 {
	const window = time.Second
	return float64(h.sumSince(now.Add(-window)).successCount) / window.Seconds()
}
