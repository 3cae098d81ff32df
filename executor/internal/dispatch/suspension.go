package dispatch

import (
	"time"

	"github.com/barge/barge/shared/batch"
)

// writeStallTimeout is how long a write of results may take before calls stop starting.
const writeStallTimeout = 2 * time.Second

// applySuspensionChanges handles suspensions that have begun or ended: it moves rows to or from their fallbacks and
// requests a heartbeat.
func (e *Engine) applySuspensionChanges(now time.Time) {
	hasChanged := false
	for _, q := range e.queues {
		for _, m := range q.watchedModels {
			isSuspended := m.health.IsSuspended(now)
			isDown := m.health.IsDown()
			if isDown != m.wasDown {
				e.handleOutageChange(q, m, isDown, now)
			}
			hasChanged = hasChanged || isSuspended != m.wasSuspended || isDown != m.wasDown
			m.wasSuspended = isSuspended
			m.wasDown = isDown
		}
	}
	if hasChanged {
		e.heartbeatDue.Notify()
		e.rerouteWaitingRows(now)
	}
}

func (e *Engine) handleOutageChange(q *upstreamQueue, m *modelState, isDown bool, now time.Time) {
	model := m.health.Key.Name
	if isDown {
		suspension := m.health.Suspension(now)
		e.deps.Log.Warn("model suspended until a probe succeeds",
			"upstream", q.name, "model", model, "reason", suspension.Reason, "cause", suspension.Message)
	} else {
		e.deps.Log.Info("model is no longer suspended", "upstream", q.name, "model", model)
	}
	// Other models continue during the outage, so its effect on the limit is undone at its start too.
	if !isDown && len(q.calls) == q.overdueCount || isDown && m.hasLoweredLimit {
		q.controller.Restart(now)
	}
	m.hasLoweredLimit = false
	if resumeAt := now.Add(minIsolationPause); resumeAt.After(q.nextIsolationAt) {
		q.nextIsolationAt = resumeAt // other rows get their turn before one that may cause the next crash
	}
}

// checkStorage updates e.storageFailure. No call starts while that is set, because its result could be lost.
func (e *Engine) checkStorage(now time.Time) {
	var problem string
	if err := e.deps.CheckDisk(); err != nil {
		problem = err.Error()
	}
	for _, b := range e.batches {
		if b.writeError != nil {
			problem = "results cannot be stored: " + b.writeError.Error()
		} else if problem == "" && b.isWriting && now.Sub(b.writeStartedAt) > writeStallTimeout {
			problem = "results cannot be stored: no reply from NATS within " + writeStallTimeout.String()
		}
	}
	switch {
	case problem == "" && e.storageFailure == nil:
	case problem == "":
		e.storageFailure = nil
		e.deps.Log.Info("results can be stored again")
		e.heartbeatDue.Notify()
	case e.storageFailure == nil:
		e.storageFailure = newStorageFailure(problem, now)
		e.deps.Log.Error("calls suspended until results can be stored", "cause", problem)
		e.heartbeatDue.Notify()
	default: // a new value, because heartbeats read the old one without e.mu
		e.storageFailure = newStorageFailure(problem, e.storageFailure.Since)
	}
}

func newStorageFailure(problem string, since time.Time) *batch.Suspension {
	return &batch.Suspension{Reason: batch.WaitStalled, Scope: batch.ScopeServer, Message: problem, Since: since}
}

// stallDetector measures how long an upstream has had calls in flight without ending any.
type stallDetector struct {
	lastActivityAt time.Time     // when a call last ended, or began with no other in flight
	meanLatency    time.Duration // exponentially weighted
}

func (s *stallDetector) recordCallEnd(startedAt, now time.Time) {
	s.lastActivityAt = now
	s.meanLatency += (now.Sub(startedAt) - s.meanLatency) / 4
}
