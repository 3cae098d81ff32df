package native

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/syncutil"
)

// createGracePeriod lets a create finish after the term has ended, which saves the next leader a reconciliation.
const createGracePeriod = 5 * time.Second

// sendPart uploads the part and creates its batch. It leaves the part Running or
// Closed, or Creating if the outcome of the create is unknown.
func (w *partWorker) sendPart(ctx context.Context, request *provider.CreateRequest) (err error) {
	request.FileID, err = w.api.Upload(ctx, request)
	w.part = new(*w.part) // the original is shared through batch.parts
	w.part.InputFile = request.FileID
	if outcome, isProviderError := provider.AsOutcome(err); isProviderError && ctx.Err() == nil {
		return w.handleSendFailure(ctx, outcome)
	} else if err != nil {
		return err
	}
	// No request is sent after deadline, even by a process that was suspended until then.
	deadline := time.Now().Add(w.api.CreateTimeout())
	markCreating := func(part *native.Part) {
		part.State = native.Creating
		part.CreateDeadline = deadline
	}
	if err := w.savePart(ctx, markCreating, nil); err != nil {
		return err
	}
	// The notifier reads the parts after a stop, so either it sees this part or this read sees the stop.
	record, err := w.storage.batches.Get(ctx, w.batch.id)
	if err != nil || !record.IsRunnable(time.Now()) {
		return errors.Join(err, w.releaseRows(ctx))
	}

	created, err := w.createBatch(ctx, request, deadline)
	outcome, isProviderError := provider.AsOutcome(err)
	switch {
	case !isProviderError:
		return w.markRunning(ctx, created)
	case isDefiniteRejection(outcome):
		return w.handleSendFailure(ctx, outcome)
	}
	w.recordSendFailure(outcome)
	return w.savePart(ctx, func(part *native.Part) { part.CreateDeadline = time.Now() }, nil)
}

// handleSendFailure closes a part that has no batch at the provider.
func (w *partWorker) handleSendFailure(ctx context.Context, outcome *upstream.Outcome) error {
	if isDefiniteRejection(outcome) && outcome.Kind != upstream.Unreachable {
		return w.handleRejection(ctx, rejection{outcome: *outcome})
	}
	w.recordSendFailure(outcome)
	return w.closeUnsentPart(ctx)
}

func (w *partWorker) recordSendFailure(outcome *upstream.Outcome) {
	w.batch.update(func() {
		w.client.suspendSubmissions(outcome, w.batch.workspace)
		queue := w.getQueue()
		if w.part.Purpose == native.Control || outcome.Kind == upstream.Unreachable {
			queue.discardSearch()
			queue.bisection.sendFailures.count = 0
			return
		}
		queue.bisection.sendFailures.count++
		queue.bisection.sendFailures.last = *outcome
	})
}

// closeUnsentPart treats a repeated failure to send a part as its rejection, since a row or its size may be the cause.
func (w *partWorker) closeUnsentPart(ctx context.Context) error {
	w.term.mu.Lock()
	failures := w.getQueue().bisection.sendFailures
	w.term.mu.Unlock()
	if failures.count < 2 || w.part.Purpose == native.Control {
		return w.releaseRows(ctx)
	}
	return w.handleRejection(ctx, rejection{outcome: failures.last})
}

// createBatch is aborted at deadline, or createGracePeriod after ctx ends.
func (w *partWorker) createBatch(
	ctx context.Context,
	request *provider.CreateRequest,
	deadline time.Time,
) (provider.Batch, error) {
	createCtx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	stopGraceTimer := context.AfterFunc(ctx, func() {
		_ = syncutil.Sleep(createCtx, createGracePeriod)
		cancel()
	})
	defer stopGraceTimer()
	return w.api.Create(createCtx, request)
}

// isDefiniteRejection reports whether outcome proves that no batch was created.
func isDefiniteRejection(outcome *upstream.Outcome) bool {
	status := outcome.Response.Status
	if status == http.StatusRequestTimeout || status == http.StatusConflict {
		return false
	}
	return outcome.Kind == upstream.Unreachable || status/100 == 3 || status/100 == 4
}

// markRunning records providerBatch as the part's batch.
func (w *partWorker) markRunning(ctx context.Context, providerBatch provider.Batch) error {
	w.log.Debug("part submitted", "provider_batch", providerBatch.ID, "rows", w.part.RowCount)
	return w.savePart(ctx, func(part *native.Part) {
		part.State = native.Running
		part.ProviderID = providerBatch.ID
		part.Status = providerBatch.Status
	}, nil)
}
