package aggregate

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/retry"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
	"github.com/barge/barge/shared/telemetry"
)

const (
	// Totals are written at least minProgressDelay after they change, so that a short batch
	// needs only its final write. progressDelayPerBatch bounds the write rate of all batches.
	minProgressDelay      = 100 * time.Millisecond
	progressDelayPerBatch = 2 * time.Millisecond

	initialRetryDelay = 250 * time.Millisecond
	maxRetryDelay     = 15 * time.Second
)

// tracker writes the progress of one batch, and ends the batch.
type tracker struct {
	bus              *bus.Bus
	store            *store.Store
	membership       *membership.Tracker
	telemetry        telemetry.Service
	log              *slog.Logger
	buffers          *buffer.Pool
	counters         *counters
	getProgressDelay func() time.Duration
	onEnded          func(*tracker) // called once the catalog shows the batch as ended

	batchID string
	trace   string // the batch's span
	results *resultSet
	changed syncutil.Signal // results or the batch's record changed
	done    chan struct{}   // closed when run returns
}

// run tracks the batch until it has ended. It retries every error but errIndexStale, so that
// one batch's failure, such as no disk space for its files, does not affect the others.
func (t *tracker) run(ctx context.Context) error {
	defer close(t.done)
	isRetryable := func(err error) bool {
		if errors.Is(err, errIndexStale) {
			return false
		}
		if ctx.Err() == nil {
			t.log.Error("cannot update a batch; retrying", "batch", t.batchID, "error", err)
		}
		return true
	}
	loop := retry.Loop{InitialDelay: initialRetryDelay, MaxDelay: maxRetryDelay, IsRetryable: isRetryable}
	if _, err := loop.Run(ctx, func() (struct{}, error) { return struct{}{}, t.followBatch(ctx) }); err != nil {
		return err
	}
	return t.cleanUp(ctx)
}

// followBatch returns nil once the catalog shows the batch as ended.
func (t *tracker) followBatch(ctx context.Context) (err error) {
	defer panics.Recover(&err)
	var progressDue <-chan time.Time
	for hasEnded := false; ; {
		record := t.store.Catalog.Active(t.batchID)
		switch {
		case record == nil:
			return nil
		case hasEnded: // the catalog lags behind the final write
		case t.results.isComplete() || record.FinalStatus != "":
			if err := t.endInSpan(ctx, record); err != nil {
				return err
			}
			hasEnded = true
			progressDue = nil
		case progressDue == nil && t.hasUnwrittenProgress(record):
			progressDue = time.After(t.getProgressDelay())
		}
		select {
		case <-t.changed:
		case <-progressDue:
			progressDue = nil
			if err := t.writeProgress(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *tracker) hasUnwrittenProgress(record *batch.Record) bool {
	return t.results.isAfter(&record.Totals)
}

func (t *tracker) writeProgress(ctx context.Context) error {
	totals := t.results.cloneTotals()
	_, err := t.store.Batches.Update(ctx, t.batchID, func(r *batch.Record) error {
		r.UpdateProgress(totals.buildTotals())
		return nil
	})
	return err
}

// catchUp returns once t.results has every group of the batch that was stored before the
// call, or once run has returned.
func (t *tracker) catchUp(ctx context.Context) error {
	storedSequence, err := t.bus.LastResultSequence(ctx, t.batchID)
	if err != nil {
		return err
	}
	for {
		advanced := t.results.advanced.Next()
		if t.results.lastSequence.Load() >= storedSequence {
			return nil
		}
		select {
		case <-advanced:
		case <-t.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// cleanUp reports the end of the batch, and deletes the results that its files now contain.
func (t *tracker) cleanUp(ctx context.Context) error {
	totals := t.results.seal()
	t.onEnded(t)
	t.reportEnd(ctx, &totals)
	for _, ref := range t.results.largeBlobs {
		if err := t.store.Blobs.Delete(ctx, ref); err != nil {
			t.log.Warn("cannot delete a large result's blob; the next sweep will", "batch", t.batchID, "error", err)
		}
	}
	return t.results.clearIndex()
}
