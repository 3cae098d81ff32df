package producer

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"
)

// An exhausted cursor is reconciled periodically, to find rows that ROWS has lost.
const (
	reconcileInterval     = 3 * time.Second
	idleReconcileInterval = 5 * time.Minute // once every row was found to have a result
	// maxReconciliations is the number that may run at once. More due batches than that share one.
	maxReconciliations = 16
)

// reconcileState is the part of a batchCursor that schedules its reconciliations.
type reconcileState struct {
	needsReconcile bool // rows before the position may be missing
	isReconciling  bool
	reconcileAt    time.Time // applies to an exhausted cursor
	isDrained      bool      // the last reconciliation found none of its rows in ROWS
	stored         storedRows
}

func (c *batchCursor) getReconcileInterval() time.Duration {
	if c.isDrained && c.publishedCount == 0 {
		return idleReconcileInterval
	}
	return reconcileInterval
}

func (c *batchCursor) isReconcileDue(now time.Time) bool {
	return !c.isReconciling && (c.needsReconcile || c.isExhausted() && now.After(c.reconcileAt))
}

// startReconciliations reconciles cursors in the background, because that may read a million message headers. A few
// run separately, so that a large batch delays no other. A cursor that is not started remains due.
func (u *upstreamProducer) startReconciliations(ctx context.Context, cursors []*batchCursor) {
	for group := range groupForScans(cursors) {
		if u.reconciliationCount == maxReconciliations {
			return
		}
		u.reconciliationCount++
		jobs := make([]*reconcileJob, len(group))
		for i, cursor := range group {
			jobs[i] = cursor.beginReconcile()
		}
		u.backgroundTasks.Go(func() error {
			if err := u.reconciler.reconcile(ctx, jobs); err != nil {
				return fmt.Errorf("reconcile %d batches: %w", len(jobs), err)
			}
			select {
			case u.reconciled <- jobs:
			case <-ctx.Done():
			}
			return nil
		})
	}
}

// groupForScans yields each of batches alone, or all together if there are more than maxReconciliations.
func groupForScans[T any](batches []T) iter.Seq[[]T] {
	if len(batches) > maxReconciliations {
		return slices.Chunk(batches, len(batches))
	}
	return slices.Chunk(batches, 1)
}

func (c *batchCursor) beginReconcile() *reconcileJob {
	job := &reconcileJob{
		batchID:            c.record.ID,
		stored:             &c.stored,
		hasTransferredRows: c.record.Native != nil && len(c.record.Native.ProxyRowCounts) > 0,
		isPeriodic:         !c.needsReconcile,
	}
	c.isReconciling = true
	c.needsReconcile = false
	return job
}

func (u *upstreamProducer) applyReconcileResult(result *reconcileJob) {
	cursor := u.cursors[result.batchID]
	if cursor == nil { // the batch has stopped
		return
	}
	cursor.isReconciling = false
	cursor.isDrained = result.isDrained
	if result.existingRows == nil {
		cursor.markExhausted()
		return
	}
	cursor.existingRows = *result.existingRows
	cursor.transferred = result.transferred
	cursor.rewindToSkippedRows()
	cursor.position = 1
	cursor.publishedCount = 0
}
