package panel

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

// The outcomes of a row, besides each batch.IncompleteKind.
const (
	outcomeComplete = "complete"
	outcomeFailed   = "failed" // a dead letter
	outcomeNotRun   = "not_run"
	outcomeSkipped  = "skipped"
)

var failedOutcomes = []string{outcomeFailed, outcomeNotRun, outcomeSkipped}

// otherErrorsCode selects the errors that a batch's error summary does not list.
const otherErrorsCode = "other"

func classifyOutcome(line export.Line) string {
	switch {
	case !line.Failed:
		return cmp.Or(string(line.GetIncompleteKind()), outcomeComplete)
	case line.IsDeadLetter():
		return outcomeFailed
	case line.NeedsRetry():
		return outcomeNotRun
	}
	return outcomeSkipped
}

// rowFilter selects rows of a batch. A zero field selects every row.
type rowFilter struct {
	source            *export.Batch
	inputs            *blob.RowReader
	outcome           string
	errorKind         result.Error
	model             string // that the row requests
	field, fieldValue string // of the response's JSON
	text              *textQuery
}

func parseRowFilter(c *httpapi.RequestContext, source *export.Batch) (*rowFilter, error) {
	query := c.HTTP.Query
	f := &rowFilter{
		source: source, inputs: source.Inputs(c.Context), outcome: query("outcome"), model: query("model"),
		errorKind: result.Error{Code: query("code"), Message: query("message")}.Kind(),
		field:     query("field"), fieldValue: query("value"),
	}
	if phrase := query("search"); phrase != "" {
		f.text = newTextQuery(phrase)
	}
	isIncomplete := slices.Contains(batch.IncompleteKinds, batch.IncompleteKind(f.outcome))
	if f.outcome != "" && f.outcome != outcomeComplete && !isIncomplete && !f.selectsOnlyFailures() {
		return nil, api.BadParam("outcome", "A row has no outcome %.40q.", f.outcome)
	}
	return f, nil
}

func (f *rowFilter) selectsOnlyFailures() bool { return slices.Contains(failedOutcomes, f.outcome) }

// readCandidates yields, from firstRow on, a superset of the matching rows.
func (f *rowFilter) readCandidates(ctx context.Context, firstRow int) export.Lines {
	if f.selectsOnlyFailures() {
		return f.source.Failures(ctx, firstRow)
	}
	return f.source.Results(ctx, firstRow)
}

// matches applies the filters that need no input row first.
func (f *rowFilter) matches(line export.Line) (bool, error) {
	if f.outcome != "" && classifyOutcome(line) != f.outcome || !f.matchesError(line) || !f.matchesField(line) {
		return false, nil
	}
	if f.model == "" && f.text == nil {
		return true, nil
	}
	input, _, err := f.inputs.Read(line.Row)
	if err != nil {
		return false, err
	}
	return f.matchesText(input, line) && (f.model == "" || rows.ParseLine(input).Model == f.model), nil
}

func (f *rowFilter) matchesError(line export.Line) bool {
	if f.errorKind.Code == "" {
		return true
	}
	kind := parseRowError(line.JSON).Kind()
	if f.errorKind != (result.Error{Code: otherErrorsCode}) {
		return kind == f.errorKind
	}
	return !slices.ContainsFunc(f.source.Record.Errors, func(listed batch.ErrorCount) bool {
		return result.Error{Code: listed.Code, Message: listed.Message}.Kind() == kind
	})
}

func (f *rowFilter) matchesField(line export.Line) bool {
	return f.field == "" || !line.Failed &&
		slices.ContainsFunc(extractSamples(f.source.Record.Endpoint, line), func(sample protocol.Sample) bool {
			value := parseAnswer(sample).Get(gjson.Escape(f.field))
			return value.Exists() && formatFieldValue(value) == f.fieldValue
		})
}

// matchesText searches what the page shows of a row: its id, its prompt, its responses and its error.
func (f *rowFilter) matchesText(input []byte, line export.Line) bool {
	if f.text == nil {
		return true
	}
	if f.text.mayBeIn(input) {
		request := rows.ParseLine(input)
		if f.text.isIn(gjson.ParseBytes(request.CustomID).Str) || f.text.isIn(extractPrompt(request.Body)) {
			return true
		}
	}
	if line.Failed { // its code may be derived from the HTTP status, and so not be in the line
		if cause := parseRowError(line.JSON); f.text.isIn(cause.Code + " " + cause.Message) {
			return true
		}
	}
	return f.text.mayBeIn(line.JSON) &&
		slices.ContainsFunc(extractSamples(f.source.Record.Endpoint, line), func(sample protocol.Sample) bool {
			return f.text.isIn(sample.Text)
		})
}
