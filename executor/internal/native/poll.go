package native

import (
	"context"
	"time"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/shared/native"
)

// pollBatch is the step of a Running part.
func (w *partWorker) pollBatch(ctx context.Context) error {
	polled, err := w.api.Get(ctx, w.part.ProviderID)
	switch {
	case provider.IsNotFound(err):
		return w.handleNotFound(ctx, "its batch")
	case err != nil:
		return err
	case polled.ID != w.part.ProviderID:
		return provider.NewMalformedError("describes a batch other than the requested one")
	}
	if polled.Accepted && !w.isAccepted {
		w.isAccepted = true
		w.recordAcceptance()
	}
	shouldCancel := !polled.Ended && !polled.Cancelling && w.shouldCancel(w.batch.readRecord())
	if err := w.savePolledStatus(ctx, polled, shouldCancel); err != nil {
		return err
	}
	switch {
	case shouldCancel:
		return w.api.Cancel(ctx, polled.ID)
	case w.part.Purpose == native.Control:
		return w.advanceControl(ctx, polled)
	case !polled.Ended:
		w.missingSince = time.Time{}
		return nil
	case w.batch.readRecord().Status.HasEnded():
		return w.releaseRows(ctx)
	case polled.Overdue && !w.confirmMissing():
		return newPendingError("The provider's batch %s has ended, but names no file of its results yet.", polled.ID)
	}
	return w.collectResults(ctx, polled)
}

// savePolledStatus writes the part only if it changes.
func (w *partWorker) savePolledStatus(ctx context.Context, polled provider.Batch, shouldCancel bool) error {
	hasNewFiles := polled.Ended && len(polled.Files) > len(w.part.ResultFiles)
	isNewCancel := shouldCancel && !w.part.CancelRequested
	if polled.Status == w.part.Status && !isNewCancel && !hasNewFiles {
		return nil
	}
	return w.savePart(ctx, func(part *native.Part) {
		part.Status = polled.Status
		part.CancelRequested = part.CancelRequested || shouldCancel
		if polled.Ended {
			part.ResultFiles = polled.Files
		}
	}, nil)
}

// confirmMissing records that an object is missing at the provider, and reports
// whether that has lasted for settle_time.
func (w *partWorker) confirmMissing() bool {
	if w.missingSince.IsZero() {
		w.missingSince = time.Now()
	}
	return time.Since(w.missingSince) >= w.client.settings.Native.SettleTime
}

// handleNotFound treats the part as lost only after a working API, with the same
// key, has returned 404 for settle_time. objectName is shown to users.
func (w *partWorker) handleNotFound(ctx context.Context, objectName string) error {
	if err := w.checkAccount(); err != nil {
		return err
	}
	if _, _, err := w.api.List(ctx, ""); err != nil {
		w.missingSince = time.Time{}
		return err
	}
	if !w.confirmMissing() {
		const format = "The provider cannot find %s (%s). If that lasts, the rows are submitted again."
		return newPendingError(format, objectName, w.part.ProviderID)
	}
	return w.closeWithOutcomes(ctx, func(int) rowOutcome { return rowOutcome{outcome: newLostOutcome(), isProven: true} })
}

// checkAccount returns an error if the base URL or API key has changed since the part was sent.
func (w *partWorker) checkAccount() error {
	if w.client.account == w.part.Account {
		return nil
	}
	const format = "%d rows were sent to %s with another key or address, and cannot be found with the present ones. " +
		"Restore those to get their results. Barge will not pay for them twice."
	return newPendingError(format, w.part.RowCount, w.part.Upstream)
}
