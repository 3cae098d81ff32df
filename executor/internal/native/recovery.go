package native

import (
	"context"
	"fmt"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/rows"
)

// recoverQueues rebuilds the batch's queues from its results and parts. No other
// goroutine accesses parts, storedRows or retryStates until it returns.
func (w *batchWorker) recoverQueues(ctx context.Context) error {
	state := w.batch
	record := state.readRecord()
	var rowsByModel map[string][]int
	if !record.Status.HasEnded() {
		var err error
		rowsByModel, err = w.findWaitingRows(ctx, record)
		if err := w.storage.ignoreErrorIfEnded(ctx, state.id, err); err != nil {
			return fmt.Errorf("recover batch %s: %w", state.id, err)
		}
	}
	state.update(func() {
		for model, waitingRows := range rowsByModel {
			state.getQueue(model).rows = waitingRows
		}
		state.isRecovered = true
	})
	return nil
}

// findWaitingRows returns the native rows with no result and in no open or Live
// part, by model. It also loads storedRows and retryStates.
func (w *batchWorker) findWaitingRows(ctx context.Context, record *batch.Record) (map[string][]int, error) {
	state := w.batch
	addStoredRow := func(row int) { state.storedRows.Set(uint(row)) }
	if _, err := w.storage.bus.ScanStoredRows(ctx, state.id, 0, addStoredRow); err != nil {
		return nil, err
	}
	excludedRows := state.storedRows.Clone()
	for _, part := range state.parts {
		if err := part.ReadRetryStates(ctx, w.storage.blobs, state.retryStates); err != nil {
			return nil, err
		}
		for _, row := range part.Rows {
			excludedRows.Set(uint(row))
		}
	}
	isNative := map[string]bool{}
	for _, model := range record.Native.Models {
		isNative[model] = true
	}
	rowsByModel := map[string][]int{}
	reader := w.storage.blobs.OpenRows(ctx, record.Lines)
	for row := 1; row <= record.Total; row++ {
		if excludedRows.Test(uint(row)) {
			continue
		}
		if retryState, found := state.retryStates[row]; found {
			rowsByModel[retryState.Model] = append(rowsByModel[retryState.Model], row)
			continue
		}
		model := record.Models[0].Name
		if len(record.Models) > 1 {
			text, _, err := reader.Read(row)
			if err != nil {
				return nil, err
			}
			model = rows.ParseModel(text, model)
		}
		if isNative[model] {
			rowsByModel[model] = append(rowsByModel[model], row)
		}
	}
	return rowsByModel, nil
}
