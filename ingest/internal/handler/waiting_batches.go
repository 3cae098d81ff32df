package handler

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/syncutil"
)

const (
	// maxConcurrentStarts bounds the memory of reading input batches.
	maxConcurrentStarts = 4
	startRetryDelay     = 5 * time.Second
)

// inputWatcher starts each batch that waits for input once its input batch has ended. It persists nothing: the
// records tell the next leader what is left to do.
type inputWatcher struct {
	batches    *batchHandler
	waiting    map[string]*batch.Record // by id
	isStarting map[string]bool          // by id; also true during the delay after a failure
	finished   chan string              // the id of each attempt that has returned
	slots      chan struct{}            // of maxConcurrentStarts
}

// StartWaitingBatches starts the batches that wait for input, until ctx ends. One process should run it at a time.
func StartWaitingBatches(ctx context.Context, deps Dependencies) {
	w := &inputWatcher{
		batches: newBatchHandler(deps), waiting: map[string]*batch.Record{}, isStarting: map[string]bool{},
		finished: make(chan string), slots: make(chan struct{}, maxConcurrentStarts),
	}
	changes := deps.Store.Catalog.Subscribe()
	defer changes.Close()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case id := <-w.finished:
			delete(w.isStarting, id)
		case <-changes.Ready:
			for _, record := range changes.Take() {
				if record.IsWaitingForInput() {
					w.waiting[record.ID] = record
				}
			}
		}
		w.launchStarts(ctx)
	}
	for range w.isStarting {
		<-w.finished
	}
}

func (w *inputWatcher) launchStarts(ctx context.Context) {
	catalog := w.batches.store.Catalog
	for id, record := range w.waiting {
		if latest := catalog.Active(id); latest == nil || !latest.IsWaitingForInput() {
			delete(w.waiting, id)
		} else if !w.isStarting[id] && catalog.Active(record.InputBatchID) == nil {
			w.isStarting[id] = true
			go w.attemptStart(ctx, latest)
		}
	}
}

// attemptStart returns once the catalog shows that record no longer waits, or after a failure's delay.
func (w *inputWatcher) attemptStart(ctx context.Context, record *batch.Record) {
	defer func() { w.finished <- record.ID }()
	w.slots <- struct{}{}
	err := w.batches.startOrFail(ctx, record)
	<-w.slots
	if err == nil {
		err = w.batches.store.Catalog.Sync(ctx)
	}
	if err != nil && ctx.Err() == nil {
		w.batches.log.Warn("cannot read a batch's input batch; will retry", "batch", record.ID, "error", err)
		_ = syncutil.Sleep(ctx, startRetryDelay) // the caller checks ctx
	}
}

// startOrFail gives waiting its rows, or ends it with the reason that it can have none. An error is transient.
func (h *batchHandler) startOrFail(ctx context.Context, waiting *batch.Record) error {
	err := panics.Catch(func() error { return h.startWithResults(ctx, waiting) })
	if _, hasStoppedWaiting := errors.AsType[*batch.StateError](err); err == nil || hasStoppedWaiting {
		return nil
	}
	rejection := api.AsError(err)
	if !admission.IsRejection(rejection) && !errors.Is(err, panics.ErrRecovered) {
		return err
	}
	_, err = h.store.Batches.Update(ctx, waiting.ID, func(record *batch.Record) error {
		if record.IsWaitingForInput() {
			record.Fail(fmt.Sprintf("It got no rows from its input batch. %s", rejection.Message), time.Now())
		}
		return nil
	})
	h.log.InfoContext(ctx, "batch got no input", "batch", waiting.ID, "code", rejection.Code)
	return err
}

func (h *batchHandler) startWithResults(ctx context.Context, waiting *batch.Record) error {
	parent, err := h.openInputBatch(ctx, api.Caller{Workspace: waiting.Workspace}, waiting.InputBatchID)
	if err != nil {
		return err
	}
	if !parent.Record.Status.HasEnded() { // a repair has reopened it
		return fmt.Errorf("%s is %s", parent.Record.ID, parent.Record.Status)
	}
	if err := h.creator.CheckDisk(); err != nil {
		return err
	}
	input := rows.Input{Limits: h.config.Get().Limits.Input}
	if err := json.Unmarshal(waiting.PendingInput.Options, &input.Options); err != nil {
		return err
	}
	ctx, releaseMemory := h.buffers.NewContext(ctx, buffer.Input, waiting.Workspace)
	defer releaseMemory()
	d := h.newDraft(ctx)
	defer d.lines.Discard()
	d.record = *waiting
	d.record.Models = nil
	d.record.PendingInput = nil
	d.pilotRowCount = waiting.PendingInput.Pilot
	if err := d.readResults(ctx, parent, input); err != nil {
		return err
	}
	return h.creator.StartWithInput(ctx, &d.record, func() error { return h.commitInput(ctx, d) })
}
