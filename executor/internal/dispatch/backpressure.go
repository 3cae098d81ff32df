package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/rows"
)

const (
	// bufferShareFactor is how many times the free part of the buffer one flow may hold. Some of the buffer therefore
	// stays free, however many flows are failing.
	bufferShareFactor = 4
	// minBlockTime is how far away a flow's next call must be for it to count as blocked.
	minBlockTime = 50 * time.Millisecond
	// maxStalledFlows bounds the flows whose rows are pulled in search of one that can run.
	maxStalledFlows = 64
)

// updateBlockedFlows finds the flows of q that need no further rows for a reason of their own. The producer publishes
// none for them, and their queued rows do not count against the prefetch, so the rows of other flows still arrive.
func (q *upstreamQueue) updateBlockedFlows(now time.Time) {
	q.hasBlockedFlow = false
	for _, f := range q.flows {
		isBlocked := f.exceedsBufferShare() || f.queuedRows > 0 && q.isHeldBack(f, now) || q.hasSurplusRows(f, now) ||
			f.hasCacheBacklog(now)
		q.hasBlockedFlow = q.hasBlockedFlow || isBlocked
		if isBlocked == f.isBlocked {
			continue
		}
		sign := 1
		if isBlocked {
			sign = -1
		}
		f.isBlocked = isBlocked
		f.blockChangedAt = now
		f.source.waitingRows += sign * f.queuedRows
		f.source.waitingBytes += sign * f.queuedBytes
		f.source.hasBlockChanged = true
	}
}

func (f *flow) exceedsBufferShare() bool {
	source := f.source
	return f.rowCount > 0 && (f.rowCount >= bufferShareFactor*source.remainingRowCapacity() ||
		f.inlineBytes >= bufferShareFactor*source.getFreeBytes())
}

// isHeldBack reports whether f could start no call soon even if q had a free slot, or is part of a stall.
func (q *upstreamQueue) isHeldBack(f *flow, now time.Time) bool {
	return !q.isWithinShare(f, now) || f.nextCallAt().Sub(now) > minBlockTime || f.batch.isBudgetExhausted() ||
		f.model.isWatched && f.model.health.IsSuspended(now) || q.isStalled(now) && len(q.flows) < maxStalledFlows
}

// publishBlockedRows tells the producer which rows q must not get, and updates q.hasOtherWork.
func (e *Engine) publishBlockedRows(q *upstreamQueue, now time.Time) {
	q.hasBlockChanged = false
	var blocked []bus.RowSelector
	for b := range q.deferredRows {
		blocked = append(blocked, bus.RowSelector{Batch: b.id})
	}
	for _, queue := range e.queues {
		for _, f := range queue.flows {
			if f.isBlocked && f.source == q {
				blocked = append(blocked, f.selectRows(now))
			}
		}
	}
	slices.SortFunc(blocked, func(a, b bus.RowSelector) int {
		return cmp.Or(cmp.Compare(a.Batch, b.Batch), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Endpoint, b.Endpoint))
	})
	blocked = slices.Compact(blocked)
	q.hasOtherWork = len(blocked) == 0 || e.hasUnblockedRows(q, bus.NewRowSet(blocked), now)
	if !slices.Equal(blocked, q.lastDemand.Blocked) {
		q.lastDemand.Blocked = blocked
		e.deps.Rows.PublishDemand(q.lastDemand)
	}
}

func (f *flow) selectRows(now time.Time) bus.RowSelector {
	isSuspended := f.queuedRows > 0 && f.model.health.IsSuspended(now)
	switch {
	case isSuspended && f.dependsOnModel:
		return bus.RowSelector{Model: f.rowModel, Endpoint: f.modelKey.Endpoint}
	case isSuspended, f.isSlow(), f.nextCallAt().After(now):
		return bus.RowSelector{Batch: f.batch.id, Model: f.rowModel}
	default: // the wait is short, and a server that swaps models is faster if the batch keeps its order
		return bus.RowSelector{Batch: f.batch.id}
	}
}

// hasUnblockedRows reports whether a runnable batch may have rows for q that are not in blocked.
func (e *Engine) hasUnblockedRows(q *upstreamQueue, blocked bus.RowSet, now time.Time) bool {
	return slices.ContainsFunc(e.deps.Catalog.AllActive(), func(record *batch.Record) bool {
		endpoint := cmp.Or(record.Endpoint, rows.DefaultEndpoint)
		return record.IsRunnable(now) && slices.ContainsFunc(record.Models, func(model rows.ModelUse) bool {
			upstreamName, _ := e.cfg.QueueFor(model.Name)
			return upstreamName == q.name && !blocked.Contains(record.ID, model.Name, endpoint)
		})
	})
}
