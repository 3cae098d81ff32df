package balancer

import "time"

// timeoutLimit lowers the concurrency of a server that runs more calls at once than it completes within the timeout.
// The zero value is unlimited.
type timeoutLimit struct {
	limit              float64
	loweredAt          time.Time
	latestSuccessStart time.Time // the latest start of a successful call
}

// recordTimeout halves the limit, once for all calls that were in flight together. It does nothing if a later call has
// succeeded, which shows that only this row was slow.
func (t *timeoutLimit) recordTimeout(startedAt time.Time, inFlight int, now time.Time) {
	if startedAt.Before(t.loweredAt) || !t.latestSuccessStart.Before(startedAt) {
		return
	}
	t.limit = max(float64(inFlight/2), 1)
	t.loweredAt = now
}

// recordSuccess raises the limit by a quarter in each round of calls.
func (t *timeoutLimit) recordSuccess(startedAt time.Time) {
	if startedAt.After(t.latestSuccessStart) {
		t.latestSuccessStart = startedAt
	}
	if t.limit > 0 {
		t.limit += 0.25
	}
}

func (t *timeoutLimit) apply(limit int) int {
	if t.limit == 0 {
		return limit
	}
	return min(limit, int(t.limit))
}
