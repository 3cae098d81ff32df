package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
)

// routeRow decides what happens next to a row that is not in flight. Usually it enqueues r for its first candidate
// that is not suspended.
func (e *Engine) routeRow(r *row, now time.Time) {
	if e.releaseIfNotRunnable(r, now) {
		return
	}
	if r.cfg != e.cfg && !e.resetCandidates(r) {
		e.requeueRow(r)
		return
	}
	candidate := r.candidates[0]
	decision := candidate.decide(now)
	if decision.Action != health.Fail && !candidate.flow.queue.isActive() {
		e.requeueRow(r)
		return
	}
	needsCall := decision.Action == health.Send || decision.Action == health.Isolate
	if needsCall && !candidate.flow.model.isAvailable(now) {
		candidate.flow.model.lastRow = r
		if fallback, fallbackDecision := e.findFallback(r, 1, now); fallback != nil {
			candidate = fallback
			decision = fallbackDecision
		}
	}
	e.applyDecision(r, candidate, decision, now)
}

// applyDecision finishes r, or makes it wait in the flow of candidate.
func (e *Engine) applyDecision(r *row, candidate *routeCandidate, decision health.Decision, now time.Time) {
	r.decision = decision
	f := candidate.flow
	switch {
	case decision.Action == health.Fail:
		if decision.CrashCount > 0 {
			cause := &r.lastAttempt.outcome.Cause
			const format = "the upstream went down %d times while it ran this row, the last time with no other: %s"
			cause.Message = fmt.Sprintf(format, decision.CrashCount, cause.Message)
		}
		if f.pack.sizer != nil {
			f.pack.sizer.RecordBadRow()
		}
		e.finishRow(r)
	case decision.Action == health.Wait:
		r.moveTo(candidate, stateUndecided)
		f.undecided = append(f.undecided, r)
		f.queue.watchModel(f.model)
	case now.Before(decision.NotBefore):
		e.startBackoff(r, candidate, decision.NotBefore, now)
	case decision.Action == health.Isolate:
		if len(f.isolated) == 0 && r.state != stateIsolated {
			f.isolatedSince = now
		}
		r.moveTo(candidate, stateIsolated)
		f.isolated = append(f.isolated, r)
		f.queue.watchModel(f.model)
	case candidate.history.HasCall():
		r.moveTo(candidate, stateQueued)
		f.retries = append(f.retries, r)
	default:
		r.moveTo(candidate, stateQueued)
		f.untried = append(f.untried, r)
	}
}

func (r *row) moveTo(candidate *routeCandidate, state rowState) {
	r.setState(stateRouting)
	r.candidate = candidate
	r.setState(state)
}

// startBackoff calls routeRow at deadline.
func (e *Engine) startBackoff(r *row, candidate *routeCandidate, deadline, now time.Time) {
	r.moveTo(candidate, stateBackoff)
	r.backoffTimer = time.AfterFunc(deadline.Sub(now), func() {
		e.update(func(now time.Time) { e.routeRow(r, now) })
	})
}

// reviewHeldRows routes the undecided and isolated rows of m for which new evidence has arrived. Evidence mostly
// arrives in the order of the failures, so unless isThorough is true it stops at the first few that have none.
func (e *Engine) reviewHeldRows(q *upstreamQueue, m *modelState, isThorough bool, now time.Time) {
	const maxUnchangedRows = 4
	var changed []*row
	for _, f := range q.flows {
		if f.model != m {
			continue
		}
		for _, rows := range [...]*[]*row{&f.undecided, &f.isolated} {
			unchangedCount := 0
			*rows = slices.DeleteFunc(*rows, func(r *row) bool {
				if !isThorough && unchangedCount >= maxUnchangedRows {
					return false
				}
				decision := r.candidate.decide(now)
				if decision.Action == r.decision.Action && !now.Before(decision.NotBefore) {
					r.decision = decision
					unchangedCount++
					return false
				}
				changed = append(changed, r)
				return true
			})
		}
	}
	for _, r := range changed {
		e.routeRow(r, now)
	}
}

// rerouteWaitingRows routes every waiting row again, and every row in backoff that may no longer run.
func (e *Engine) rerouteWaitingRows(now time.Time) {
	var waiting []*row
	for _, q := range e.queues {
		for _, f := range q.flows {
			waiting = append(waiting, f.takeWaitingRows()...)
		}
	}
	for _, b := range e.batches {
		if !e.isDraining && b.record.IsRunnable(now) {
			continue
		}
		for _, r := range b.rows {
			if r.state == stateBackoff && r.backoffTimer.Stop() {
				waiting = append(waiting, r)
			}
		}
	}
	for _, r := range waiting {
		e.routeRow(r, now)
	}
}

// releaseIfNotRunnable finishes or releases r if its batch or this executor starts no calls, and reports whether it
// did.
func (e *Engine) releaseIfNotRunnable(r *row, now time.Time) bool {
	switch record := r.batch.record; {
	case record.IsStopped():
		e.resolveStoppedRow(r)
	case !record.IsRunnable(now):
		e.requeueRow(r)
	case e.isDraining:
		e.releaseRow(r, nak)
	default:
		return false
	}
	return true
}

func (e *Engine) resolveStoppedRow(r *row) {
	last := &r.lastAttempt
	var lastOutcome *upstream.Outcome
	if last.route.Upstream != nil {
		lastOutcome = &last.outcome
	}
	total := r.totalRetryState()
	outcome, hasResult := total.ResolveStopped(retrypolicy.Proxy, r.batch.record.FinalStatus, lastOutcome)
	if !hasResult {
		e.releaseRow(r, ack)
		return
	}
	last.outcome = outcome
	last.route.Model = cmp.Or(last.route.Model, r.retry.Model, r.line.Model)
	e.finishRow(r)
}

// resetCandidates routes r by e.cfg. It returns false if r.source no longer serves the row's model.
func (e *Engine) resetCandidates(r *row) bool {
	route, isRouted := e.cfg.Route(cmp.Or(r.retry.Model, r.line.Model))
	if !isRouted || route.Upstream.Name != r.source.name || r.source.isRemoved || !route.Upstream.TakesLiveCalls() {
		return false
	}
	r.setState(stateRouting) // it may be counted in the flow that is replaced
	r.ownCandidate.route = route
	r.ownCandidate.maxCost = 0
	r.ownCandidate.flow = e.getFlow(r, route)
	r.inlineCandidates[0] = &r.ownCandidate
	r.candidates = r.inlineCandidates[:]
	r.cfg = e.cfg
	return true
}
