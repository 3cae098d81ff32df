package handler

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/telemetry"
)

// draft is a batch that is not stored yet.
type draft struct {
	record batch.Record
	// lines receives the rows that must be written. It stays empty for a batch that runs from stored rows.
	lines *blob.Writer
	// fileToCopy is the input file, if the batch is to own a copy of it.
	fileToCopy *batch.File
	// uploadID is the upload that holds the request, if any.
	uploadID string
	// pilotRowCount, unless 0, is the size of the sample that readRows keeps.
	pilotRowCount int

	config       *config.Config
	spoolOptions spool.Options
	reserve      buffer.GrowFunc
}

// newDraft returns an empty draft. The caller must call Discard on its lines.
func (h *batchHandler) newDraft(ctx context.Context) *draft {
	lines := h.store.Blobs.Create(ctx, ids.Blob.New(), disk.Input)
	return &draft{lines: lines, config: h.config.Get(), spoolOptions: h.spoolOptions, reserve: buffer.FromContext(ctx)}
}

// createFromDraft creates the batch that c requests, or returns the one that c repeats. fillDraft sets the input
// and the settings of a new batch.
func (h *batchHandler) createFromDraft(
	ctx context.Context, c creation, fillDraft func(context.Context, *draft) error,
) (*api.Batch, error) {
	unlock := h.deduplicator.lock(c)
	defer unlock()
	ctx, span := h.telemetry.StartSpan(ctx, "create batch", trace.WithSpanKind(trace.SpanKindServer))
	defer span.End()
	record, err := h.findOrStoreRecord(ctx, c, fillDraft)
	if err == nil && record.Deleted {
		err = api.Errorf(http.StatusConflict, "idempotency_key_reused",
			"This Idempotency-Key created %s, which has been deleted.", record.ID)
	}
	if err != nil {
		telemetry.SetSpanError(span, api.AsError(err).Code)
		return nil, err
	}
	span.SetAttributes(telemetry.KeyBatch.String(record.ID))
	return h.presenter.toAPIBatch(c.caller, record), nil
}

func (h *batchHandler) findOrStoreRecord(
	ctx context.Context, c creation, fillDraft func(context.Context, *draft) error,
) (*batch.Record, error) {
	existingID, err := h.deduplicator.findExistingID(ctx, c)
	if err != nil {
		return nil, err
	}
	if existingID != "" { // it has no record if the original request crashed after reserveID
		if record, err := h.store.Batches.Get(ctx, existingID); !errors.Is(err, store.ErrNotFound) {
			return record, err
		}
	}
	if err := h.creator.CheckDisk(); err != nil {
		return nil, err
	}
	ctx, releaseMemory := h.buffers.NewContext(ctx, buffer.Input, c.caller.Workspace)
	defer releaseMemory()
	d := h.newDraft(ctx)
	defer d.lines.Discard()
	if err := fillDraft(ctx, d); err != nil {
		return nil, err
	}
	releaseMemory()
	return h.storeDraft(ctx, c, d)
}

func (h *batchHandler) storeDraft(ctx context.Context, c creation, d *draft) (*batch.Record, error) {
	record := &d.record
	record.Fingerprint = c.getFingerprint()
	record.HasNoIdempotencyKey = c.idempotency.IdempotencyKey == ""
	requestedFileID := record.InputFileID
	commit := func() (err error) {
		if record.ID, err = h.deduplicator.reserveID(ctx, c); err != nil {
			return err
		}
		return h.commitInput(ctx, d)
	}
	err := h.creator.Create(
		ctx,
		admission.Request{Caller: c.caller, Record: record, UploadID: d.uploadID, OnAdmitted: commit},
	)
	if errors.Is(err, store.ErrExists) { // a concurrent request had the same idempotency key
		return h.store.Batches.Get(ctx, record.ID)
	}
	if err != nil {
		return nil, err
	}
	if requestedFileID != "" && record.TemplateID == "" {
		// A delete that did not see this batch may have freed its rows: see store.Release.
		if _, err := h.store.Files.Get(ctx, requestedFileID); errors.Is(err, store.ErrNotFound) {
			_, cancelErr := h.cancel(ctx, c.caller, &api.CancelBatchRequest{ID: record.ID})
			return nil, errors.Join(api.NotFound("file", requestedFileID), cancelErr)
		}
	}
	h.log.InfoContext(ctx, "batch created", "batch", record.ID, "workspace", record.Workspace, "rows", record.Total)
	return record, nil
}

// commitInput stores d's rows, with an input file that the batch owns unless it uses the caller's.
func (h *batchHandler) commitInput(ctx context.Context, d *draft) error {
	record := &d.record
	if record.PendingInput != nil {
		return nil
	}
	if record.InputFileID != "" && d.fileToCopy == nil {
		return d.lines.Commit()
	}
	record.InputFileID = ids.File.New()
	record.OwnsInputFile = true
	file := &batch.File{
		ID: record.InputFileID, Workspace: record.Workspace, Name: record.ID + "_input.jsonl",
		Purpose: batch.PurposeBatch, Content: record.Lines, BatchID: record.ID, CreatedAt: time.Now(),
	}
	if d.fileToCopy != nil { // the two files share one blob
		file.Name = d.fileToCopy.Name
		file.Content = d.fileToCopy.Content
		file.Summary = d.fileToCopy.Summary
	}
	return h.store.AddPendingFile(ctx, file, d.lines)
}
