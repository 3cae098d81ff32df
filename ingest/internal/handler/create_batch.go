package handler

import (
	"context"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

// maxInlineMemoryBytes is the size above which a request's inline rows are spooled to disk.
const maxInlineMemoryBytes = 1 << 20

func (h *batchHandler) create(
	ctx context.Context, caller api.Caller, req *api.CreateBatchRequest, body io.Reader,
) (*api.Batch, error) {
	return h.createFromUpload(ctx, caller, req, body, "")
}

// createFromUpload is create for a body that the upload uploadID holds, unless that is empty.
func (h *batchHandler) createFromUpload(
	ctx context.Context, caller api.Caller, req *api.CreateBatchRequest, body io.Reader, uploadID string,
) (*api.Batch, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	cfg := h.config.Get()
	hasher := xxh3.New()
	// Inline rows are spooled, because the fields that apply to them may follow them in body.
	inlineRows := &inlineRowWriter{File: spool.New(h.spoolOptions)}
	defer inlineRows.Close()
	fieldsJSON, inlineRowCount, err := h.splitCreate(ctx, caller, io.TeeReader(body, hasher), inlineRows, cfg.Limits.Input)
	if err != nil {
		return nil, err
	}
	hasInlineRows := inlineRowCount >= 0
	fields, err := parseFields(fieldsJSON)
	if err != nil {
		return nil, err
	}
	c := newCreation(ids.Batch, caller, req.Idempotency, fmt.Sprint(req.Anthropic), formatHash(hasher))
	return h.createFromDraft(ctx, c, func(ctx context.Context, d *draft) (err error) {
		if d.record.Settings, err = parseSettings(cfg, caller, fields, req.Anthropic); err != nil {
			return err
		}
		if d.record.Schedule, err = parseSchedule(fields); err != nil {
			return err
		}
		if err := checkPilot(fields); err != nil {
			return err
		}
		d.record.Options = encodeOptions(fields.Options)
		d.uploadID = uploadID
		d.pilotRowCount = fields.Pilot
		d.record.ColumnPrefix = fields.ColumnPrefix
		d.record.Reuse = batch.Reuse{BatchIDs: fields.ReuseBatchIDs, PreviousRun: fields.ReusePreviousRun}
		input := rows.Input{Format: rows.FormatInline, Options: fields.Options, Limits: cfg.Limits.Input}
		switch {
		case fields.InputBatchID != "" && (hasInlineRows || fields.InputFileID != ""):
			return api.BadParam(inputBatchParam, "Give only one of input_batch_id, input_file_id and requests.")
		case hasInlineRows && fields.InputFileID != "":
			return api.BadParam("requests", "Give either input_file_id or requests, not both.")
		case !hasInlineRows && req.Anthropic != nil:
			return api.BadParam("requests", "requests is required.")
		case fields.InputBatchID != "":
			return h.useInputBatch(ctx, caller, d, fields.InputBatchID, input)
		case !hasInlineRows && fields.InputFileID == "":
			return api.BadParam("input_file_id", "Give the rows as input_file_id, input_batch_id or requests.")
		case !hasInlineRows:
			return h.readInputFile(ctx, caller, d, fields, input)
		case req.Anthropic != nil:
			input.Format = rows.FormatAnthropic
		}
		if err := d.reserve.GrowTo(input.Limits.EstimateMemory(inlineRows.maxWriteBytes)); err != nil {
			return err
		}
		return d.readRows(inlineRows.Reader(), input)
	})
}

// readInputFile gives d the rows of fields.InputFileID. A file of batch lines that input.Options does not change is
// used in place.
func (h *batchHandler) readInputFile(
	ctx context.Context, caller api.Caller, d *draft, fields *api.BatchFields, input rows.Input,
) error {
	file, err := access.ReadFile(ctx, h.store, caller, fields.InputFileID)
	if err != nil {
		return err
	}
	if file.Purpose != batch.PurposeBatch {
		return api.BadParam("input_file_id",
			"The file %s has the purpose %s; a batch needs one uploaded with the purpose batch.", file.ID, file.Purpose)
	}
	d.record.InputFileID = file.ID
	d.record.InputFilename = file.Name
	if fields.CopyInputFile {
		d.fileToCopy = file
	}
	if file.Summary != nil && file.Summary.Verbatim && !input.Options.ChangesLines() && d.pilotRowCount == 0 {
		return d.setInput(file.Content, rows.Summary(*file.Summary), input.Options.Endpoint)
	}
	input.Format = rows.FormatAuto
	input.Name = file.Name
	input.Scratch = h.spoolOptions
	return d.readRows(h.store.Blobs.Open(ctx, file.Content, 0), input)
}

// readRows validates the rows in source, and writes them to d.lines as batch lines.
func (d *draft) readRows(source io.Reader, input rows.Input) error {
	input.Reserve = d.reserve
	if d.pilotRowCount > 0 {
		return d.readSample(source, input)
	}
	var bodies reuse.BodySet
	summary, err := rows.Read(source, input, func(row rows.Row) error {
		bodies.Add(rows.ParseLine(row.JSON))
		return d.lines.WriteLine(row.Number, row.JSON)
	})
	if err != nil {
		return err
	}
	lines := d.lines.Seal()
	lines.HasDistinctRequests = bodies.AreDistinct()
	return d.setInput(lines, summary, input.Options.Endpoint)
}

func (d *draft) setInput(lines batch.BlobRef, summary rows.Summary, requestedEndpoint string) (err error) {
	d.record.Lines = lines
	d.record.Total = summary.Rows
	d.record.Models = summary.Models
	d.record.Columns = summary.Columns
	d.record.ColumnTypes = summary.ColumnTypes
	d.record.Delimited = summary.Delimited
	d.record.Endpoint, err = summary.ResolveEndpoint(requestedEndpoint)
	return err
}
