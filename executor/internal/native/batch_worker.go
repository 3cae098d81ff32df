package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/natsutil"
)

const orphanCheckInterval = 5 * time.Second

// batchWorker recovers the state of one batch, publishes it in the batch's
// record, and deletes the batch's parts after it has ended.
type batchWorker struct {
	batch   *batchState
	storage *storage
}

// run returns nil when the batch is finished and its parts are deleted, or when ctx ends.
func (w *batchWorker) run(ctx context.Context) error {
	for !w.batch.term.readLocked(w.batch.isFinished) {
		drainErr := w.drainQueues(ctx)
		publishErr := w.storage.publishStatus(ctx, w.batch)
		if err := errors.Join(drainErr, publishErr); err != nil {
			return fmt.Errorf("update batch %s: %w", w.batch.id, err)
		}
		var orphanCheck <-chan time.Time
		if isStopping(w.batch.readRecord()) {
			orphanCheck = time.After(orphanCheckInterval)
		}
		select {
		case <-w.batch.changed:
		case <-orphanCheck:
			if err := w.checkOrphanedParts(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
	for _, part := range slices.Backward(w.batch.parts) { // part numbers must have no gaps
		if part.RetryStates.ID != "" {
			_ = w.storage.blobs.Delete(ctx, part.RetryStates) // on an error, the sweep deletes it
		}
		if err := w.storage.parts.Delete(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// isStopping reports whether record was cancelled, expired or failed, and has not ended yet.
func isStopping(record *batch.Record) bool {
	return record.FinalStatus != "" && !record.Status.HasEnded()
}

// checkOrphanedParts returns native.ErrFenced if an earlier leader added a part
// after this term's recovery. A running batch detects that when it adds its next
// part, but a stopped one would wait for the orphan indefinitely.
func (w *batchWorker) checkOrphanedParts(ctx context.Context) error {
	w.batch.addPartMu.Lock()
	defer w.batch.addPartMu.Unlock()
	storedParts, err := w.storage.parts.ListByBatch(ctx, w.batch.id)
	if err == nil && len(storedParts) != w.batch.readPartCount() {
		return native.ErrFenced
	}
	return err
}

// publishStatus writes the batch's state to Record.Native, if it has changed.
func (s *storage) publishStatus(ctx context.Context, state *batchState) error {
	state.publishMu.Lock()
	defer state.publishMu.Unlock()
	var published, current *batch.Native
	state.term.mu.Lock()
	if !state.record.Status.HasEnded() {
		published = state.record.Native
		current = native.Summarize(published.Models, state.parts, state.record.ResultSequence)
		current.Waiting = scopeToWorkspace(state.selectWait(), state.workspace)
		current.Drained = state.isDrained
	}
	state.term.mu.Unlock()
	publishedJSON, _ := natsutil.Encode(published) // Update reports an encoding error
	currentJSON, _ := natsutil.Encode(current)
	if bytes.Equal(publishedJSON, currentJSON) {
		return nil
	}
	_, err := s.batches.Update(ctx, state.id, func(record *batch.Record) error {
		if !record.Status.HasEnded() {
			record.Native = current
		}
		return nil
	})
	return err
}

// drainQueues runs once for a stopped batch, after its last part has closed. It
// stores a result for each queued row with an attempt, to record the attempts and their cost.
func (w *batchWorker) drainQueues(ctx context.Context) error {
	state := w.batch
	var retryStates []retrypolicy.State
	state.term.mu.Lock()
	record := state.record
	isDue := isStopping(record) && !state.isDrained && !state.isBusy()
	if isDue {
		for _, queue := range state.queues {
			queue.releaseSuspects()
			for _, row := range slices.Concat(queue.rows, queue.oversizedRows) {
				if retryState, found := state.retryStates[row]; found {
					retryStates = append(retryStates, retrypolicy.State(retryState))
				}
			}
		}
	}
	state.term.mu.Unlock()
	if !isDue {
		return nil
	}
	err := w.storeStoppedRows(ctx, record, retryStates)
	err = w.storage.ignoreErrorIfEnded(ctx, state.id, err)
	state.update(func() { state.isDrained = err == nil })
	return err
}

func (w *batchWorker) storeStoppedRows(
	ctx context.Context,
	record *batch.Record,
	retryStates []retrypolicy.State,
) error {
	slices.SortFunc(retryStates, func(a, b retrypolicy.State) int { return a.Row - b.Row })
	reader := w.storage.blobs.OpenRows(ctx, record.Lines)
	results := w.storage.newResultSink(w.batch)
	defer results.close()
	for _, retryState := range retryStates {
		outcome, hasResult := retryState.ResolveStopped(retrypolicy.Native, record.FinalStatus, nil)
		if !hasResult {
			continue
		}
		text, _, err := reader.Read(retryState.Row)
		if err != nil {
			return err
		}
		line := parseLine(record, text)
		if err := results.addResult(ctx, &native.Part{Model: retryState.Model}, &line, &outcome, retryState); err != nil {
			return err
		}
	}
	return results.flush(ctx)
}
