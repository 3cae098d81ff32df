package dispatch

import (
	"time"

	"github.com/barge/barge/executor/internal/concurrency"
	"github.com/barge/barge/shared/buffer"
)

// A row that exceeds tokens_per_minute blocks its upstream for a minute, so it yields to other rows first. It checks
// every yieldInterval whether calls are still starting, for at most maxYieldTime.
const (
	yieldInterval = 250 * time.Millisecond
	maxYieldTime  = 10 * time.Minute
)

// admitCalls begins every call that the limits allow and appends it to admitted. The caller passes them to
// launchCalls after it has released e.mu.
func (e *Engine) admitCalls(now time.Time, admitted []*call) []*call {
	for _, q := range e.queues {
		e.loadDeferredRows(q, now)
	}
	if e.isDraining {
		return admitted
	}
	e.applyActivityChanges(now)
	e.applySuspensionChanges(now)
	for _, q := range e.queues {
		e.failUnservableRows(q, now)
		e.startControlRequests(q, now)
		e.reviewCacheWaits(q, now)
		if q.isolation != nil {
			admitted = e.admitIsolatedCalls(q, now, admitted)
		}
		admitted = e.admitQueuedCalls(q, now, admitted)
		if q.isolation == nil && q.isolatedRows > 0 {
			q.beginIsolation(now)
			if q.isolation != nil {
				admitted = e.admitIsolatedCalls(q, now, admitted)
			}
		}
		e.startPolls(q, now)
		if q.hasBlockedFlow || len(q.watchedModels) > 0 || q.overdueCount > 0 {
			q.updateBlockedFlows(now)
		}
	}
	for _, q := range e.queues {
		if q.hasBlockChanged {
			e.publishBlockedRows(q, now)
		}
		if q.isPullIdle && e.prefetchCount(q, now) > 0 {
			q.isPullIdle = false
			q.prefetchSignal.Notify()
		}
	}
	return admitted
}

// admitQueuedCalls serves the flows of q in turn, one call each.
func (e *Engine) admitQueuedCalls(q *upstreamQueue, now time.Time, admitted []*call) []*call {
	q.pinnedRows = 0
	isWindowFull := false // the controller has refused a call to a replica with no load signal
	isExtra := false      // and the upstream is stalled
	for index := 0; index < len(q.flows) && q.queuedRows > 0; {
		f := q.flows[index]
		// A call is not started while responses of its workspace wait for memory.
		if f.queuedRows == 0 || f.batch.isBudgetBlocked() || q.buffers.HasWaiter(buffer.Responses, f.batch.record.Workspace) {
			index++
			continue
		}
		if !q.isWithinShare(f, now) || !e.isDue(f.nextCallAt(), now) || isExtra && !q.mayExceedLimit(f) {
			index++
			continue
		}
		if !e.isReadyToCall(f, now) {
			index++
			continue
		}
		if !e.isBelowLimits(q, now) {
			break
		}
		assigned := e.assignRow(f, isWindowFull && !isExtra, now)
		if assigned.load == nil {
			index++
			continue
		}
		var granted permit
		isAdmitted := true
		if !isExtra {
			granted, isAdmitted = e.acquirePermit(q, assigned.load, now)
		}
		if !isAdmitted {
			isExtra = q.isStalled(now)
			if !isExtra && (isWindowFull || granted.isExternal || !q.hasValidSignal(now)) {
				break
			}
			isWindowFull = true
			continue
		}
		if !e.reserveBudget(f.peek(assigned.untriedIndex)) {
			granted.release(now, concurrency.Aborted)
			continue
		}
		q.moveBehindPeers(index)
		if r := f.dequeue(assigned.untriedIndex); e.releaseIfNotRunnable(r, now) || e.yieldIfAboveTokenLimit(r, now) {
			r.releaseBudget()
			granted.release(now, concurrency.Aborted)
		} else {
			c := e.beginCall(r, assigned.load, granted, now)
			c.setExtra(isExtra)
			admitted = append(admitted, c)
		}
	}
	return admitted
}

// nextCallAt returns the earliest time of the next call for f.
func (f *flow) nextCallAt() time.Time {
	if quotaAt := f.model.quota.NextCallAt(); quotaAt.After(f.health.NextCallAt()) {
		return quotaAt
	}
	return f.health.NextCallAt()
}

// isDue reports whether deadline has come. If not, it schedules a dispatch for then.
func (e *Engine) isDue(deadline, now time.Time) bool {
	if now.Before(deadline) {
		e.scheduleDispatch(deadline)
		return false
	}
	return true
}

// isBelowLimits checks the limits that apply to every call to q, including control requests.
func (e *Engine) isBelowLimits(q *upstreamQueue, now time.Time) bool {
	isStoreBehind := len(q.calls)+q.unstoredRows/int(q.meanRowsPerCall) >= 2*q.maxConcurrency
	if len(q.calls)+q.controlsInFlight >= q.getCallLimit(now) || isStoreBehind || e.storageFailure != nil {
		return false
	}
	return q.isActive() && e.isDue(q.rateLimiter.NextCallAt(), now) && e.deps.HasDiskSpace(e.countPendingRows())
}

// countPendingRows estimates the rows that are in flight or unstored.
func (e *Engine) countPendingRows() (rowCount int) {
	for _, q := range e.queues {
		rowCount += len(q.calls)*int(q.meanRowsPerCall) + q.unstoredRows
	}
	return rowCount
}

// permit is one call's slot in a concurrency controller. A call that the controller does not limit has the zero
// permit.
type permit struct {
	controller *concurrency.Controller
	slot       concurrency.Call
	isExternal bool // the replica's load signal limits the call, and the controller's window does not
}

func (p permit) release(now time.Time, outcome concurrency.Outcome) {
	if p.controller != nil {
		p.controller.Done(p.slot, now, outcome)
	}
}

// acquirePermit asks the concurrency controller of q. If it refuses until a known time, a dispatch is scheduled.
func (e *Engine) acquirePermit(q *upstreamQueue, load *replicaLoad, now time.Time) (granted permit, isAdmitted bool) {
	isExternal := load.HasValidSignal(now)
	admit := (*concurrency.Controller).Admit
	if isExternal {
		admit = (*concurrency.Controller).AdmitExternal
	}
	slot, isAdmitted, retryAt := admit(q.controller, now)
	if !isAdmitted {
		e.scheduleDispatch(retryAt)
	}
	return permit{controller: q.controller, slot: slot, isExternal: isExternal}, isAdmitted
}

// yieldIfAboveTokenLimit delays a row that exceeds tokens_per_minute the first time, and afterwards for as long as its
// upstream has started a call since the last check. It reports whether it did.
func (e *Engine) yieldIfAboveTokenLimit(r *row, now time.Time) bool {
	q := r.candidate.flow.queue
	if q.client.settings.TokensPerMinute == 0 || !q.rateLimiter.ExceedsLimit(r.estimateTokens()) {
		return false
	}
	hasCallStarted := q.lastCallNumber != r.callNumberAtYield
	r.callNumberAtYield = q.lastCallNumber
	if r.yieldDeadline.IsZero() {
		r.yieldDeadline = now.Add(maxYieldTime)
	} else if !hasCallStarted || !now.Before(r.yieldDeadline) {
		return false
	}
	e.startBackoff(r, r.candidate, now.Add(yieldInterval), now)
	return true
}
