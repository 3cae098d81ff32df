package dispatch

import (
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/ratelimit"
)

// maxIdleModels bounds the models that no batch uses, whose names come from rows.
const maxIdleModels = 1024

// modelState is what the flows of one model on one upstream share.
type modelState struct {
	health *health.Model
	quota  ratelimit.QuotaTracker

	flowCount  int
	rowCount   int // of its flows
	queuedRows int
	heldRows   int // undecided or isolated
	// lastRow is the latest row that failed here, or went to a fallback instead. It may have been released.
	lastRow *row

	hasLoweredLimit       bool // its calls have been throttled or timed out since its last outage
	isWatched             bool // it is in upstreamQueue.watchedModels
	wasSuspended, wasDown bool // as of the last applySuspensionChanges
}

func (q *upstreamQueue) getModelState(key health.ModelKey) *modelState {
	m := q.models[key]
	if m == nil {
		m = &modelState{health: q.health.GetModel(key)}
		q.models[key] = m
	}
	return m
}

// watchModel makes admitCalls check m for suspensions and control requests, until it is quiet again.
func (q *upstreamQueue) watchModel(m *modelState) {
	if !m.isWatched {
		m.isWatched = true
		q.watchedModels = append(q.watchedModels, m)
	}
}

// isAvailable reports whether a row should wait for m rather than use a fallback: m is not suspended, or needs a row
// as a probe.
func (m *modelState) isAvailable(now time.Time) bool {
	return !m.isWatched || !m.health.IsSuspended(now) || m.queuedRows == 0 && m.health.AllowsCall(now)
}

// pruneModels stops watching the models that are quiet, and frees unused ones if there are many.
func (q *upstreamQueue) pruneModels(now time.Time) {
	q.watchedModels = slices.DeleteFunc(q.watchedModels, func(m *modelState) bool {
		if m.lastRow != nil && !m.lastRow.isPending() {
			m.lastRow = nil
		}
		if m.rowCount == 0 && m.lastRow == nil {
			m.health.ExpireIdleState(now)
		}
		m.isWatched = m.wasSuspended || m.heldRows > 0 || m.lastRow != nil || !m.health.IsQuiet(now)
		return !m.isWatched
	})
	if len(q.models) <= maxIdleModels {
		return
	}
	for key, m := range q.models {
		if m.flowCount == 0 && !m.isWatched {
			delete(q.models, key)
			q.health.DeleteModel(m.health)
		}
	}
}
