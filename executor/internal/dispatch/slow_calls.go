package dispatch

import (
	"slices"
	"time"
)

const (
	// An upstream is stalled if its calls fill the limit and none has ended for stallLatencies, or minStallTime.
	stallLatencies = 3
	minStallTime   = time.Second
	// During a stall, this many calls may exceed the limit, for other batches and for other workspaces.
	maxExtraCalls          = 2
	maxExtraWorkspaceCalls = 8
)

func (q *upstreamQueue) isStalled(now time.Time) bool {
	return len(q.calls)-q.overdueCount >= q.concurrencyLimit(now) &&
		len(q.calls) < q.maxConcurrency+q.getHeadroom() &&
		now.Sub(q.stall.lastActivityAt) > max(minStallTime, stallLatencies*q.health.Latency())
}

// getHeadroom returns by how many calls q may exceed maxConcurrency for the sake of other flows while calls hang. A
// max_concurrency that the user has set is never exceeded.
func (q *upstreamQueue) getHeadroom() int {
	if q.client.settings.MaxConcurrency > 0 {
		return 0
	}
	return q.maxConcurrency / 4
}

// getCallLimit returns how many calls q may have in flight now.
func (q *upstreamQueue) getCallLimit(now time.Time) int {
	switch {
	case len(q.calls) < q.maxConcurrency && q.overdueCount == 0:
		return q.maxConcurrency
	case q.isStalled(now):
		return q.maxConcurrency + q.getHeadroom()
	default:
		return q.maxConcurrency + min(q.overdueCount, q.getHeadroom())
	}
}

// mayExceedLimit reports whether f may start a call beyond the limit of a stalled upstream. The calls that fill the
// limit may hang for a reason of their own, which only a call for another flow can show. It may try
// each replica.
func (q *upstreamQueue) mayExceedLimit(f *flow) bool {
	if f.health.InFlight() >= len(q.health.Replicas()) || q.extraCallCount >= maxExtraWorkspaceCalls {
		return false
	}
	return q.extraCallCount < maxExtraCalls || !slices.ContainsFunc(q.calls, func(c *call) bool {
		return !c.isExtra && c.batch.record.Workspace == f.batch.record.Workspace
	})
}

// isSlow reports whether the calls of f take much longer than those of the other flows on its upstream.
func (f *flow) isSlow() bool { return (f.overdueCount > 0 || f.hasTimedOut) && len(f.queue.flows) > 1 }

// isWithinShare reports whether the limits of f itself allow another call.
func (q *upstreamQueue) isWithinShare(f *flow, now time.Time) bool {
	if q.isolation != nil && q.isolation.flow == f && !q.isolation.isExclusive || !f.health.HasCapacity() {
		return false
	}
	if f.overdueCount > 0 && f.health.InFlight() >= q.concurrencyLimit(now) {
		return false
	}
	return !f.isSlow() || q.overdueCount < max(q.maxConcurrency*3/4, 1)
}

// markOverdueCalls finds the calls that later calls have long overtaken. They still count against the limit for their
// own flow, but no longer for the others.
func (q *upstreamQueue) markOverdueCalls(now time.Time) {
	if len(q.flows) < 2 {
		return
	}
	for _, c := range q.calls {
		if !c.isOverdue && q.health.IsOverdue(&c.health, now) {
			c.setOverdue(true)
		}
	}
}

func (c *call) setOverdue(isOverdue bool) {
	if c.isOverdue == isOverdue {
		return
	}
	delta := 1
	if !isOverdue {
		delta = -1
	}
	q := c.queue
	c.isOverdue = isOverdue
	c.flow.overdueCount += delta
	c.health.Replica.OverdueCount += delta
	q.overdueCount += delta
	if c.permit.controller == q.controller && !c.permit.isExternal {
		q.exemptCount += delta
		q.controller.SetExemptCount(q.exemptCount)
	}
}

// checkSilentReplicas asks for a control request to each replica that is silent, and moves the rows of a hung one to
// the others. It aborts a row's call only once, because a very long row can make a small replica look hung.
func (e *Engine) checkSilentReplicas(q *upstreamQueue, now time.Time) {
	abortedCount := 0
	for _, c := range q.calls {
		r := c.rows[0]
		if c.abort == nil || e.isDraining || !c.batch.record.IsRunnable(now) {
			continue
		}
		if c.health.CheckSilence(now) {
			c.flow.model.lastRow = r
			q.watchModel(c.flow.model)
		} else if !r.wasMoved && c.health.IsHung(now) {
			r.wasMoved = true
			c.health.EjectReplica(now)
			c.abort()
			abortedCount++
		}
	}
	if abortedCount > 0 {
		e.deps.Log.Warn("a replica has stopped responding; moving its rows", "upstream", q.name, "rows", abortedCount)
	}
}
