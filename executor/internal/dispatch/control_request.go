package dispatch

import (
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/panics"
)

// startControlRequests starts the control requests that are due on q. They go before rows and ignore the concurrency
// controller, because rows wait for their outcome.
func (e *Engine) startControlRequests(q *upstreamQueue, now time.Time) {
	for _, m := range q.watchedModels {
		for {
			replica := m.health.FindDueControl(now)
			if replica == nil || !e.isDue(m.quota.NextCallAt(), now) || !e.isBelowLimits(q, now) {
				break
			}
			candidate := q.findWaitingCandidate(m, now)
			if candidate == nil {
				break
			}
			e.startControlRequest(candidate, replica, now)
		}
		e.scheduleDispatch(m.health.NextChangeAt(now))
	}
}

// findWaitingCandidate returns the candidate on m of a row that needs m, or nil. A control request is sent only for
// such a row, whose batch pays for it.
func (q *upstreamQueue) findWaitingCandidate(m *modelState, now time.Time) *routeCandidate {
	for index, f := range q.flows {
		if r := f.findWaitingRow(); r != nil && f.model == m && f.batch.record.IsRunnable(now) {
			q.moveBehindPeers(index) // so that each workspace reads the upstream's error in turn
			return r.candidate
		}
	}
	if r := m.lastRow; r != nil && r.isPending() && r.batch.record.IsRunnable(now) {
		for _, candidate := range r.candidates {
			if candidate.flow.model == m {
				return candidate
			}
		}
	}
	return nil
}

func (e *Engine) startControlRequest(candidate *routeCandidate, replica *health.Replica, now time.Time) {
	f := candidate.flow
	q := f.queue
	client := q.client
	control := f.model.health.StartControl(replica, now)
	q.controlsInFlight++
	load := q.findLoad(replica)
	loadCall := load.StartCall(nil, 1, now)
	q.rateLimiter.Reserve(upstream.ControlTokens, now)
	reservation := f.model.quota.Reserve(upstream.ControlTokens, now)
	request := upstream.Request{Endpoint: f.modelKey.Endpoint, UpstreamModel: f.modelKey.Name}
	route := candidate.route
	e.workers.Go(func() {
		var outcome upstream.ControlOutcome
		err := panics.Catch(func() error {
			outcome = client.caller.Control(e.pullCtx, replica.Endpoint, &request)
			return nil
		})
		if err != nil {
			outcome.Outcome = upstream.NewPanicOutcome(err)
		}
		client.metrics.countControlRequest(outcome.Kind)
		e.update(func(now time.Time) {
			q.controlsInFlight--
			load.EndCall(loadCall, balancer.Outcome{IsAbandoned: outcome.Kind == upstream.TimedOut}, now)
			q.rateLimiter.Settle(upstream.ControlTokens, &outcome.Outcome)
			f.model.quota.Settle(reservation, outcome.Quotas, q.executorCount)
			cost := route.Price.ForTier(outcome.Tier).Cost(outcome.Usage)
			f.batch.settleBudget(0, cost)
			f.addCharge(route.Model, batch.Usage{}, cost) // a batch's usage is that of its rows
			e.startWriter(f.batch)
			control.End(&outcome, f.batch.record.Workspace, now)
			q.watchModel(f.model)
			e.reviewHeldRows(q, f.model, true, now)
		})
	})
}
