package handler

import (
	"context"
	"encoding/json/v2"
	"net/http"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/schema"
	"github.com/barge/barge/shared/tabular"
)

const (
	inputBatchParam = "input_batch_id"
	// maxPendingOptionsBytes keeps the record of a waiting batch within one NATS message.
	maxPendingOptionsBytes = 512 << 10
)

// useInputBatch gives d the results of the batch parentID as its rows, or makes it wait until that batch has ended.
func (h *batchHandler) useInputBatch(
	ctx context.Context, caller api.Caller, d *draft, parentID string, input rows.Input,
) error {
	parent, err := h.openInputBatch(ctx, caller, parentID)
	if err != nil {
		return err
	}
	columns, err := parent.ListColumns(ctx)
	if err != nil {
		return err
	}
	summary, err := rows.CheckColumns(input.Options, tabular.ListNames(columns), input.Limits)
	if err != nil {
		return err
	}
	d.record.InputBatchID = parentID
	switch {
	case parent.Record.Status.HasEnded():
		return d.readResults(ctx, parent, input)
	case d.record.Schedule != nil:
		return api.BadParam(inputBatchParam, "A template needs its rows now, but %s has not ended.", parentID)
	}
	d.record.PendingInput, err = newPendingInput(input.Options, d.pilotRowCount)
	if err != nil {
		return err
	}
	return d.setInput(batch.BlobRef{}, summary, input.Options.Endpoint)
}

// openInputBatch rejects a batch that has no usable results, and never will.
func (h *batchHandler) openInputBatch(ctx context.Context, caller api.Caller, id string) (*export.Batch, error) {
	parent, err := h.results.Open(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	var state string
	switch record := parent.Record; {
	case record.Schedule != nil:
		state = "is a template, which has no results; name one of its runs"
	case record.Status == batch.Cancelled:
		state = "was cancelled"
	case record.Status == batch.Failed:
		state = "failed"
	case record.Status == batch.Expired && record.Succeeded == 0:
		state = "expired with no successful row"
	default:
		return parent, nil
	}
	rejection := api.Errorf(http.StatusConflict, "invalid_state", "The input batch %s %s.", id, state)
	rejection.Param = inputBatchParam
	return nil, rejection
}

func newPendingInput(options rows.Options, pilotRowCount int) (_ *batch.PendingInput, err error) {
	pending := &batch.PendingInput{Pilot: pilotRowCount}
	pending.Options, err = json.Marshal(options)
	if err != nil {
		return nil, err
	}
	if len(pending.Options) > maxPendingOptionsBytes {
		return nil, api.BadParam(inputBatchParam, "While the input batch runs, template, system, params and schema "+
			"may total %d bytes; got %d.", maxPendingOptionsBytes, len(pending.Options))
	}
	if compiled, err := schema.Compile(options.Schema); err == nil { // otherwise there is no schema
		pending.SchemaFields = tabular.ListNames(compiled.ListColumns())
	}
	return pending, nil
}

// readResults makes d's rows from the results of parent, an ended batch, merged with those of its retries.
func (d *draft) readResults(ctx context.Context, parent *export.Batch, input rows.Input) error {
	columns, err := parent.ListColumns(ctx)
	if err != nil {
		return err
	}
	readErr := parent.ReadAsInput(ctx, input, d.readRows)
	d.record.Delimited = parent.Record.Delimited
	d.record.ColumnTypes = batch.ColumnTypes{}
	for _, column := range columns {
		if column.Type.Kind != batch.ColumnNull {
			d.record.ColumnTypes[column.Name] = column.Type
		}
	}
	return readErr
}

// checkIsNotAwaited rejects the deletion of results that a batch has yet to read as its input.
func (h *batchHandler) checkIsNotAwaited(ctx context.Context, id string) error {
	if err := h.store.Catalog.Sync(ctx); err != nil {
		return err
	}
	for _, record := range h.store.Catalog.AllActive() {
		if record.IsWaitingForInput() && record.InputBatchID == id {
			return api.Errorf(http.StatusConflict, "invalid_state",
				"%s is the input of %s, which has not read it yet. Try again later, or cancel that batch.", id, record.ID)
		}
	}
	return nil
}
