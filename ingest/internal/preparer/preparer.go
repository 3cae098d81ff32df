// Package preparer finds the rows of a new batch that need no call, before either execution mode starts one. It stores
// a result for each reused row and a reference for each duplicate, so both modes skip those rows as finished.
//
// It has no state but RESULTS and the record's Preparation, so a new leader repeats an unfinished preparation.
package preparer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/retry"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/store"
)

const (
	initialRetryDelay = 250 * time.Millisecond
	maxRetryDelay     = 15 * time.Second

	// A preparation's memory grows with its rows and those of its sources. Above maxSmallRowCount, one runs at a time.
	maxSmallRowCount     = 500_000
	maxSmallPreparations = 4
)

// Dependencies are the parameters of Run.
type Dependencies struct {
	Config *config.Live
	Bus    *bus.Bus
	Store  *store.Store
	Log    *slog.Logger
	// ScratchDir holds a copy of the results that are being reused.
	ScratchDir string
}

type preparer struct {
	Dependencies
	smallSlots *semaphore.Weighted
	largeSlot  *semaphore.Weighted
	tasks      sync.WaitGroup

	// By batch id. Only Run accesses them.
	waitingBatches map[string]waitingBatch
	cancelFuncs    map[string]context.CancelFunc
}

// waitingBatch is a batch with a source that has not ended.
type waitingBatch struct {
	record   *batch.Record
	sourceID string
}

// Run prepares each batch that needs it, until ctx ends or the catalog cannot be synced.
func Run(ctx context.Context, deps Dependencies) error {
	p := &preparer{
		Dependencies:   deps,
		smallSlots:     semaphore.NewWeighted(maxSmallPreparations),
		largeSlot:      semaphore.NewWeighted(1),
		waitingBatches: map[string]waitingBatch{},
		cancelFuncs:    map[string]context.CancelFunc{},
	}
	if err := deps.Store.Catalog.Sync(ctx); err != nil {
		return err
	}
	defer p.tasks.Wait()
	changes := deps.Store.Catalog.Subscribe()
	defer changes.Close()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changes.Ready:
		}
		for _, record := range changes.Take() {
			p.applyRecord(ctx, record)
		}
	}
}

func (p *preparer) applyRecord(ctx context.Context, record *batch.Record) {
	cancel := p.cancelFuncs[record.ID]
	switch {
	case !record.IsPreparing():
		delete(p.waitingBatches, record.ID)
		delete(p.cancelFuncs, record.ID)
		if cancel != nil {
			cancel()
		}
	case cancel == nil:
		p.startIfSourcesEnded(ctx, record)
	}
	if !record.Status.HasEnded() {
		return
	}
	for _, waiting := range p.waitingBatches {
		if waiting.sourceID == record.ID {
			p.startIfSourcesEnded(ctx, waiting.record)
		}
	}
}

func (p *preparer) startIfSourcesEnded(ctx context.Context, record *batch.Record) {
	sources := reuse.ListSources(p.Store.Catalog, record)
	for _, source := range sources {
		if !source.Status.HasEnded() {
			p.waitingBatches[record.ID] = waitingBatch{record: record, sourceID: source.ID}
			return
		}
	}
	delete(p.waitingBatches, record.ID)
	ctx, p.cancelFuncs[record.ID] = context.WithCancel(ctx)
	p.tasks.Go(func() { p.prepareWithRetries(ctx, record, sources) })
}

// prepareWithRetries retries every error, so that one batch's failure, such as no disk space, affects no other.
func (p *preparer) prepareWithRetries(ctx context.Context, record *batch.Record, sources []*store.BatchEntry) {
	logError := func(err error) bool {
		if ctx.Err() == nil {
			p.Log.Error("cannot prepare a batch; retrying", "batch", record.ID, "error", err)
		}
		return true
	}
	loop := retry.Loop{InitialDelay: initialRetryDelay, MaxDelay: maxRetryDelay, IsRetryable: logError}
	// The loop ends with an error only when ctx does.
	_, _ = loop.Run(ctx, func() (struct{}, error) { return struct{}{}, p.prepareBatch(ctx, record, sources) })
}

// prepareBatch stores the copies, and then lets the other rows start. It fails the batch if no retry could succeed.
func (p *preparer) prepareBatch(ctx context.Context, record *batch.Record, sources []*store.BatchEntry) error {
	err := panics.Catch(func() error { return p.storeCopies(ctx, record, sources) })
	var failure string
	switch deleted, isDeleted := errors.AsType[*deletedSourceError](err); {
	case isDeleted:
		failure = deleted.Error()
	case errors.Is(err, panics.ErrRecovered):
		failure = "Barge could not search its rows for duplicates: " + err.Error()
	case err != nil:
		return err
	}
	_, err = p.Store.Batches.Update(ctx, record.ID, func(stored *batch.Record) error {
		if stored.IsPreparing() && failure != "" {
			stored.Fail(failure, time.Now())
		} else if stored.IsPreparing() {
			stored.Preparation = batch.PreparationDone
		}
		return nil
	})
	return err
}
