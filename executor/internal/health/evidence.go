package health

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

const (
	// A failure that blames the request ends its row with no second call. One backend of several may be its true
	// cause, so the first rows wait up to vettingDelay for others to fail likewise. If any do, between successes,
	// each adds controlsPerRow control requests that must succeed, up to maxVettingControls and one for every
	// rowsPerVettingControl rows of the batch.
	vettingDelay          = time.Second
	vettingSuccessCount   = 64
	controlsPerRow        = 4
	maxVettingControls    = 24
	rowsPerVettingControl = 16
)

// findOutage returns the outage that explains f, or nil.
func (f *failure) findOutage() *outage {
	o := f.target.outage
	if o == nil || o.isOver && f.number > o.lastCall || o.successBefore > f.endMark {
		return nil
	}
	if !o.isConfirmed && o.cause.Kind != upstream.TimedOut && !isThrottled(f.stats.kind) { // rows may be its cause
		return nil
	}
	isLater := !o.suspension.Since.Before(f.endedAt)
	if f.stats.kind == upstream.TimedOut && o.cause.Kind != upstream.TimedOut && isLater {
		return nil
	}
	// A long call that outlasted a short outage was not affected by it.
	const minOutageShare = 10
	if o.isOver && f.endedAt.After(o.endedAt) && o.endedAt.Sub(o.suspension.Since) < f.duration/minOutageShare {
		return nil
	}
	return o
}

// isConfirmed reports whether the server has been shown to work since f.
func (f *failure) isConfirmed(now time.Time) bool {
	stats := f.stats
	if f.target.lastSuccess <= f.endMark {
		if f.target.controlsInFlight == 0 && f.needsEvidence {
			f.target.scheduleControl(now.Add(minControlDelay)) // an outage of throttled calls may have cancelled it
		}
		return false
	}
	if !stats.blamesRequest() || stats.isTransient {
		return true
	}
	model := stats.model
	successCount := model.successCount - stats.successCountAtStart
	controlCount := min(controlsPerRow*stats.rowCount, maxVettingControls, f.flow.rowCount/rowsPerVettingControl)
	if stats.rowCount > 1 && successCount > 0 && model.controlSuccessCount-stats.controlCountAtStart < controlCount {
		f.target.scheduleControl(now)
		return false
	}
	return f.target.inFlight == 0 || successCount >= vettingSuccessCount || now.Sub(stats.firstSeenAt) >= vettingDelay
}

// mayBeOverload reports whether other calls may have caused f.
func (f *failure) mayBeOverload(now time.Time) bool {
	stats := f.stats
	isTogether := f.group.size > 1
	switch {
	case f.isAlone, stats.kind == upstream.TimedOut: // the concurrency controller lowers its limit at timeouts
		return false
	case stats.isTransient:
		return isTogether || stats.isLoadDependent
	case f.flow.getFailsAlone(stats.signature).holds(now):
		return false
	case stats.lastSevereAt.After(f.endedAt.Add(-vettingDelay)): // many calls failed together at about that time
		return true
	default: // the rows of a flow may all be too large for what other flows leave of the server
		return !stats.blamesRequest() && f.flow.lastSuccess < f.number
	}
}
