package handler

import (
	"context"
	"time"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/cron"
)

// applyTransition applies a transition of the state machine, by compare-and-set, to a batch that caller may access.
func (h *batchHandler) applyTransition(
	ctx context.Context, caller api.Caller, id string, transition func(*batch.Record) error,
) (*api.Batch, error) {
	if _, err := access.ReadBatch(ctx, h.store, caller, id); err != nil {
		return nil, err
	}
	record, err := h.store.Batches.Update(ctx, id, transition)
	if err != nil {
		return nil, err
	}
	return h.presenter.toAPIBatch(caller, record), nil
}

func (h *batchHandler) cancel(ctx context.Context, caller api.Caller, req *api.CancelBatchRequest) (*api.Batch, error) {
	return h.applyTransition(ctx, caller, req.ID, func(record *batch.Record) error {
		if req.Force {
			return record.ForceCancel(time.Now())
		}
		return record.Cancel(time.Now())
	})
}

func (h *batchHandler) pause(ctx context.Context, caller api.Caller, req *api.ByID) (*api.Batch, error) {
	return h.applyTransition(ctx, caller, req.ID, func(record *batch.Record) error { return record.Pause(time.Now()) })
}

func (h *batchHandler) resume(ctx context.Context, caller api.Caller, req *api.ByID) (*api.Batch, error) {
	return h.applyTransition(ctx, caller, req.ID, func(record *batch.Record) error {
		if record.Status == batch.Scheduled && record.IsPaused() {
			if err := h.readmitTemplate(ctx, caller, record); err != nil {
				return err
			}
		}
		now := time.Now()
		record.Resume(now, cron.NextRunAt(record.Schedule, now))
		return nil
	})
}

func (h *batchHandler) change(ctx context.Context, caller api.Caller, req *api.ChangeBatchRequest) (*api.Batch, error) {
	cfg := h.config.Get()
	return h.applyTransition(ctx, caller, req.ID, func(record *batch.Record) error {
		if req.Priority == nil && req.CompletionWindow == nil {
			return api.BadParam("priority", "Give priority, completion_window or both.")
		}
		if req.Priority != nil {
			if err := checkPriority(cfg, caller, *req.Priority); err != nil {
				return err
			}
			if err := record.SetPriority(*req.Priority); err != nil {
				return err
			}
		}
		if req.CompletionWindow == nil {
			return nil
		}
		window, err := admission.ResolveWindow(cfg, *req.CompletionWindow)
		if err != nil {
			return err
		}
		return record.SetWindow(window)
	})
}
