// Package aggregate consumes RESULTS, indexes the first result of each row, and ends a batch
// when every row has a result or the batch has stopped.
//
// All state is derived from the stream, in stream order. A new leader therefore computes the
// same totals, and a deposed one cannot contradict it.
//
// The aggregator routes each result group to the resultSet of its batch. One tracker for each
// batch writes its progress, its files and its final record.
package aggregate

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/notifier/internal/resultindex"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
	"github.com/barge/barge/shared/telemetry"
)

// Dependencies are the parameters of Run.
type Dependencies struct {
	Bus        *bus.Bus
	Store      *store.Store
	Membership *membership.Tracker
	Config     *config.Live
	Telemetry  telemetry.Service
	Log        *slog.Logger
	Buffers    *buffer.Pool
	// ScratchDir is the parent directory of the result index.
	ScratchDir string
}

type aggregator struct {
	ctx            context.Context // of tasks; done when Run is about to return
	tasks          *errgroup.Group
	bus            *bus.Bus
	catalog        *store.Catalog
	index          *resultindex.Index
	newTracker     func(*batch.Record) *tracker
	purgeRequested syncutil.Signal

	mu           sync.Mutex
	trackers     map[string]*tracker // by batch id
	lastSequence uint64              // of the last group that was handled
	pendingPurge map[string]uint64   // the last sequence of each ended batch that has groups in RESULTS
}

// Run aggregates results until ctx is done or a NATS or index operation fails.
func Run(ctx context.Context, deps Dependencies) error {
	index, err := resultindex.Open(deps.ScratchDir, deps.Bus.Disk, deps.Log)
	if err != nil {
		return err
	}
	defer index.Close()
	tasks, ctx := errgroup.WithContext(ctx)
	a := newAggregator(ctx, tasks, index, deps)

	server := rpc.NewServer(deps.Bus.Conn)
	defer server.Close()
	api.ReadResults.Serve(server, deps.Log, a.readResults)

	tasks.Go(server.Ready)
	tasks.Go(a.followBatches)
	tasks.Go(a.runPurgeLoop)
	tasks.Go(a.runIndexErasure)
	tasks.Go(func() error { return deps.Bus.FollowResults(ctx, "*", 0, false, a.handleGroup) })
	return tasks.Wait()
}

func newAggregator(
	ctx context.Context,
	tasks *errgroup.Group,
	index *resultindex.Index,
	deps Dependencies,
) *aggregator {
	a := &aggregator{
		ctx:            ctx,
		tasks:          tasks,
		bus:            deps.Bus,
		catalog:        deps.Store.Catalog,
		index:          index,
		purgeRequested: syncutil.NewSignal(),
		trackers:       map[string]*tracker{},
		pendingPurge:   map[string]uint64{},
	}
	metrics := newCounters(deps.Telemetry, deps.Config)
	writer := &indexWriter{index: index, counters: metrics}
	a.newTracker = func(record *batch.Record) *tracker {
		return &tracker{
			bus:              deps.Bus,
			store:            deps.Store,
			membership:       deps.Membership,
			telemetry:        deps.Telemetry,
			log:              deps.Log,
			buffers:          deps.Buffers,
			counters:         metrics,
			getProgressDelay: a.getProgressDelay,
			onEnded:          a.removeTracker,
			batchID:          record.ID,
			trace:            record.Trace,
			results:          newResultSet(writer, record),
			changed:          syncutil.NewSignal(),
			done:             make(chan struct{}),
		}
	}
	return a
}

// followBatches notifies the tracker of each batch whose record changes.
func (a *aggregator) followBatches() error {
	changes := a.catalog.Subscribe()
	defer changes.Close()
	for {
		select {
		case <-a.ctx.Done():
			return nil
		case <-changes.Ready:
		}
		for _, record := range changes.Take() {
			if t := a.getOrStartTracker(record.ID); t != nil {
				t.changed.Notify()
			}
		}
	}
}

// getOrStartTracker returns nil if the batch has no tracker and is unknown, ended, a template or without rows.
func (a *aggregator) getOrStartTracker(batchID string) *tracker {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.trackers[batchID]; t != nil {
		return t
	}
	record := a.catalog.Active(batchID)
	if record == nil || record.Status == batch.Scheduled || record.IsWaitingForInput() {
		return nil
	}
	t := a.newTracker(record)
	a.trackers[batchID] = t
	a.tasks.Go(func() error { return t.run(a.ctx) })
	return t
}

// removeTracker removes the tracker of an ended batch, and schedules the purge of its groups.
func (a *aggregator) removeTracker(t *tracker) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.trackers, t.batchID)
	if lastSequence := t.results.lastSequence.Load(); lastSequence > 0 {
		a.pendingPurge[t.batchID] = max(a.pendingPurge[t.batchID], lastSequence)
		a.purgeRequested.Notify()
	}
}

// getProgressDelay returns the delay between a change of a batch's totals and their write.
func (a *aggregator) getProgressDelay() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return max(minProgressDelay, time.Duration(len(a.trackers))*progressDelayPerBatch)
}

// handleGroup passes a message of RESULTS to its batch's tracker, or else schedules its purge.
func (a *aggregator) handleGroup(sequence uint64, msg *nats.Msg) (more bool, err error) {
	defer panics.Recover(&err)
	batchID := bus.ParseBatchID(msg.Subject)
	t := a.getOrStartTracker(batchID)
	if t == nil && a.catalog.Batch(batchID) == nil { // the catalog may lag behind RESULTS
		if err := a.catalog.Sync(a.ctx); err != nil {
			return false, err
		}
	}
	if t == nil {
		t = a.getOrStartTracker(batchID)
	}
	if t != nil {
		if err := t.results.addGroup(sequence, msg); err != nil {
			return false, fmt.Errorf("index result group %d: %w", sequence, err)
		}
		t.changed.Notify()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastSequence = sequence
	if a.trackers[batchID] == nil {
		a.pendingPurge[batchID] = sequence
		a.purgeRequested.Notify()
	}
	return true, nil
}
