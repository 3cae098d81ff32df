package aggregate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/telemetry"
)

// minRowsForFinalizing is the row count from which the status "finalizing" is stored. The files
// of a smaller batch take less time than that write.
const minRowsForFinalizing = 1000

// errLateResults means that a result group arrived while the files were being written.
var errLateResults = errors.New("results arrived after the files were started")

// endInSpan calls endBatch in a span of the batch's trace.
func (t *tracker) endInSpan(ctx context.Context, record *batch.Record) error {
	batchAttribute := trace.WithAttributes(telemetry.KeyBatch.String(t.batchID))
	_, span := t.telemetry.StartSpan(telemetry.RestoreContext(ctx, t.trace), "end batch", batchAttribute)
	defer span.End()
	err := t.endBatch(ctx, record)
	if err != nil {
		telemetry.SetSpanError(span, "not_stored")
	}
	return err
}

// endBatch waits for the results that can still arrive, and finalizes the batch.
func (t *tracker) endBatch(ctx context.Context, record *batch.Record) error {
	summary, err := t.waitForParts(ctx, record)
	if err != nil {
		return err
	}
	if !t.results.isComplete() {
		if err := t.waitForExecutors(ctx, record); err != nil {
			return err
		}
		if err := t.catchUp(ctx); err != nil {
			return err
		}
	}
	for {
		err := t.finalize(ctx, record, summary)
		if err == nil {
			return nil
		}
		if t.results.all.IsDrained() {
			return fmt.Errorf("%w: write the files of %s: %w", errIndexStale, t.batchID, err)
		}
		// The results that arrived meanwhile belong in the files of the next attempt.
		if unsealErr := t.results.unseal(); unsealErr != nil || !errors.Is(err, errLateResults) {
			return errors.Join(err, unsealErr)
		}
	}
}

// finalize seals t.results, writes the files under new ids, and refers to them in the final
// compare-and-set. A crash or a concurrent leader therefore leaves only orphaned files.
func (t *tracker) finalize(ctx context.Context, record *batch.Record, summary *batch.Native) error {
	ctx, releaseMemory := t.buffers.NewContext(ctx, buffer.Input, record.Workspace)
	defer releaseMemory()
	totals := t.results.seal()
	if t.results.rowCount >= minRowsForFinalizing {
		_, err := t.store.Batches.Update(ctx, t.batchID, func(r *batch.Record) error {
			r.Finalize(totals.buildTotals(), time.Now())
			return nil
		})
		if err != nil {
			return err
		}
	}
	use := chooseDiskUse(record, totals.Totals)
	missingCount := t.results.rowCount - totals.DoneCount()
	if missingCount > 0 {
		totals.NotRun += missingCount
		totals.addError(result.StopError(record.FinalStatus), missingCount)
	}
	checkLateResults := func() error {
		if missingCount > 0 && t.results.hasLateGroups() {
			return errLateResults
		}
		return nil
	}
	outputID, errorID, err := writeFiles(ctx, t.store, record, t.results.all, use, checkLateResults)
	if err != nil {
		return err
	}
	_, err = t.store.Batches.Update(ctx, t.batchID, func(r *batch.Record) error {
		if !r.Status.HasEnded() {
			r.Native = summary
		}
		r.End(totals.buildTotals(), outputID, errorID, time.Now())
		return nil
	})
	return err
}

// reportEnd adds the ended batch to the metrics and to the log.
func (t *tracker) reportEnd(ctx context.Context, totals *accumulator) {
	entry := t.store.Catalog.Batch(t.batchID)
	if entry == nil { // another leader has ended it, and it was deleted since
		return
	}
	status := entry.Status
	notRunCount := t.results.rowCount - totals.DoneCount() + totals.NotRun
	t.counters.addEndedBatch(status, notRunCount, totals.Skipped)
	t.log.InfoContext(telemetry.RestoreContext(ctx, t.trace), "batch ended",
		"batch", t.batchID, "status", status,
		"succeeded", totals.Succeeded, "dead_letters", totals.DeadLetters,
		"not_run", notRunCount, "skipped", totals.Skipped,
		"truncated", totals.Incomplete.Truncated, "empty", totals.Incomplete.Empty,
		"refused", totals.Incomplete.Refused, "filtered", totals.Incomplete.Filtered)
}
