package dispatch

import (
	"slices"
	"time"
)

// minRetainedRows is how many untried rows shedRows leaves in a flow, in addition to those that will start soon.
const minRetainedRows = 64

// shedRows requeues the rows of q that cannot run on this executor or that only delay other rows.
func (e *Engine) shedRows(q *upstreamQueue, now time.Time) {
	startsPerSecond := q.startRate.rowsPerWindow(now) * int(time.Second/startRateWindow)
	retainedCount := minRetainedRows + q.countRowsForCalls(2*q.concurrencyLimit(now)) + startsPerSecond
	for _, f := range slices.Clone(q.flows) {
		if q.maxConcurrency == 0 { // there are more executors than slots
			for _, r := range f.takeWaitingRows() {
				e.requeueRow(r)
			}
		}
		// The rows accumulated in a suspension or a slowdown, and would delay a batch of higher priority. Or they keep
		// arriving, because another executor can run them.
		isSurplus := now.Sub(f.blockChangedAt) > time.Second && (!f.isBlocked || f.exceedsBufferShare())
		retainedCount := retainedCount
		if f.groups.HasRows() { // each replica or slot needs a group of its own
			retainedCount += maxExtraRows / 2
		}
		if !isSurplus || len(f.untried) <= retainedCount || f.untried[0].candidate.index > 0 {
			continue
		}
		surplus := f.untried[retainedCount:]
		f.untried = slices.Clone(f.untried[:retainedCount])
		for _, r := range surplus {
			e.requeueRow(r)
		}
	}
}
