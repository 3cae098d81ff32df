package handler

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/rows"
)

// retry creates a batch from the failed rows of an ended one, and from the incomplete rows that req includes.
func (h *batchHandler) retry(ctx context.Context, caller api.Caller, req *api.RetryBatchRequest) (*api.Batch, error) {
	parent, err := h.results.Open(ctx, caller, req.ID)
	if err != nil {
		return nil, err
	}
	if err := batch.CheckIncompleteKinds(req.Include); err != nil {
		return nil, api.BadParam("include", "In include, %v.", err)
	}
	override, err := rows.NewParamsOverride(req.Params, h.config.Get().Limits.Input)
	if err != nil {
		return nil, err
	}
	if !parent.Record.Status.HasEnded() {
		return nil, &batch.StateError{Action: "retry", Status: parent.Record.Status}
	}
	include := slices.Compact(slices.Sorted(slices.Values(req.Include)))
	selection := batch.RetrySelection{RetryInclude: include, RetryExcludesFailed: req.ExcludeFailed}
	if err := checkHasRowsToRetry(parent.Record, selection); err != nil {
		return nil, err
	}
	requestParts := []string{"retry", req.ID}
	if len(include) > 0 || len(req.Params) > 0 {
		requestParts = append(requestParts, fmt.Sprint(include), string(req.Params))
	}
	if req.ExcludeFailed {
		requestParts = append(requestParts, "exclude_failed")
	}
	c := newCreation(ids.Batch, caller, req.Idempotency, requestParts...)
	return h.createFromDraft(ctx, c, func(ctx context.Context, d *draft) error {
		d.record.RetryOf = req.ID
		d.record.RetrySelection = selection
		d.record.Settings = parent.Record.Settings
		d.record.InputFilename = parent.Record.InputFilename
		d.record.Endpoint = parent.Record.Endpoint
		d.record.Columns = parent.Record.Columns
		d.record.ColumnTypes = parent.Record.ColumnTypes
		d.record.Delimited = parent.Record.Delimited
		d.record.ColumnPrefix = parent.Record.ColumnPrefix
		return d.copyRowsToRetry(ctx, parent, override)
	})
}

func checkHasRowsToRetry(parent *batch.Record, selection batch.RetrySelection) error {
	include := selection.RetryInclude
	hasRows := func(kind batch.IncompleteKind) bool { return parent.Incomplete.Get(kind) > 0 }
	switch {
	case selection.RetryExcludesFailed && len(include) == 0:
		return api.BadParam("include", "With exclude_failed, include must name at least one of %q.", batch.IncompleteKinds)
	case !selection.RetryExcludesFailed && parent.DeadLetters+parent.NotRun > 0, slices.ContainsFunc(include, hasRows):
		return nil
	case selection.RetryExcludesFailed:
		return api.Errorf(http.StatusConflict, "nothing_to_retry", "No row of %s is one of %q.", parent.ID, include)
	case len(include) > 0:
		return api.Errorf(http.StatusConflict, "nothing_to_retry", "No row of %s failed or is one of %q.", parent.ID, include)
	}
	return api.Errorf(http.StatusConflict, "nothing_to_retry", "No row of %s failed.", parent.ID)
}

// copyRowsToRetry copies every one of parent's RowsToRetry in order, on which export.Batch.Merged relies.
func (d *draft) copyRowsToRetry(ctx context.Context, parent *export.Batch, override *rows.ParamsOverride) error {
	inputs := parent.Inputs(ctx)
	for previous, err := range parent.RowsToRetry(ctx, d.record.RetrySelection) {
		if err != nil {
			return err
		}
		line, _, err := inputs.Read(previous.Row)
		if err == nil {
			line, err = override.Apply(line)
		}
		if err != nil {
			return err
		}
		if err := d.addLine(line); err != nil {
			return err
		}
	}
	d.record.Lines = d.lines.Seal()
	return nil
}

// addLine writes a batch line as d's next row, and adds it to the record's Total and Models.
func (d *draft) addLine(line []byte) error {
	model := rows.ParseLine(line).Model
	record := &d.record
	record.Total++
	index := slices.IndexFunc(record.Models, hasName(model))
	if index < 0 {
		index = len(record.Models)
		record.Models = append(record.Models, batch.ModelUse{Name: model, FirstLine: record.Total})
	}
	record.Models[index].Rows++
	return d.lines.WriteLine(record.Total, line)
}

func hasName(model string) func(batch.ModelUse) bool {
	return func(use batch.ModelUse) bool { return use.Name == model }
}
