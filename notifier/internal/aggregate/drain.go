package aggregate

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/retry"
)

// partsPollInterval detects a part that opened and closed without a change to the batch's record.
const partsPollInterval = 2 * time.Second

// waitForExecutors waits until no executor can store another result of the batch stopped. It has
// no timeout: a call ends by its upstream's timeout or by a forced cancel, and a response that
// waits for disk space is already paid for.
func (t *tracker) waitForExecutors(ctx context.Context, stopped *batch.Record) error {
	isBusy := func(heartbeat membership.Heartbeat) bool {
		activity := heartbeat.Batches[t.batchID]
		return heartbeat.Revision < stopped.Revision || activity.InFlight > 0 || activity.Unstored > 0
	}
	pollCount := 0
	pollTimer := time.NewTimer(0)
	defer pollTimer.Stop()
	for t.store.Catalog.Active(t.batchID) != nil && !t.results.isComplete() {
		heartbeatReceived := t.membership.HeartbeatReceived()
		isDrained := t.membership.IsDiscoveryComplete() && !slices.ContainsFunc(t.membership.LiveExecutors(), isBusy)
		if isDrained && !t.membership.MayHoldResults(t.batchID) {
			return nil
		}
		select {
		case <-heartbeatReceived:
		case <-pollTimer.C:
			membership.HeartbeatRequests.Publish(t.bus.Client, struct{}{})
			pollCount++
			interval := retry.Delay(pollCount, time.Millisecond, membership.HeartbeatInterval)
			pollTimer.Reset(interval)
			if 2*interval >= minProgressDelay { // the wait has lasted about that long
				t.writeDrainProgress(ctx)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// writeDrainProgress updates the stored totals during a long drain.
func (t *tracker) writeDrainProgress(ctx context.Context) {
	if record := t.store.Catalog.Active(t.batchID); record != nil && t.hasUnwrittenProgress(record) {
		_ = t.writeProgress(ctx) // the next poll, or the final write, retries it
	}
}

// waitForParts waits, with no timeout, until no provider has a response that is not stored.
// It returns the summary of the parts for the final record, or nil in proxy mode.
func (t *tracker) waitForParts(ctx context.Context, record *batch.Record) (*batch.Native, error) {
	hasRetryStates := func(part *native.Part) bool { return part.RetryStates.ID != "" }
	for record != nil && record.Native != nil {
		parts, err := native.NewPartTable(t.bus).ListByBatch(ctx, t.batchID)
		if err != nil {
			return nil, err
		}
		mayStoreResults := !record.Native.Drained && !t.results.isComplete() && slices.ContainsFunc(parts, hasRetryStates)
		if !mayStoreResults && !slices.ContainsFunc(parts, (*native.Part).IsOpen) {
			return native.Summarize(record.Native.Models, parts, math.MaxUint64), nil
		}
		if record, err = t.waitForRecordChange(ctx, record); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// waitForRecordChange returns the batch's record once it differs from previous, as it does with
// each part. It also returns after writing progress, and after partsPollInterval.
func (t *tracker) waitForRecordChange(ctx context.Context, previous *batch.Record) (*batch.Record, error) {
	var progressDue <-chan time.Time
	pollDue := time.After(partsPollInterval)
	for {
		record := t.store.Catalog.Active(t.batchID)
		if record != previous {
			return record, nil
		}
		if progressDue == nil && t.hasUnwrittenProgress(record) {
			progressDue = time.After(t.getProgressDelay())
		}
		select {
		case <-t.changed:
		case <-progressDue:
			return record, t.writeProgress(ctx)
		case <-pollDue:
			return record, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
