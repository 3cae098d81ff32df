package native

import (
	"slices"
	"strings"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/syncutil"
	"github.com/barge/barge/shared/telemetry"
)

// batchState is the leader's state for the native rows of one batch.
type batchState struct {
	term          *termState
	id            string
	workspace     string
	spans         *telemetry.Generations
	changed       syncutil.Signal    // wakes the batchWorker
	recordChanged syncutil.Broadcast // wakes the partWorkers
	addPartMu     sync.Mutex         // held from numbering a part until it is in parts
	publishMu     sync.Mutex         // held by publishStatus

	// term.mu guards the fields below.
	record      *batch.Record
	isRecovered bool
	isDrained   bool
	parts       []*native.Part            // by number; each is immutable, and replaced on a change
	partErrors  map[int]*batch.NativeWait // by part number
	queues      []*modelQueue             // sorted by model
	retryStates map[int]native.RetryState // by row
	// lastFailures has each row that is waiting for a retry with a control row, and its latest failure that counted.
	lastFailures      map[int]signature
	transientFailures map[signature]bool // a row has succeeded after each of them
	// storedRows has the rows that had a result at recovery, and those stored by this term.
	storedRows bitset.BitSet
}

func newBatchState(
	term *termState,
	record *batch.Record,
	parts []*native.Part,
	spans *telemetry.Generations,
) *batchState {
	return &batchState{
		term:        term,
		id:          record.ID,
		workspace:   record.Workspace,
		spans:       spans,
		changed:     syncutil.NewSignal(),
		record:      record,
		parts:       parts,
		partErrors:  map[int]*batch.NativeWait{},
		retryStates: map[int]native.RetryState{},

		lastFailures:      map[int]signature{},
		transientFailures: map[signature]bool{},
	}
}

// update calls change with term.mu held, and wakes the scheduler and the batchWorker.
func (b *batchState) update(change func()) {
	b.term.update(change)
	b.changed.Notify()
}

// readRecord acquires term.mu and returns the latest record.
func (b *batchState) readRecord() *batch.Record {
	return b.term.readLocked(func() *batch.Record { return b.record })
}

// readPartCount acquires term.mu and returns the number of parts.
func (b *batchState) readPartCount() int {
	return b.term.readLocked(func() int { return len(b.parts) })
}

// readRetryState acquires term.mu and returns the state that row carries from earlier attempts, if any.
func (b *batchState) readRetryState(row int) retrypolicy.State {
	state := b.term.readLocked(func() native.RetryState { return b.retryStates[row] })
	state.Row = row
	return retrypolicy.State(state)
}

// The caller of each method below holds term.mu.

func (b *batchState) setRecord(record *batch.Record) {
	if !b.record.Status.HasEnded() && record.Revision > b.record.Revision {
		b.record = record
		b.recordChanged.Notify()
		b.changed.Notify()
	}
}

// getQueue creates the queue of model if it does not exist.
func (b *batchState) getQueue(model string) *modelQueue {
	compareModel := func(queue *modelQueue, model string) int { return strings.Compare(queue.model, model) }
	index, found := slices.BinarySearchFunc(b.queues, model, compareModel)
	if !found {
		b.queues = slices.Insert(b.queues, index, &modelQueue{batch: b, model: model})
	}
	return b.queues[index]
}

func (b *batchState) markStored(rows []int) {
	for _, row := range rows {
		b.storedRows.Set(uint(row))
		delete(b.retryStates, row)
		delete(b.lastFailures, row)
	}
}

// requeueRows queues each of rows that has no result: for the model of its retry state, or else for model.
func (b *batchState) requeueRows(rows []int, model string, areOversized bool) {
	for _, row := range rows {
		if b.storedRows.Test(uint(row)) {
			continue
		}
		nextModel := model
		if state, found := b.retryStates[row]; found {
			nextModel = state.Model
		}
		queue := b.getQueue(nextModel)
		if areOversized {
			queue.oversizedRows = append(queue.oversizedRows, row)
		} else {
			queue.rows = append(queue.rows, row)
		}
	}
}

func (b *batchState) hasAssignedQueue() bool {
	return slices.ContainsFunc(b.queues, func(queue *modelQueue) bool { return queue.isAssigned })
}

func (b *batchState) hasOpenPart(model string) bool {
	return slices.ContainsFunc(b.parts, func(part *native.Part) bool { return part.IsOpen() && part.Model == model })
}

// isBusy reports whether a part is being built or may still return results.
func (b *batchState) isBusy() bool {
	return b.hasAssignedQueue() || slices.ContainsFunc(b.parts, (*native.Part).IsOpen)
}

// isFinished reports whether the batch has ended and nothing of it remains at a provider.
func (b *batchState) isFinished() bool {
	return b.record.Status.HasEnded() && !b.isBusy() && !slices.ContainsFunc(b.parts, needsWorker)
}
