package panel

import (
	"encoding/json/v2"
	"io"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/tabular"
)

const (
	previewRowCount = 3
	// quickCheckRowCount is how many sent rows a preview checks, unless its query has all_rows=true.
	quickCheckRowCount = 1000
)

// preview is what a create with the same fields would send, or why it would be rejected.
type preview struct {
	// FirstRows has the first request of each of the first input rows that are not skipped.
	FirstRows []requestView `json:"first_rows"`
	// HasAllRows is true if every row was checked, and the counts are those of the batch.
	HasAllRows   bool           `json:"has_all_rows"`
	RowCount     int            `json:"row_count"`
	SkippedCount int            `json:"skipped_count"`
	Warnings     []rows.Problem `json:"warnings"`
	Rejection    *api.ErrorBody `json:"rejection"`
}

// previewer computes the preview that one request asks for.
type previewer struct {
	request *httpapi.RequestContext
	creator *admission.Creator
	fields  api.BatchFields
	input   rows.Input
	summary rows.Summary
	preview preview
}

func (h formHandlers) newPreviewer(c *httpapi.RequestContext) (*previewer, error) {
	p := &previewer{request: c, creator: h.creator}
	if err := c.Decode(&p.fields, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	p.input = rows.Input{Options: p.fields.Options, Limits: c.Config.Get().Limits.Input, Scratch: h.scratch}
	p.input.Reserve = buffer.FromContext(c.Context)
	p.input.Warn = func(warning rows.Problem) { p.preview.Warnings = append(p.preview.Warnings, warning) }
	checksAllRows, err := c.QueryBool("all_rows")
	if !checksAllRows {
		p.input.MaxSentRows = quickCheckRowCount
	}
	return p, err
}

func (h formHandlers) previewFile(c *httpapi.RequestContext) error {
	p, err := h.newPreviewer(c)
	if err != nil {
		return err
	}
	file, err := access.ReadFile(c.Context, h.records, c.Caller, c.ID())
	if err != nil {
		return err
	}
	p.input.Name = file.Name
	return p.respond(p.readRows(h.records.Blobs.Open(c.Context, file.Content, 0), p.input))
}

// previewResults checks only the columns of a batch that has not ended, as a create does.
func (h formHandlers) previewResults(c *httpapi.RequestContext) error {
	p, err := h.newPreviewer(c)
	if err != nil {
		return err
	}
	parent, err := h.results.Open(c.Context, c.Caller, c.ID())
	if err != nil {
		return err
	}
	columns, err := parent.ListColumns(c.Context)
	if err != nil {
		return err
	}
	p.summary, err = rows.CheckColumns(p.input.Options, tabular.ListNames(columns), p.input.Limits)
	if err == nil && parent.Record.Status.HasEnded() {
		err = parent.ReadAsInput(c.Context, p.input, p.readRows)
	}
	return p.respond(err)
}

func (p *previewer) readRows(source io.Reader, input rows.Input) (err error) {
	variantCount := input.Options.CountVariants()
	format := textFormat{maxBytes: maxExcerptBytes, omittedPrefix: findOmittedPrefix(input.Options.Template)}
	p.summary, err = rows.Read(source, input, func(row rows.Row) error {
		isFirstVariant := (row.Number-1)%variantCount == 0
		if len(p.preview.FirstRows) < previewRowCount && isFirstVariant && !rows.ParseLine(row.JSON).Skipped {
			view := formatRequest(rows.ParseLine(row.JSON), format)
			view.JSON = formatJSON(rows.AppendPlain(nil, row.JSON, input.Options.Endpoint))
			p.preview.FirstRows = append(p.preview.FirstRows, view)
		}
		return nil
	})
	p.preview.RowCount = p.summary.Rows
	p.preview.SkippedCount = p.summary.SkippedRows
	sentRowCount := (p.summary.Rows - p.summary.SkippedRows) / variantCount
	p.preview.HasAllRows = err == nil && (input.MaxSentRows == 0 || sentRowCount < input.MaxSentRows)
	return err
}

// respond checks the settings unless the rows had the error readErr, and responds with the preview.
func (p *previewer) respond(readErr error) error {
	err := readErr
	if err == nil {
		err = p.checkAdmission()
	}
	if err != nil {
		rejection := api.AsError(err) // errors of other types are logged, and this one may quote the input
		if !admission.IsRejection(rejection) {
			return rejection
		}
		p.preview.Rejection = new(rejection.Envelope().Error)
	}
	return p.request.Respond(p.preview, nil)
}

func (p *previewer) checkAdmission() (err error) {
	record := batch.Record{
		Total: p.summary.Rows, Models: p.summary.Models, Reuse: batch.Reuse{BatchIDs: p.fields.ReuseBatchIDs},
		CompletionWindow: p.fields.CompletionWindow, WebhookURL: p.fields.WebhookURL,
	}
	record.Endpoint, err = p.summary.ResolveEndpoint(p.fields.Endpoint)
	if err != nil {
		return err
	}
	return p.creator.Admit(p.request.Context, p.request.Caller, &record)
}
