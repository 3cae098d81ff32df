package native

import (
	"context"
	"slices"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/native"
)

// partClosure is what a part leaves for its rows that have no result.
type partClosure struct {
	retryStates []native.RetryState
	heldRows    []int // sorted; onClosed queues them
	// onClosed may be nil. It runs with term.mu held, before the scheduler sees the rows.
	onClosed func(*modelQueue)
}

// releaseRows closes the part without counting an attempt for any row.
func (w *partWorker) releaseRows(ctx context.Context) error { return w.closePart(ctx, partClosure{}) }

// closePart persists the retry states with the part, and requeues each row that has no result.
func (w *partWorker) closePart(ctx context.Context, closure partClosure) error {
	retryStatesRef, err := native.WriteRetryStates(ctx, w.storage.blobs, w.batch.id, closure.retryStates)
	if err != nil {
		return err
	}
	partRows := slices.DeleteFunc(slices.Clone(w.part.Rows), func(row int) bool {
		_, isHeld := slices.BinarySearch(closure.heldRows, row)
		return isHeld
	})
	var resultSequence uint64
	if w.part.Reserved > 0 {
		if resultSequence, err = w.storage.bus.LastResultSequence(ctx, w.batch.id); err != nil {
			return err
		}
	}
	markClosed := func(part *native.Part) {
		part.State = native.Closed
		part.Rows = nil
		part.ResultSequence = resultSequence
		part.RetryStates = retryStatesRef
	}
	return w.savePart(ctx, markClosed, func() {
		for _, retryState := range closure.retryStates {
			w.batch.retryStates[retryState.Row] = retryState
		}
		w.batch.requeueRows(partRows, w.part.Model, w.isOversized)
		queue := w.getQueue()
		queue.bisection.recordDecision(w.part)
		if closure.onClosed != nil {
			closure.onClosed(queue)
		}
		if w.isAccepted && w.client != nil { // the provider's queue has free capacity again
			w.client.getThrottle(w.part.UpstreamModel).backoff = backoff{}
		}
	})
}

// hasControlEnded polls the batch of a control part, which may be closed while that still runs.
func (w *partWorker) hasControlEnded(ctx context.Context) (bool, error) {
	polled, err := w.api.Get(ctx, w.part.ProviderID)
	if err != nil {
		return provider.IsNotFound(err), err
	}
	return polled.Ended, w.savePolledStatus(ctx, polled, false)
}

func (w *partWorker) deleteProviderFiles(ctx context.Context) error {
	if w.part.Purpose == native.Control && w.part.ProviderID != "" {
		if hasEnded, err := w.hasControlEnded(ctx); !hasEnded {
			return err
		}
	}
	err := w.api.Remove(ctx, provider.Artifacts{
		Marker:      w.part.ID,
		BatchID:     w.part.ProviderID,
		InputFile:   w.part.InputFile,
		ResultFiles: w.part.ResultFiles,
	})
	outcome, isProviderError := provider.AsOutcome(err)
	if isProviderError && (outcome.Kind == upstream.Rejected || outcome.Kind == upstream.Forbidden) {
		const message = "the provider rejected the deletion of a part's data"
		w.log.Warn(message, "provider_batch", w.part.ProviderID, "status", outcome.Response.Status)
	} else if err != nil {
		return err
	}
	return w.savePart(ctx, func(part *native.Part) { part.CleanedUp = true }, nil)
}
