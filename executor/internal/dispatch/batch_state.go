package dispatch

import (
	"context"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/warmup"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/syncutil"
	"github.com/barge/barge/shared/telemetry"
)

// batchState is this executor's state for one batch.
type batchState struct {
	id       string
	record   *batch.Record
	rows     map[int]*row // the buffered rows, by number
	activity membership.BatchActivity
	spans    *telemetry.Generations
	flows    map[flowKey]*flow
	warmup   warmup.Tracker

	rowMemory       *buffer.Reservation // of bufferedBytes
	bufferedBytes   int                 // of its lines, and of the failures that they retain
	largeRowBytes   int
	hasDeferredRows bool // as of the last loadDeferredRows

	// callCtx is cancelled by a forced cancel, or cancel_grace after the batch has stopped.
	callCtx    context.Context
	abortCalls context.CancelFunc
	// validationCtx stops costly schema checks. It is cancelled once the batch has stopped or a shutdown has begun.
	validationCtx  context.Context
	stopValidation context.CancelFunc

	storedRows      bitset.BitSet // the rows known to have a result
	scannedSequence uint64        // the sequence of RESULTS up to which storedRows is complete
	// carriedRows has what is known of requeued rows by number, in case they return to this executor.
	carriedRows  map[int]*carriedRow
	budget       *workspaceBudget // nil until a row reserves from it
	charges      result.Charges
	chargeSource string // of their keys

	resultStore     *retryingStore
	inFlightDrained syncutil.Broadcast // activity.InFlight has reached zero
	pending         pendingWrite
	isWriting       bool // writeResults is running
	writeStartedAt  time.Time
	writeError      error // of the latest write
}

// carriedRow is the part of a requeued row that must not be lost.
type carriedRow struct {
	retry       retrypolicy.State
	history     health.RowHistory // on its own model
	lastAttempt attemptRecord
}

// getBatchState creates the state if necessary. It returns nil for a batch that has ended or does not exist. It reads
// the catalog under e.mu, so that the control loop cannot miss a later change to the record.
func (e *Engine) getBatchState(batchID string, now time.Time) *batchState {
	record := e.deps.Catalog.Active(batchID)
	if record == nil {
		return nil
	}
	b := e.batches[batchID]
	if b == nil {
		b = &batchState{
			id:          batchID,
			record:      record,
			rows:        map[int]*row{},
			flows:       map[flowKey]*flow{},
			carriedRows: map[int]*carriedRow{},
			spans:       e.deps.Telemetry.NewGenerations(record),
		}
		b.callCtx, b.abortCalls = context.WithCancel(e.callCtx)
		b.validationCtx, b.stopValidation = context.WithCancel(e.pullCtx)
		b.rowMemory = e.deps.Buffers.NewReservation(buffer.Rows, record.Workspace)
		b.resultStore = e.newRetryingStore(b)
		e.batches[batchID] = b
	}
	e.applyRecord(record, now)
	return b
}

// applyRecord applies a new revision of a batch's record.
func (e *Engine) applyRecord(record *batch.Record, now time.Time) {
	b := e.batches[record.ID]
	if b == nil || record.Revision <= b.record.Revision {
		return
	}
	hasJustStopped := record.IsStopped() && !b.record.IsStopped()
	b.record = record
	if record.IsStopped() || record.Status.HasEnded() {
		b.stopValidation()
	}
	if record.Status.HasEnded() || record.Forced {
		b.abortCalls()
	} else if hasJustStopped && b.activity.InFlight > 0 && e.cfg.Execution.CancelGrace != config.UntilTimeout {
		time.AfterFunc(e.cfg.Execution.CancelGrace, b.abortCalls)
	}
	if !record.IsRunnable(now) && b.activity.Waiting > 0 {
		e.rerouteWaitingRows(now)
	}
	e.checkBatchDrained(b)
}

// checkBatchDrained requests a heartbeat if b has stopped and has no row in flight or unstored. It deletes the state
// of an ended batch with no buffered rows.
func (e *Engine) checkBatchDrained(b *batchState) {
	if b.record.FinalStatus != "" && b.activity.InFlight+b.activity.Unstored == 0 {
		e.heartbeatDue.Notify()
	}
	if b.record.Status.HasEnded() && len(b.rows) == 0 {
		for _, f := range b.flows {
			f.model.flowCount--
		}
		clear(b.flows)
		delete(e.batches, b.id)
	}
}
