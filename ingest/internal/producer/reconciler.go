package producer

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/store"
)

// storedRows is an incremental scan of RESULTS. Only the running reconciliation accesses it.
type storedRows struct {
	rows         bitset.BitSet
	lastSequence uint64
}

// reconcileJob is the reconciliation of one batch.
type reconcileJob struct {
	batchID            string
	stored             *storedRows
	hasTransferredRows bool
	isPeriodic         bool // nothing indicates that a row is missing

	// These are its result.
	existingRows *bitset.BitSet // queued or stored; nil if there is nothing to publish
	transferred  *transferredRows
	isDrained    bool
	transferErr  error
}

// reconciler finds the rows of batches that must not be published again.
type reconciler struct {
	bus    *bus.Bus
	store  *store.Store
	routes upstreamRoutes
}

// reconcile reads ROWS, then RESULTS, then the records. A row leaves ROWS
// only after its result is stored, and results leave RESULTS only after the batch
// has ended, so in this order no row can be missed by all three reads.
func (r *reconciler) reconcile(ctx context.Context, jobs []*reconcileJob) error {
	isQueued, err := r.bus.FindQueuedBatches(ctx, r.routes.upstream, getBatchFilter(jobs))
	if err != nil {
		return err
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *reconcileJob) bool {
		return job.isPeriodic && isQueued[job.batchID]
	})
	if len(jobs) == 0 {
		return nil
	}
	for _, job := range jobs {
		job.isDrained = !isQueued[job.batchID]
		if job.hasTransferredRows {
			job.transferred, job.transferErr = r.readTransferredRows(ctx, job.batchID)
		}
	}
	for group := range groupForScans(jobs) {
		if err := r.scanExistingRows(ctx, group); err != nil {
			return err
		}
	}
	err = r.store.Catalog.Sync(ctx)
	for _, job := range jobs {
		if record := r.store.Catalog.Active(job.batchID); record == nil || record.IsStopped() {
			job.existingRows = nil // the deletion of its data may also have caused transferErr
		} else {
			err = errors.Join(err, job.transferErr)
		}
	}
	return err
}

func getBatchFilter(jobs []*reconcileJob) string {
	if len(jobs) == 1 {
		return jobs[0].batchID
	}
	return "*"
}

// scanExistingRows sets existingRows of each job, with one scan of each stream.
func (r *reconciler) scanExistingRows(ctx context.Context, jobs []*reconcileJob) error {
	jobsByID := map[string]*reconcileJob{}
	after := uint64(math.MaxUint64)
	for _, job := range jobs {
		jobsByID[job.batchID] = job
		job.existingRows = &bitset.BitSet{}
		after = min(after, job.stored.lastSequence)
	}
	err := r.bus.ScanQueuedRows(ctx, getBatchFilter(jobs), func(batchID string, row int) {
		if job := jobsByID[batchID]; job != nil {
			job.existingRows.Set(uint(row))
		}
	})
	if err != nil {
		return err
	}
	lastSequence, err := r.bus.ScanStoredRowsByBatch(ctx, getBatchFilter(jobs), after, func(batchID string, row int) {
		if job := jobsByID[batchID]; job != nil {
			job.stored.rows.Set(uint(row))
		}
	})
	if err != nil {
		return err
	}
	for _, job := range jobs {
		job.stored.lastSequence = lastSequence
		job.existingRows.InPlaceUnion(&job.stored.rows)
	}
	return nil
}
