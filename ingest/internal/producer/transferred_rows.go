package producer

import (
	"context"
	"maps"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
)

// transferredRows are the rows of one batch that native mode has transferred to
// proxy mode on one upstream. The producer publishes no other native row.
type transferredRows struct {
	rows        bitset.BitSet
	retryStates map[int]native.RetryState // by row
}

func (t *transferredRows) contains(row int) bool { return t != nil && t.rows.Test(uint(row)) }

// hasNativeStateChanged reports whether rows were transferred, or the reservation
// of parts changed. The latter means that native results have changed the batch's
// totals, which invalidates the budget's count of rows in progress.
func hasNativeStateChanged(previous, current *batch.Record) bool {
	if current.Native == nil {
		return false
	}
	return !maps.Equal(previous.Native.ProxyRowCounts, current.Native.ProxyRowCounts) ||
		previous.Native.Reserved != current.Native.Reserved
}

func (r *reconciler) readTransferredRows(ctx context.Context, batchID string) (*transferredRows, error) {
	parts, err := native.NewPartTable(r.bus).ListByBatch(ctx, batchID)
	if err != nil {
		return nil, err
	}
	transferred := &transferredRows{retryStates: map[int]native.RetryState{}}
	for _, part := range parts {
		if part.State != native.Live || !r.routes.servesModel(part.Model) {
			continue
		}
		for _, row := range part.Rows {
			transferred.rows.Set(uint(row))
		}
		if err := part.ReadRetryStates(ctx, r.store.Blobs, transferred.retryStates); err != nil {
			return nil, err
		}
	}
	return transferred, nil
}
