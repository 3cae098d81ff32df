package native

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/shared/native"
)

const unknownCreateFormat = "It is not known whether the provider took a batch of %d rows. "

var errStopDownload = errors.New("the first line identifies the batch")

// reconcileCreate is the step of a Creating part, whose create has an unknown
// outcome. It releases the rows only once the provider is known not to have them.
func (w *partWorker) reconcileCreate(ctx context.Context) error {
	deadline := w.part.CreateDeadline
	hasSenderExited := w.part.CreatedAt.Before(w.soleProcessSince)
	if hasSenderExited && w.soleProcessSince.Before(deadline) {
		deadline = w.soleProcessSince
	}
	isSettled := time.Since(deadline) >= w.client.settings.Native.SettleTime
	if found, err := w.findProviderBatch(ctx); found || err != nil {
		return err
	}
	if !isSettled {
		const format = unknownCreateFormat + "It is not in the provider's list; if it stays so, it is sent again."
		return newPendingError(format, w.part.RowCount)
	}
	if err := w.checkAccount(); err != nil {
		return err
	}
	if w.part.InputFile != "" { // deleting the file makes a delayed create fail
		if err := w.api.Remove(ctx, provider.Artifacts{InputFile: w.part.InputFile}); err != nil {
			return err
		}
		if found, err := w.findProviderBatch(ctx); found || err != nil {
			return err
		}
	}
	return w.closeUnsentPart(ctx)
}

// findProviderBatch lists the provider's batches back to the part's ListCursor.
// If it finds the part's batch, it marks the part Running.
func (w *partWorker) findProviderBatch(ctx context.Context) (found bool, err error) {
	cursor := w.part.ListCursor
	var candidates []provider.Batch
	var afterID string
	for hasMore := true; hasMore; {
		var page []provider.Batch
		if page, hasMore, err = w.api.List(ctx, afterID); err != nil {
			return false, err
		}
		isNewestFirst := slices.IsSortedFunc(page, func(a, b provider.Batch) int { return b.CreatedAt.Compare(a.CreatedAt) })
		for _, listed := range page {
			afterID = listed.ID
			switch {
			case listed.Marked && listed.Marker == w.part.ID:
				return true, w.markRunning(ctx, listed)
			case listed.ID == cursor.ID || listed.CreatedAt.Before(cursor.CreatedAt):
				hasMore = hasMore && !isNewestFirst
			case !listed.Marked && listed.Rows == w.part.CountRequests() && !w.hasOtherOwner(listed.ID):
				candidates = append(candidates, listed)
			}
		}
	}
	return w.identifyByResults(ctx, candidates)
}

func (w *partWorker) hasOtherOwner(providerID string) bool {
	isOwner := func(part *native.Part) bool { return part.ProviderID == providerID && part.Upstream == w.part.Upstream }
	return w.foreignBatchIDs[providerID] || w.term.readLocked(func() bool { return w.term.containsPart(isOwner) })
}

// identifyByResults is for an API that stores no marker. A batch with the same
// row count may belong to another client, and only the row IDs in its results
// show that. The error is non-nil while any candidate is undecided.
func (w *partWorker) identifyByResults(ctx context.Context, candidates []provider.Batch) (found bool, undecided error) {
	for _, candidate := range candidates {
		if !candidate.Ended {
			const format = unknownCreateFormat + "Its batch %s may be the one, which will show when that ends."
			undecided = newPendingError(format, w.part.RowCount, candidate.ID)
			continue
		}
		_, err := w.api.Results(ctx, candidate.Files[0], func(line provider.Line) error {
			_, found = parseRowID(w.part.ID, line.ID)
			return errStopDownload
		})
		switch {
		case found:
			return true, w.markRunning(ctx, candidate)
		case errors.Is(err, errStopDownload):
			w.foreignBatchIDs[candidate.ID] = true
		case err != nil:
			undecided = err
		default:
			undecided = provider.NewMalformedError("has no results for its batch " + candidate.ID)
		}
	}
	return false, undecided
}
