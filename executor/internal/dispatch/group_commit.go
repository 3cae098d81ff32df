package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/barge/barge/executor/internal/resultwriter"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/syncutil"
)

const (
	// writeTimeoutStep is the timeout of the first attempt of a write. It is short, because a NATS server that
	// restarts never replies. Each further attempt adds as much, up to maxWriteTimeout, so a slow disk also succeeds.
	writeTimeoutStep = 3 * time.Second
	maxWriteTimeout  = time.Minute
	// groupCommitDelay is how long a result waits to share an fsync with those of the calls in flight.
	groupCommitDelay = time.Millisecond
)

// pendingWrite is what a batch has to store next.
type pendingWrite struct {
	rows    []*row
	charges result.Charges
	cost    batch.Money // of both, as reserved in batchState.budget
}

func (w *pendingWrite) isEmpty() bool { return len(w.rows) == 0 && len(w.charges) == 0 }

// finishRow queues r for writeResults, which reads it without e.mu. Only r.deliveries may change afterwards.
func (e *Engine) finishRow(r *row) {
	r.setState(stateFinished)
	r.retry = r.totalRetryState()
	r.batch.pending.rows = append(r.batch.pending.rows, r)
	e.startWriter(r.batch)
}

// startWriter runs writeResults if b has something to store.
func (e *Engine) startWriter(b *batchState) {
	if !b.isWriting && !b.pending.isEmpty() {
		b.isWriting = true
		b.writeStartedAt = time.Now()
		e.writerCount++
		e.workers.Go(func() { e.writeResults(b) })
	}
}

// writeResults stores the charges and finished rows of b, and acks the rows, until there are none. Each group holds
// what ended while the previous group was written.
func (e *Engine) writeResults(b *batchState) {
	writer := resultwriter.New(b.resultStore, e.deps.Config, b.id, b.spans)
	defer writer.Close()
	for pending := e.takePendingWrite(b); !pending.isEmpty(); {
		storedCount, err := writeGroup(e.storeCtx, writer, &pending)
		if err != nil {
			return // storeCtx is cancelled, and NATS will redeliver the rows
		}
		e.update(func(now time.Time) {
			for _, r := range pending.rows[:storedCount] {
				b.storedRows.Set(uint(r.number))
				e.releaseRow(r, ack)
			}
			if storedCount == len(pending.rows) && pending.cost > 0 {
				b.budget.account.MarkStored(b.id, pending.cost)
				b.budget.isBlocked = false
			}
			b.writeError = nil
			b.writeStartedAt = now
			if e.storageFailure != nil {
				e.checkStorage(now)
			}
		})
		pending.rows = pending.rows[storedCount:]
		pending.charges = nil
		if pending.isEmpty() {
			pending = e.takePendingWrite(b)
		}
	}
}

// takePendingWrite first waits up to groupCommitDelay for the rows in flight. If it returns an empty write, it has
// cleared b.isWriting.
func (e *Engine) takePendingWrite(b *batchState) pendingWrite {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !b.pending.isEmpty() && b.activity.InFlight > 0 {
		drained := b.inFlightDrained.Next()
		e.mu.Unlock()
		select {
		case <-drained:
		case <-time.After(groupCommitDelay):
		}
		e.mu.Lock()
	}
	pending := b.pending
	b.pending = pendingWrite{}
	b.writeStartedAt = time.Now()
	if pending.isEmpty() {
		b.isWriting = false
		e.writerCount--
		e.bufferEmptied.Notify()
	}
	return pending
}

// writeGroup stores the charges of pending, and the results of as many leading rows as fit one group.
func writeGroup(ctx context.Context, writer *resultwriter.Writer, pending *pendingWrite) (storedCount int, err error) {
	for _, charge := range pending.charges {
		writer.AddCharge(charge)
	}
	for _, r := range pending.rows {
		resultRow := r.takeResultRow()
		if err := writer.Add(ctx, &resultRow); err != nil {
			return 0, err
		}
		if writer.IsFull() {
			break
		}
	}
	storedRows, err := writer.Flush(ctx)
	return len(storedRows), err
}

// retryingStore is a resultwriter.Store whose methods return an error only after their ctx is cancelled.
type retryingStore struct {
	store   resultwriter.Store
	catalog Catalog
	onError func(error) // called after each failed attempt
}

func (e *Engine) newRetryingStore(b *batchState) *retryingStore {
	onError := func(err error) {
		e.update(func(now time.Time) {
			b.writeError = err
			e.checkStorage(now)
		})
	}
	return &retryingStore{store: e.deps.Results, catalog: e.deps.Catalog, onError: onError}
}

func (s *retryingStore) StoreResults(ctx context.Context, batchID string, rowNumbers []int, group []byte) error {
	return s.retryWrite(ctx, batchID, func(ctx context.Context) error {
		return s.store.StoreResults(ctx, batchID, rowNumbers, group)
	})
}

func (s *retryingStore) OffloadLine(ctx context.Context, batchID string, r *result.Result) error {
	return s.retryWrite(ctx, batchID, func(ctx context.Context) error { return s.store.OffloadLine(ctx, batchID, r) })
}

// retryWrite repeats write until it succeeds, or until the batch has ended and no longer needs it.
func (s *retryingStore) retryWrite(ctx context.Context, batchID string, write func(context.Context) error) error {
	var timeout time.Duration
	for s.catalog.Active(batchID) != nil {
		timeout = min(timeout+writeTimeoutStep, maxWriteTimeout)
		attemptCtx, cancel := context.WithTimeout(ctx, timeout)
		err := write(attemptCtx)
		cancel()
		if err == nil {
			break
		}
		s.onError(err)
		if cancelErr := syncutil.Sleep(ctx, natsRetryDelay); cancelErr != nil {
			return errors.Join(err, cancelErr)
		}
	}
	return nil
}
