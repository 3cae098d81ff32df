package native

import (
	"slices"

	"github.com/barge/barge/shared/batch"
)

// modelQueue holds the rows of one batch that wait to run on one model. It is guarded by termState.mu.
type modelQueue struct {
	batch *batchState
	model string
	rows  []int
	// oversizedRows were each rejected by the provider's queue even when alone. They are sent after rows.
	oversizedRows []int

	isAssigned       bool   // a part is being built from its first rows
	assignedUpstream string // of that part; empty for a transfer to proxy mode
	wait             *batch.NativeWait

	backoff       backoff
	suspension    backoff // after failures that no row caused; reset once a control request passes
	bisection     bisection
	firstRowCost  batch.Money // its worst case, or 0 if that is not known
	firstRowUsage capacity    // as measured by the last partBuilder; zero if unknown
	cache         queueCache
}

func (q *modelQueue) isEmpty() bool {
	return len(q.rows)+len(q.oversizedRows)+len(q.bisection.suspects) == 0
}

// setWait wakes the batchWorker only if wait differs from the current one.
func (q *modelQueue) setWait(wait *batch.NativeWait) {
	isEqual := wait != nil && q.wait != nil &&
		wait.Message == q.wait.Message && wait.NextAttemptAt.Equal(q.wait.NextAttemptAt)
	if wait == q.wait || isEqual {
		return
	}
	q.wait = inheritSince(q.wait, wait)
	q.batch.changed.Notify()
}

// peekRows sorts the first maxCount rows, as a part requires, and returns a copy of them.
func (q *modelQueue) peekRows(maxCount int) []int {
	if len(q.rows) == 0 {
		q.rows = q.oversizedRows
		q.oversizedRows = nil
	}
	firstRows := q.rows[:min(maxCount, len(q.rows))]
	slices.Sort(firstRows)
	return slices.Clone(firstRows)
}
