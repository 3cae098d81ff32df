package handler

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/telemetry"
)

// batchHandler implements the operations on batches and templates.
type batchHandler struct {
	config       *config.Live
	log          *slog.Logger
	telemetry    telemetry.Service
	store        *store.Store
	creator      *admission.Creator
	results      *export.Source
	deduplicator *deduplicator
	presenter    *presenter
	spoolOptions spool.Options
	buffers      *buffer.Pool
}

func (h *batchHandler) get(ctx context.Context, caller api.Caller, req *api.ByID) (*api.Batch, error) {
	record, err := access.ReadBatch(ctx, h.store, caller, req.ID)
	if err != nil {
		return nil, err
	}
	return h.presenter.toAPIBatch(caller, record), nil
}

func (h *batchHandler) findByKey(
	ctx context.Context, caller api.Caller, req *api.FindBatchRequest,
) (*api.Batch, error) {
	record, err := h.deduplicator.findRecord(ctx, ids.Batch, caller.Workspace, req.IdempotencyKey)
	if errors.Is(err, store.ErrNotFound) {
		return nil, api.Errorf(http.StatusNotFound, "not_found",
			"No batch has the idempotency key %.100q.", req.IdempotencyKey)
	}
	if err != nil {
		return nil, err
	}
	return h.get(ctx, caller, &api.ByID{ID: record.ID})
}

func (h *batchHandler) delete(ctx context.Context, caller api.Caller, req *api.ByID) (*api.Deleted, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	if _, err := access.ReadBatch(ctx, h.store, caller, req.ID); err != nil {
		return nil, err
	}
	if err := h.checkIsNotAwaited(ctx, req.ID); err != nil {
		return nil, err
	}
	if err := h.abandonIfDiskIsFull(ctx, req.ID); err != nil {
		return nil, err
	}
	return &api.Deleted{ID: req.ID, Object: "batch", Deleted: true}, h.store.DeleteBatch(ctx, req.ID)
}

// abandonIfDiskIsFull ends the batch id without its files if it has stopped and they may not fit the disk, since
// only its delete can then free its results.
func (h *batchHandler) abandonIfDiskIsFull(ctx context.Context, id string) error {
	if h.creator.Disk.Check(disk.Calls) == nil {
		return nil
	}
	_, err := h.store.Batches.Update(ctx, id, func(record *batch.Record) error {
		record.Abandon(time.Now())
		return nil
	})
	return err
}
