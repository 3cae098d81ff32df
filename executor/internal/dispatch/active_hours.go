package dispatch

import (
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// activityState caches whether an upstream is within its active_hours.
//
// Outside them its rows go back to the producer instead of to a fallback, so that they take no memory, and priorities
// apply when the hours begin.
type activityState struct {
	period     config.ActivePeriod // zero if it must be computed
	suspension *batch.Suspension   // nil if period is active
}

func (q *upstreamQueue) isActive() bool { return q.activity.suspension == nil }

// applyActivityChanges handles the active_hours that have begun or ended. The maintenance ticker bounds the delay of a
// beginning, and an end applies to the next call.
func (e *Engine) applyActivityChanges(now time.Time) {
	hasChanged := false
	for _, q := range e.queues {
		hasChanged = e.applyActiveHours(q, now) || hasChanged
	}
	if hasChanged {
		e.rerouteWaitingRows(now)
	}
}

// applyActiveHours updates q.activity, and reports whether q.isActive has changed.
func (e *Engine) applyActiveHours(q *upstreamQueue, now time.Time) (hasChanged bool) {
	hours := q.client.settings.ActiveHours
	wasActive := q.isActive()
	if len(hours) == 0 && wasActive || q.activity.period.Contains(now) {
		return false
	}
	period := hours.FindPeriod(now)
	q.activity = activityState{period: period}
	if !period.IsActive {
		q.activity.suspension = new(hours.DescribeWait(period))
		e.deps.Log.Info("upstream is outside its active_hours", "upstream", q.name, "until", period.End)
	} else if !wasActive {
		e.deps.Log.Info("upstream is within its active_hours", "upstream", q.name)
		q.health.Reset(now) // so that max_hold does not count from an earlier outage
		q.controller.Restart(now)
	}
	e.heartbeatDue.Notify()
	return period.IsActive != wasActive
}
