package native

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/schema"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/telemetry"
)

// rescheduleInterval is the period of the scheduler while any rows wait.
const rescheduleInterval = 100 * time.Millisecond

// leader starts every goroutine of one term: a batchWorker for each batch, a
// partWorker for each part, and a task for each assignment of the scheduler. An
// error from any of them ends the term.
type leader struct {
	config    *config.Live
	catalog   *store.Catalog
	telemetry telemetry.Service
	budgets   *escrow.Manager
	log       *slog.Logger
	term      *termState
	scheduler *scheduler
	storage   *storage
	// soleProcessSince is when this process started, if its NATS server is
	// embedded, and otherwise zero. No earlier leader can be running after it.
	soleProcessSince time.Time

	schemas schema.Cache
	tasks   *errgroup.Group
}

func (l *leader) run(ctx context.Context) error {
	l.tasks, ctx = errgroup.WithContext(ctx)
	l.tasks.Go(func() error { return l.runScheduleLoop(ctx) })
	return l.tasks.Wait()
}

func (l *leader) runScheduleLoop(ctx context.Context) error {
	if err := l.catalog.Sync(ctx); err != nil {
		return err
	}
	changes := l.catalog.Subscribe()
	defer changes.Close()
	if err := l.resumeParts(ctx); err != nil {
		return err
	}
	for {
		reloaded := l.config.Reloaded()
		budgetRefreshed := l.budgets.Refreshed()
		l.term.mu.Lock()
		for _, record := range changes.Take() {
			l.applyRecord(ctx, record, nil)
		}
		assignments, hasWaitingRows := l.scheduler.assignQueues(time.Now())
		l.term.mu.Unlock()
		for _, next := range assignments {
			l.tasks.Go(func() error { return l.runAssignment(ctx, next) })
		}
		var reschedule <-chan time.Time
		if hasWaitingRows {
			reschedule = time.After(rescheduleInterval)
		}
		select {
		case <-changes.Ready:
		case <-l.term.changed:
		case <-reloaded:
		case <-budgetRefreshed:
		case <-reschedule:
		case <-ctx.Done():
			return nil
		}
	}
}

// resumeParts loads the parts of earlier terms, including those of ended batches.
func (l *leader) resumeParts(ctx context.Context) error {
	allParts, err := l.storage.parts.ListByBatch(ctx, "*")
	if err != nil {
		return err
	}
	partsByBatch := map[string][]*native.Part{}
	for _, part := range allParts {
		partsByBatch[part.Batch] = append(partsByBatch[part.Batch], part)
	}
	for id, parts := range partsByBatch {
		record := l.catalog.Active(id)
		if record == nil {
			record, err = l.storage.batches.Get(ctx, id)
			if errors.Is(err, store.ErrNotFound) { // it was lost, or NATS has revived deleted parts
				l.log.Warn("ignoring the parts of a batch that has no record", "batch", id)
				continue
			} else if err != nil {
				return err
			}
		}
		l.term.update(func() { l.applyRecord(ctx, record, parts) })
	}
	return nil
}

// applyRecord updates the state of a known batch, or starts a worker for a new
// one with its stored parts. The caller holds term.mu.
func (l *leader) applyRecord(ctx context.Context, record *batch.Record, parts []*native.Part) {
	if state := l.term.batches[record.ID]; state != nil {
		state.setRecord(record)
		return
	}
	isRunningNatively := record.Native != nil && record.Schedule == nil && !record.Status.HasEnded()
	if parts == nil && (!isRunningNatively || record.IsPreparing()) {
		return
	}
	state := newBatchState(l.term, record, slices.Clone(parts), l.telemetry.NewGenerations(record))
	l.term.batches[record.ID] = state
	worker := &batchWorker{batch: state, storage: l.storage}
	l.tasks.Go(func() error {
		if err := worker.recoverQueues(ctx); err != nil {
			return err
		}
		for _, part := range parts {
			l.startPartWorker(ctx, state, part)
		}
		if err := worker.run(ctx); err != nil || ctx.Err() != nil {
			return err
		}
		l.term.update(func() {
			delete(l.term.batches, state.id)
			l.scheduler.fairQueue.DeleteBatch(state.id)
		})
		return nil
	})
}

func (l *leader) runAssignment(ctx context.Context, next assignment) (err error) {
	defer panics.Recover(&err)
	queue := next.queue
	if next.isTransfer() {
		err = l.storage.transferRows(ctx, queue)
	} else {
		err = l.submitPart(ctx, next)
	}
	if err != nil {
		return err // the queue stays assigned, because it is unknown what was stored
	}
	queue.batch.update(func() { queue.isAssigned = false })
	return nil
}

// submitPart builds one part from the first rows of a queue and sends it to the provider.
func (l *leader) submitPart(ctx context.Context, next assignment) error {
	state := next.queue.batch
	builder := &partBuilder{
		assignment:  next,
		api:         next.client.newAPI(next.record, next.route.UpstreamModel),
		bareAPI:     next.client.newBareAPI(next.record, next.route.UpstreamModel),
		storage:     l.storage,
		schemas:     &l.schemas,
		reservation: partReservation{account: l.budgets.FindAccount(state.workspace)},
	}
	defer builder.close()
	buildCtx, releaseMemory := l.storage.buffers.NewContext(ctx, buffer.Input, state.workspace)
	defer releaseMemory()
	part, request, err := builder.buildPart(buildCtx)
	releaseMemory() // the content is on disk
	if part == nil {
		return err
	}
	if err := l.storage.addPart(ctx, state, part); err != nil {
		return err
	}
	if part.Reserved > 0 {
		if err := l.storage.publishStatus(ctx, state); err != nil {
			return err
		}
		builder.reservation.close(state.id)
	}
	sender := l.newPartWorker(state, part)
	sender.client = next.client
	sender.api = next.client.newPartAPI(next.record, part)
	state.update(func() { next.queue.bisection.undecidedPartID = part.ID })
	if err := sender.sendPart(ctx, request); err != nil {
		return err
	}
	l.startPartWorker(ctx, state, sender.part)
	return nil
}

func (l *leader) newPartWorker(state *batchState, part *native.Part) *partWorker {
	return &partWorker{
		batch:            state,
		term:             l.term,
		storage:          l.storage,
		config:           l.config,
		schemas:          &l.schemas,
		log:              l.log.With("batch", state.id, "upstream", part.Upstream),
		soleProcessSince: l.soleProcessSince,
		part:             part,
		pollingSince:     time.Now(),
		foreignBatchIDs:  map[string]bool{},
	}
}

func (l *leader) startPartWorker(ctx context.Context, state *batchState, part *native.Part) {
	if needsWorker(part) {
		l.tasks.Go(func() error { return l.newPartWorker(state, part).run(ctx) })
	}
}
