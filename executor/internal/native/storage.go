package native

import (
	"context"
	"errors"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
)

const spoolBufferBytes = 256 << 10

// storage is native mode's access to NATS and the local disk. It has no state of its own.
type storage struct {
	config           *config.Live
	bus              *bus.Bus
	batches          store.Table[batch.Record]
	blobs            *blob.Store
	parts            native.PartTable
	disk             *disk.Guard
	buffers          *buffer.Pool
	scratchDirectory string
}

func (s *storage) newSpool(use disk.Use) *spool.File {
	return spool.New(spool.Options{Directory: s.scratchDirectory, MemoryLimit: spoolBufferBytes, Guard: s.disk, Use: use})
}

// addPart numbers and stores a new part, and appends it to state.
func (s *storage) addPart(ctx context.Context, state *batchState, part *native.Part) error {
	state.addPartMu.Lock()
	defer state.addPartMu.Unlock()
	part.Batch = state.id
	part.Number = state.readPartCount()
	part.RowCount = len(part.Rows)
	part.CreatedAt = time.Now()
	if err := s.parts.Add(ctx, part); err != nil {
		return err
	}
	state.update(func() { state.parts = append(state.parts, part) })
	return nil
}

// transferRows moves the first rows of queue to proxy mode. It stores them as a
// Live part, which the producer reads.
func (s *storage) transferRows(ctx context.Context, queue *modelQueue) (err error) {
	state := queue.batch
	part := &native.Part{ID: ids.Part.New(), State: native.Live, Model: queue.model}
	var retryStates []native.RetryState
	state.update(func() {
		queue.releaseSuspects()
		part.Rows = queue.peekRows(config.MaxPartRows)
		queue.rows = queue.rows[len(part.Rows):]
		for _, row := range part.Rows {
			if retryState, found := state.retryStates[row]; found {
				retryStates = append(retryStates, retryState)
				delete(state.retryStates, row)
			}
		}
	})
	if part.RetryStates, err = native.WriteRetryStates(ctx, s.blobs, state.id, retryStates); err != nil {
		return err
	}
	return s.addPart(ctx, state, part)
}

// ignoreErrorIfEnded returns cause, or nil if the batch has ended, since its
// input and results may then be deleted under a reader. If cause is
// blob.ErrNotFound, it fails a running batch and returns nil.
func (s *storage) ignoreErrorIfEnded(ctx context.Context, batchID string, cause error) error {
	if cause == nil {
		return nil
	}
	isInputMissing := errors.Is(cause, blob.ErrNotFound)
	record, err := s.batches.Update(ctx, batchID, func(record *batch.Record) error {
		if isInputMissing {
			record.Fail("Its stored rows cannot be read; run barge check.", time.Now())
		}
		return nil
	})
	if err == nil && (isInputMissing || record.Status.HasEnded()) {
		return nil
	}
	return cause
}
