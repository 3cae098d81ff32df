package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

// lossDetector detects the data losses on an external NATS server that a start would make worse. It replaces
// package integrity, which needs access to the server's files.
type lossDetector struct {
	bus   *bus.Bus
	store *store.Store
	log   *slog.Logger
}

// run performs the checks that serviceNames need, and retries while they fail with a transient error.
func (d lossDetector) run(ctx context.Context, serviceNames []string) error {
	for {
		var err error
		if slices.Contains(serviceNames, serviceNotifier) {
			err = d.checkResultsHaveRecords(ctx)
		}
		if err == nil && slices.Contains(serviceNames, serviceIngest) {
			err = d.pauseBatchesWithLostResults(ctx)
		}
		if !natsutil.IsTransient(err) {
			return err
		}
		if err := syncutil.Sleep(ctx, reconnectDelay); err != nil {
			return err
		}
	}
}

// checkResultsHaveRecords fails if the notifier would purge the results of a
// batch whose record is lost. A deleted batch keeps its record until its results are purged.
func (d lossDetector) checkResultsHaveRecords(ctx context.Context) error {
	subjects, err := d.bus.CountBySubject(ctx, d.bus.ResultStream, bus.ResultSubject("*"))
	if err != nil {
		return err
	}
	for subject := range subjects {
		id := bus.ParseBatchID(subject)
		if d.store.Catalog.Batch(id) != nil {
			continue
		}
		_, err := d.store.Batches.Get(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("the data on NATS is damaged: %s has results in %s but no record in %s. "+
				"Nothing was deleted. Restore a backup; or run barge backup --nats, barge restore --data and "+
				"barge check --repair; or discard the results by purging the subject %s",
				id, bus.ResultsStreamName, bus.RecordsStreamName, subject)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// pauseBatchesWithLostResults prevents a second payment for rows that a batch has counted as finished.
func (d lossDetector) pauseBatchesWithLostResults(ctx context.Context) error {
	records := d.store.Catalog.AllActive() // before the scan, which then has every result that they count
	storedRows := map[string]*bitset.BitSet{}
	for _, record := range records {
		storedRows[record.ID] = &bitset.BitSet{}
	}
	_, err := d.bus.ScanStoredRowsByBatch(ctx, "*", 0, func(batchID string, row int) {
		if rows := storedRows[batchID]; rows != nil {
			rows.Set(uint(row))
		}
	})
	if err != nil {
		return err
	}
	for _, record := range records {
		lostCount := record.DoneCount() - int(storedRows[record.ID].Count())
		if lostCount <= 0 || record.IsStopped() {
			continue
		}
		reason := fmt.Sprintf("NATS has lost at least %d results of this batch. "+
			"Resuming it runs and pays for those rows again.", lostCount)
		updated, err := d.store.Batches.Update(ctx, record.ID, func(r *batch.Record) error {
			if r.IsStopped() { // it has ended since, and its results were purged
				return nil
			}
			r.Totals = batch.Totals{Spend: r.Spend} // the notifier counts the stored results again
			return r.PauseWithReason(reason, time.Now())
		})
		if err != nil {
			return err
		}
		if updated.IsPaused() {
			d.log.Error("paused a batch because the data on NATS is damaged", "batch", record.ID, "lost_results", lostCount)
		}
	}
	return d.store.Catalog.Sync(ctx)
}
