package aggregate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/syncutil"
)

// purgeDelay coalesces the purges of many short batches.
const purgeDelay = time.Second

// runPurgeLoop removes the groups of ended batches from RESULTS. Purging the stream up to a
// sequence is one cheap request, so a batch is purged by subject only if an older running
// batch has blocked that in two passes.
func (a *aggregator) runPurgeLoop() error {
	var deferred map[string]bool
	for {
		select {
		case <-a.purgeRequested:
		case <-a.ctx.Done():
			return nil
		}
		if err := syncutil.Sleep(a.ctx, purgeDelay); err != nil {
			return err
		}
		plan := a.planPurge(deferred)
		deferred = plan.deferred
		if plan.firstRetained > 1 { // NATS 2.11 purges the whole stream for the sequence 1
			if err := a.bus.ResultStream.Purge(a.ctx, jetstream.WithPurgeSequence(plan.firstRetained)); err != nil {
				return fmt.Errorf("purge results before sequence %d: %w", plan.firstRetained, err)
			}
		}
		for _, id := range plan.bySubjectIDs {
			if err := a.bus.ResultStream.Purge(a.ctx, jetstream.WithPurgeSubject(bus.ResultSubject(id))); err != nil {
				return fmt.Errorf("purge the results of %s: %w", id, err)
			}
		}
		// The erasure that the delete requested may have run before this purge.
		if slices.ContainsFunc(plan.purgedIDs, a.catalog.HasDeletedResults) {
			a.bus.RequestErasure()
		}
	}
}

// purgePlan is one pass of runPurgeLoop.
type purgePlan struct {
	firstRetained uint64          // the first sequence that a running batch may need
	purgedIDs     []string        // the batches whose groups this pass removes
	bySubjectIDs  []string        // those of purgedIDs that have groups from firstRetained on
	deferred      map[string]bool // the batches with such groups that wait for the next pass
}

// planPurge removes the batches that it plans to purge from a.pendingPurge.
func (a *aggregator) planPurge(wasDeferred map[string]bool) purgePlan {
	a.mu.Lock()
	defer a.mu.Unlock()
	plan := purgePlan{firstRetained: a.lastSequence + 1, deferred: map[string]bool{}}
	for _, t := range a.trackers {
		if firstSequence := t.results.firstSequence.Load(); firstSequence > 0 {
			plan.firstRetained = min(plan.firstRetained, firstSequence)
		}
	}
	for batchID, lastSequence := range a.pendingPurge {
		isBlocked := lastSequence >= plan.firstRetained
		if isBlocked && !wasDeferred[batchID] {
			plan.deferred[batchID] = true
			a.purgeRequested.Notify()
			continue
		}
		if isBlocked {
			plan.bySubjectIDs = append(plan.bySubjectIDs, batchID)
		}
		plan.purgedIDs = append(plan.purgedIDs, batchID)
		delete(a.pendingPurge, batchID)
	}
	return plan
}

// runIndexErasure erases the results of ended batches from the index's files
// whenever something was deleted.
func (a *aggregator) runIndexErasure() error {
	return a.bus.RunErasureLoop(a.ctx, "result index", func(ctx context.Context) error {
		return a.index.EraseCleared(ctx, a.bus.CheckErasureSpace)
	})
}
