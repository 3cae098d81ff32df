package producer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/ingest/internal/rowplan"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/fairqueue"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

const (
	tickInterval       = time.Second
	maxLoadedBytes     = 64 << 20 // of input in memory, over all cursors
	targetMessageBytes = 32 << 10 // a message of this size takes no further row
	// The rows of a prefix group share a message up to these limits, so that one executor gets them all.
	maxGroupMessageRows  = 32
	maxGroupMessageBytes = 512 << 10
	// A pass takes time for each cursor, so with many the producer pauses after it. An executor's demand covers twice
	// maxPause.
	pausePerCursor = 5 * time.Microsecond
	maxPause       = 50 * time.Millisecond
	// A turn has one more row for every batchesPerTurnRow ready batches, up to maxTurnRows. Otherwise each row of
	// thousands of batches would cost a read of its input, and a write of its results and of its record.
	batchesPerTurnRow = 64
	maxTurnRows       = 16
)

// upstreamProducer publishes the rows of one upstream in its own goroutine, so
// that a stalled upstream delays no other.
type upstreamProducer struct {
	routes     upstreamRoutes
	store      *store.Store
	membership *membership.Tracker
	planner    *rowplan.Planner
	ledger     *budget.Ledger
	log        *slog.Logger
	reconciler *reconciler
	publisher  *publisher

	changes *store.Subscription
	// startRevision is the catalog's revision when changes was opened. A batch
	// whose first record is newer has no published rows.
	startRevision       uint64
	demands             *demandTracker
	backgroundTasks     *errgroup.Group // reconciliations and plans
	reconciled          chan []*reconcileJob
	reconciliationCount int
	planned             chan planResult
	resumeScan          syncutil.Signal // a cursor stopped at maxScannedRows

	cursors   map[string]*batchCursor // by batch ID
	fairQueue *fairqueue.Queue[*batchCursor]
}

func (u *upstreamProducer) run(ctx context.Context, backgroundTasks *errgroup.Group) error {
	u.backgroundTasks = backgroundTasks
	defer func() {
		for _, cursor := range u.cursors {
			cursor.closePlan()
		}
	}()
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		var tick <-chan time.Time
		if len(u.cursors) > 0 {
			tick = ticker.C
		}
		select {
		case <-ctx.Done():
			return nil
		case <-u.changes.Ready:
		case <-u.demands.updated:
		case <-u.resumeScan:
		case jobs := <-u.reconciled:
			u.reconciliationCount--
			for _, job := range jobs {
				u.applyReconcileResult(job)
			}
		case result := <-u.planned:
			u.applyPlan(result)
		case <-tick:
			u.demands.expireDemands(u.membership.LiveExecutors())
		}
		for _, record := range u.changes.Take() {
			u.applyRecord(ctx, record)
		}
		demand, requeuedBatchIDs := u.demands.takeUpdates()
		for _, id := range requeuedBatchIDs {
			if cursor := u.cursors[id]; cursor != nil {
				cursor.needsReconcile = true
			}
		}
		if err := u.publishRows(ctx, u.selectReadyCursors(ctx, demand), demand); err != nil {
			return fmt.Errorf("publish rows for upstream %s: %w", u.routes.upstream, err)
		}
		if pause := time.Duration(len(u.cursors)) * pausePerCursor; pause >= time.Millisecond {
			_ = syncutil.Sleep(ctx, min(pause, maxPause)) // the loop handles the cancellation
		}
	}
}

// applyRecord maintains a cursor for each running batch that has rows for this upstream.
func (u *upstreamProducer) applyRecord(ctx context.Context, record *batch.Record) {
	cursor := u.cursors[record.ID]
	switch {
	case cursor != nil && record.IsStopped():
		cursor.closePlan()
		delete(u.cursors, record.ID)
		u.fairQueue.DeleteBatch(record.ID)
		if len(u.cursors) == 0 && record.Status == batch.Completed {
			u.publisher.resetPendingCount()
		}
	case cursor != nil:
		cursor.needsReconcile = cursor.needsReconcile || hasNativeStateChanged(cursor.record, record)
		cursor.record = record
	case !record.IsStopped() && !record.IsPreparing():
		u.addCursor(ctx, record)
	}
}

// addCursor does nothing if no row of record is routed to this upstream.
func (u *upstreamProducer) addCursor(ctx context.Context, record *batch.Record) {
	models := u.routes.findProxyModels(record)
	hasTransferredRows := u.routes.hasTransferredRows(record)
	if len(models) == 0 && !hasTransferredRows {
		return
	}
	cursor := newBatchCursor(record, u.routes.upstream, models, u.store.Blobs.OpenRows(ctx, record.Lines))
	cursor.needsReconcile = record.Revision <= u.startRevision || hasTransferredRows || record.Preparation != ""
	u.cursors[record.ID] = cursor
	u.startPlan(ctx, cursor)
}

// selectReadyCursors starts the reconciliations that are due, and returns the
// cursors that may publish. A cursor that awaits a reconciliation or a plan is
// about to have rows, so it excludes lower priorities.
func (u *upstreamProducer) selectReadyCursors(ctx context.Context, demand totalDemand) (ready []*batchCursor) {
	now := time.Now()
	minPriority := -batch.MaxPriority
	var due []*batchCursor
	for _, cursor := range u.cursors {
		if !cursor.record.IsRunnable(now) {
			continue
		}
		if cursor.isReconcileDue(now) {
			due = append(due, cursor)
		}
		isBlocked := cursor.applyBlocks(demand)
		switch {
		case cursor.isExhausted(), isBlocked, u.ledger.BlockReason(cursor.record, now) != "":
		case cursor.needsReconcile, cursor.isReconciling, cursor.awaitsPlan:
			minPriority = max(minPriority, cursor.record.Priority)
		default:
			ready = append(ready, cursor)
		}
	}
	u.startReconciliations(ctx, due)
	return slices.DeleteFunc(ready, func(cursor *batchCursor) bool { return cursor.record.Priority < minPriority })
}

// publishRows publishes messages from the ready cursors, in fair order, until demand is met.
func (u *upstreamProducer) publishRows(ctx context.Context, ready []*batchCursor, demand totalDemand) error {
	if len(ready) == 0 {
		return nil
	}
	err := u.publisher.beginBurst(ctx, demand.messageCount)
	if err != nil || u.publisher.isBurstFull() {
		return err
	}
	rowsPerMessage := max(demand.rowsPerMessage, min(len(ready)/batchesPerTurnRow, maxTurnRows))
	retainedBytes := maxLoadedBytes / len(ready)
	if retainedBytes < targetMessageBytes { // too little for another turn
		retainedBytes = 0
	}
	minPriority := -batch.MaxPriority
	for cursor := range u.fairQueue.Rotate(ready, (*batchCursor).isBurstDone) {
		if cursor.record.Priority < minPriority || u.publisher.isBurstFull() {
			break
		}
		u.fairQueue.RecordTurn(cursor)
		cursor.scanLimitReached = false
		err := u.fillMessage(u.publisher.resetMessage(), cursor, rowsPerMessage)
		if errors.Is(err, blob.ErrNotFound) {
			err = u.failBatch(ctx, cursor)
		}
		if err != nil {
			return err
		}
		if err := u.publisher.addMessage(); err != nil {
			return err
		}
		cursor.reader.Shrink(retainedBytes)
		if cursor.scanLimitReached { // it may have further rows, which lower priorities must not overtake
			minPriority = cursor.record.Priority
			u.resumeScan.Notify()
		}
	}
	return u.publisher.finishBurst(ctx)
}

// fillMessage appends rows of cursor to message, possibly none: up to maxRowCount, and more to complete a prefix group.
func (u *upstreamProducer) fillMessage(message *nats.Msg, cursor *batchCursor, maxRowCount int) error {
	message.Subject = cursor.getSubject()
	var lastPrefixKey uint32
	for rowCount := 0; !cursor.isExhausted(); rowCount++ {
		isFull := rowCount >= maxRowCount || len(message.Data) >= targetMessageBytes
		if lastPrefixKey != 0 && lastPrefixKey == cursor.plan.GetPrefixKey(cursor.position) {
			isFull = rowCount >= maxGroupMessageRows || len(message.Data) >= maxGroupMessageBytes
		}
		if isFull || rowCount > 0 && cursor.transferred != nil { // the header carries the retry state of one row
			break
		}
		row, found, err := cursor.readNextRow()
		if err != nil || !found {
			return err
		}
		message.Data = row.Append(message.Data)
		lastPrefixKey = row.PrefixKey
		if message.Header, err = cursor.buildHeader(row.Number); err != nil {
			return err
		}
	}
	return nil
}

func (u *upstreamProducer) failBatch(ctx context.Context, cursor *batchCursor) error {
	cursor.markExhausted()
	_, err := u.store.Batches.Update(ctx, cursor.record.ID, func(record *batch.Record) error {
		record.Fail("Its stored rows cannot be read; run barge check.", time.Now())
		return nil
	})
	return err
}
