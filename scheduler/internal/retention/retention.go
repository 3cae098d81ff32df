// Package retention deletes expired files, batches and uploads, and the data that
// interrupted writes and deletes left behind.
package retention

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

const (
	expiryInterval = 5 * time.Second
	sweepInterval  = time.Hour
	retryDelay     = time.Minute
	// maxConcurrentDeletes lets retention keep up with batches that are created concurrently.
	maxConcurrentDeletes = 16
)

// Cleaner runs the deletion tasks.
type Cleaner struct {
	config            *config.Live
	bus               *bus.Bus
	store             *store.Store
	log               *slog.Logger
	processStartedAt  time.Time
	publishedRevision uint64 // the event publisher's offset, as RemoveTombstones last read it
}

// NewCleaner returns a Cleaner for the data in records. With an embedded server, a write from before
// processStartedAt counts as finished or abandoned.
func NewCleaner(
	cfg *config.Live, natsBus *bus.Bus, records *store.Store, log *slog.Logger, processStartedAt time.Time,
) *Cleaner {
	return &Cleaner{config: cfg, bus: natsBus, store: records, log: log, processStartedAt: processStartedAt}
}

// Run deletes data until ctx ends. No deletion is urgent, so a failure is logged and
// retried: it must not stop the other tasks, or the scheduler's ticks and deadlines.
func (c *Cleaner) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { c.runPeriodically(ctx, c.Sweep, sweepInterval, "orphaned data") })
	tasks.Go(func() { c.runPeriodically(ctx, c.Expire, expiryInterval, "expired files and batches") })
	tasks.Go(func() { c.runPeriodically(ctx, c.RemoveTombstones, tombstoneInterval, "tombstones") })
	tasks.Go(func() { c.runUploadExpiry(ctx) })
	tasks.Go(func() { c.runErasure(ctx) })
	tasks.Wait()
}

// deleteFunc returns how many objects it deleted, also with an error.
type deleteFunc func(ctx context.Context, now time.Time) (deletedCount int, err error)

func (c *Cleaner) runPeriodically(
	ctx context.Context, deleteData deleteFunc, interval time.Duration, description string,
) {
	for delay := time.Duration(0); syncutil.Sleep(ctx, delay) == nil; {
		deletedCount, err := deleteData(ctx, time.Now())
		if deletedCount > 0 {
			c.log.Info("deleted "+description, "count", deletedCount)
		}
		delay = interval
		if err != nil && ctx.Err() == nil {
			delay = min(interval, retryDelay)
			c.log.Warn("cannot delete "+description+"; will retry", "retry_delay", delay, "error", err)
		}
	}
}

// Expire deletes the files past their expiry. With a retention setting it also
// deletes the batches that ended, and the uploaded files that were created,
// longer ago than that. It postpones a batch, and its files, while another has yet to read its results.
func (c *Cleaner) Expire(ctx context.Context, now time.Time) (deletedCount int, err error) {
	retention := c.config.Get().Retention
	isNeeded := reuse.FindNeededBatches(c.store.Catalog)
	deletes := newDeleteGroup(ctx)
	for _, file := range c.store.Catalog.ListExpiredFiles(now) {
		if !isNeeded[file.BatchID] {
			deletes.start(c.store.DeleteFile, file.ID)
		}
	}
	if retention == 0 {
		return deletes.wait()
	}
	// An id is older than its record, so each scan stops at the first id after cutoff.
	cutoff := now.Add(-retention)
	for entry := range c.store.Catalog.Batches(store.OldestFirst, "") {
		if createdAt, _ := ids.Batch.Time(entry.ID); createdAt.After(cutoff) {
			break
		}
		if !entry.Deleted && entry.Status.HasEnded() && !entry.EndedAt.After(cutoff) && !isNeeded[entry.ID] {
			deletes.start(c.store.DeleteBatch, entry.ID)
		}
	}
	for file := range c.store.Catalog.Files(store.OldestFirst, "") {
		if createdAt, _ := ids.File.Time(file.ID); createdAt.After(cutoff) {
			break
		}
		if file.ExpiresAt.IsZero() && file.BatchID == "" && file.CreatedAt.Before(cutoff) {
			deletes.start(c.store.DeleteFile, file.ID)
		}
	}
	return deletes.wait()
}

func (c *Cleaner) deleteFiles(ctx context.Context, shouldDelete func(*batch.File) bool) (deletedCount int, err error) {
	deletes := newDeleteGroup(ctx)
	for file := range c.store.Catalog.Files(store.OldestFirst, "") {
		if shouldDelete(file) {
			deletes.start(c.store.DeleteFile, file.ID)
		}
	}
	return deletes.wait()
}

// deleteGroup runs deletes concurrently, and starts none after one has failed.
type deleteGroup struct {
	ctx          context.Context
	tasks        *errgroup.Group
	deletedCount atomic.Int64
}

func newDeleteGroup(ctx context.Context) *deleteGroup {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(maxConcurrentDeletes)
	return &deleteGroup{ctx: ctx, tasks: tasks}
}

func (g *deleteGroup) start(deleteByID func(ctx context.Context, id string) error, id string) {
	g.tasks.Go(func() error {
		if err := g.ctx.Err(); err != nil {
			return err
		}
		if err := deleteByID(g.ctx, id); err != nil {
			return err
		}
		g.deletedCount.Add(1)
		return nil
	})
}

func (g *deleteGroup) wait() (deletedCount int, err error) {
	err = g.tasks.Wait()
	return int(g.deletedCount.Load()), err
}
