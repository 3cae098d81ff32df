package dispatch

import (
	"cmp"
	"fmt"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
)

// minReportedStall is the minimum time without a response after which calls are reported as stalled.
const minReportedStall = 10 * time.Second

// getSuspension returns the reason that no rows of q make progress, or nil.
func (e *Engine) getSuspension(q *upstreamQueue, now time.Time) *batch.Suspension {
	if e.storageFailure != nil {
		return e.storageFailure
	}
	if !q.isActive() {
		return q.activity.suspension
	}
	if suspension := q.findCommonSuspension(now); suspension != nil {
		return suspension
	}
	since := q.stall.lastActivityAt
	if len(q.calls) > 0 && q.isLongStall(since, now) {
		return q.describeStall(q.calls, batch.ScopeUpstream, since, now)
	}
	nextCallAt := q.rateLimiter.NextCallAt()
	if q.queuedRows > 0 && len(q.calls) == 0 && nextCallAt.Sub(now) > 2*membership.HeartbeatInterval {
		return &batch.Suspension{
			Reason:        batch.WaitRateLimited,
			Scope:         batch.ScopeUpstream,
			Message:       "the limit on requests or tokens per minute is reached",
			Since:         since,
			NextAttemptAt: nextCallAt,
		}
	}
	return nil
}

// findCommonSuspension returns the oldest suspension of a model if every model in use on q is suspended. One that the
// upstream does not have says nothing about the upstream.
func (q *upstreamQueue) findCommonSuspension(now time.Time) *batch.Suspension {
	for _, f := range q.flows {
		if !f.model.wasSuspended {
			return nil
		}
	}
	var oldest *batch.Suspension
	for _, m := range q.watchedModels {
		suspension := m.getSuspension(now)
		if suspension != nil && !m.health.IsNotServed() && (oldest == nil || suspension.Since.Before(oldest.Since)) {
			oldest = suspension
		}
	}
	if oldest == nil || oldest.Reason != batch.WaitRateLimited && q.health.LastResponseAt().After(oldest.Since) {
		return nil
	}
	return oldest
}

// getSuspension returns why m gets no calls, or nil.
func (m *modelState) getSuspension(now time.Time) *batch.Suspension {
	suspension := m.health.Suspension(now)
	if suspension != nil && suspension.Scope == batch.ScopeModel {
		suspension.Model = m.health.Key.Name
	}
	return suspension
}

func (q *upstreamQueue) listModelSuspensions(now time.Time) (suspensions []membership.ModelSuspension) {
	for _, m := range q.watchedModels {
		if suspension := m.getSuspension(now); suspension != nil {
			key := m.health.Key
			entry := membership.ModelSuspension{Name: key.Name, Endpoint: key.Endpoint, Suspension: *suspension}
			suspensions = append(suspensions, entry)
		}
	}
	return suspensions
}

func (q *upstreamQueue) isLongStall(since, now time.Time) bool {
	return now.Sub(since) > max(minReportedStall, stallLatencies*q.stall.meanLatency)
}

// describeStall describes calls, of which none has ended since the given time.
func (q *upstreamQueue) describeStall(calls []*call, scope batch.WaitScope, since, now time.Time) *batch.Suspension {
	firstStart := now
	for _, c := range calls {
		if c.health.StartedAt.Before(firstStart) {
			firstStart = c.health.StartedAt
		}
	}
	return &batch.Suspension{
		Reason:        batch.WaitStalled,
		Scope:         scope,
		Message:       fmt.Sprintf("no response for %s, with %d in flight", now.Sub(since).Round(time.Second), len(calls)),
		Since:         since,
		NextAttemptAt: firstStart.Add(q.client.settings.Timeout),
	}
}

// findBatchWait returns why the rows of b make no progress for a reason of their own, or nil.
func (b *batchState) findBatchWait(now time.Time) *membership.BatchWait {
	if b.activity.InFlight > 0 {
		return b.findStall(now)
	}
	if b.isBudgetExhausted() {
		return b.describeBudgetWait()
	}
	var next *row // the failed row whose attempt is next
	for _, r := range b.rows {
		hasFailed := r.isPending() && r.lastAttempt.route.Upstream != nil
		if hasFailed && (next == nil || r.decision.NotBefore.Before(next.decision.NotBefore)) {
			next = r
		}
	}
	if next == nil {
		return nil
	}
	f := next.candidate.flow
	outcome := &next.lastAttempt.outcome
	suspension := outcome.Suspension(b.record.Workspace, cmp.Or(b.record.LastProgressAt, b.record.CreatedAt))
	suspension.Scope = batch.ScopeBatch
	if outcome.Kind != upstream.RateLimited && outcome.Kind != upstream.OutOfCredit {
		const prefix = "Its rows are waiting for their next attempt, after "
		suspension.Reason = batch.WaitQueued
		suspension.Message = prefix + suspension.Message
		suspension.Detail = prefix + cmp.Or(suspension.Detail, outcome.Cause.Message)
	}
	suspension.NextAttemptAt = now
	for _, at := range [...]time.Time{next.decision.NotBefore, f.nextCallAt()} {
		if at.After(suspension.NextAttemptAt) {
			suspension.NextAttemptAt = at
		}
	}
	return &membership.BatchWait{Suspension: suspension, Upstream: f.queue.name}
}

// findStall describes the calls of b if all are old, and on one upstream.
func (b *batchState) findStall(now time.Time) *membership.BatchWait {
	for _, f := range b.flows {
		q := f.queue
		if f.health.InFlight() != b.activity.InFlight || !q.isLongStall(f.lastActivityAt, now) {
			continue
		}
		var calls []*call
		scope := batch.ScopeReplica
		for _, c := range q.calls {
			if c.flow == f {
				calls = append(calls, c)
				if !q.isLongStall(c.health.SilentSince(), now) {
					scope = batch.ScopeBatch
				}
			}
		}
		return &membership.BatchWait{Suspension: *q.describeStall(calls, scope, f.lastActivityAt, now), Upstream: q.name}
	}
	return nil
}
