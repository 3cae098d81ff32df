package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/result"
)

// failUnservableRows makes dead letters of the rows that wait in vain for a model of q with an outage.
func (e *Engine) failUnservableRows(q *upstreamQueue, now time.Time) {
	for _, m := range q.watchedModels {
		if !m.wasDown || m.rowCount == 0 {
			continue
		}
		for _, f := range slices.Clone(q.flows) {
			if f.model != m || f.findWaitingRow() == nil {
				continue
			}
			if outcome, isUnservable := f.findFinalOutcome(now); isUnservable {
				e.failWaitingRows(f, &outcome, now)
			}
		}
	}
}

// findFinalOutcome returns the outcome of the waiting rows of f if the upstream does not have their model, or if both
// the outage and their batch are older than max_hold.
func (f *flow) findFinalOutcome(now time.Time) (outcome upstream.Outcome, isUnservable bool) {
	record := f.batch.record
	wasServed := len(record.Models) == 1 && record.Succeeded > record.Fallbacks // before this executor started
	if response := f.model.health.FindNotServed(); response != nil && !wasServed {
		return response.Outcome, true
	}
	suspension := f.model.health.Suspension(now)
	maxHold := f.queue.client.settings.MaxHold
	if suspension == nil || now.Sub(suspension.Since) < maxHold || now.Sub(record.CreatedAt) < maxHold {
		return outcome, false
	}
	detail := cmp.Or(suspension.DetailFor(record.Workspace), suspension.Message)
	cause := result.Error{
		Code:    string(suspension.Reason),
		Message: fmt.Sprintf("upstream %s was unavailable for longer than max_hold (%s): %s", f.queue.name, maxHold, detail),
	}
	return upstream.Outcome{Kind: upstream.Unreachable, Cause: cause}, true
}

func (e *Engine) failWaitingRows(f *flow, outcome *upstream.Outcome, now time.Time) {
	for _, r := range f.takeWaitingRows() {
		if r.candidate.index > 0 { // its own model may still recover
			e.startBackoff(r, r.candidates[0], now.Add(maintenanceInterval), now)
			continue
		}
		r.lastAttempt = attemptRecord{outcome: *outcome, route: r.candidate.route}
		r.source.startRate.add(now)
		e.finishRow(r)
	}
}
