package dispatch

import (
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/retrypolicy"
)

// findFallback returns the first candidate of r, from firstIndex on, that is available and on which r has not failed
// for good, with its decision for r. It returns nil if there is none.
func (e *Engine) findFallback(r *row, firstIndex int, now time.Time) (*routeCandidate, health.Decision) {
	for i := firstIndex; i < len(r.candidates) || e.appendFallback(r); i++ {
		candidate := r.candidates[i]
		decision := candidate.decide(now)
		switch {
		case decision.Action == health.Fail, !candidate.flow.queue.isActive():
		case candidate.flow.model.isAvailable(now):
			r.source.fallbackTarget = candidate.flow.queue
			return candidate, decision
		default:
			candidate.flow.model.lastRow = r
		}
	}
	return nil, health.Decision{}
}

// appendFallback appends the next fallback that r may use to r.candidates, and reports whether there is one.
func (e *Engine) appendFallback(r *row) bool {
	ownModel := r.candidates[0].route.Model
	last := r.candidates[len(r.candidates)-1]
	route, found := retrypolicy.Proxy.FindFallback(e.cfg, r.batch.record, ownModel, last.route)
	isSameModel := func(candidate *routeCandidate) bool { return candidate.route.Model == route.Model }
	if !found || slices.ContainsFunc(r.candidates, isSameModel) {
		return false
	}
	r.candidates = append(r.candidates, &routeCandidate{route: route, flow: e.getFlow(r, route), index: len(r.candidates)})
	return true
}
