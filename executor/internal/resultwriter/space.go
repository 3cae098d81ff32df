package resultwriter

import (
	"math"
	"sync"
	"time"

	"github.com/barge/barge/shared/batch"
)

const (
	// sampleRowCount is about the number of recent results over which SpaceEstimator averages.
	sampleRowCount = 256
	// copiesPerResult counts a result in RESULTS and in its file. The notifier's index frees as much as it takes.
	copiesPerResult = 2
	pruneInterval   = 100 * time.Millisecond
	// unknownSequence is the sequence of a large line whose group is not stored yet.
	unknownSequence = math.MaxUint64
)

// SpaceEstimator predicts the disk space that an executor's results need beyond what the disk guard reads from the
// batches' records. Its zero value is ready, and it is safe for concurrent use.
type SpaceEstimator struct {
	mu                      sync.Mutex
	sampleBytes, sampleRows int64
	unrecorded              map[string]unrecordedWrites // by batch id
	unrecordedBytes         int64
	prunedAt                time.Time
}

// unrecordedWrites are the stored results of one batch that its record may not count yet. New ones join newer, so
// that the record can catch up with older.
type unrecordedWrites struct{ older, newer writeRange }

type writeRange struct {
	byteCount    int64
	lastSequence uint64 // in RESULTS
}

// recordWrite counts byteCount compressed bytes of batchID, which complete the results of rowCount rows.
func (e *SpaceEstimator) recordWrite(batchID string, sequence uint64, byteCount int64, rowCount int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sampleRows > sampleRowCount {
		e.sampleBytes = e.sampleBytes * (sampleRowCount / 2) / e.sampleRows
		e.sampleRows = sampleRowCount / 2
	}
	e.sampleBytes += byteCount
	e.sampleRows += int64(rowCount)

	if e.unrecorded == nil {
		e.unrecorded = map[string]unrecordedWrites{}
	}
	writes := e.unrecorded[batchID]
	writes.newer = writeRange{byteCount: writes.newer.byteCount + byteCount, lastSequence: sequence}
	e.unrecorded[batchID] = writes
	e.unrecordedBytes += byteCount
}

// EstimateBytes returns the space for the results of rowCount rows that are in flight or unstored, and for the files'
// copies of the results that the records do not count yet. getActive returns nil for a batch that has ended.
func (e *SpaceEstimator) EstimateBytes(rowCount int, getActive func(batchID string) *batch.Record) int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.prunedAt) >= pruneInterval {
		e.prunedAt = time.Now()
		for batchID := range e.unrecorded {
			e.dropRecordedWrites(batchID, getActive(batchID))
		}
	}
	meanBytes := e.sampleBytes / max(e.sampleRows, 1)
	return copiesPerResult*meanBytes*int64(rowCount) + e.unrecordedBytes
}

func (e *SpaceEstimator) dropRecordedWrites(batchID string, record *batch.Record) {
	writes := e.unrecorded[batchID]
	switch {
	case record == nil || record.ResultSequence >= max(writes.older.lastSequence, writes.newer.lastSequence):
		e.unrecordedBytes -= writes.older.byteCount + writes.newer.byteCount
		delete(e.unrecorded, batchID)
	case record.ResultSequence >= writes.older.lastSequence && writes.newer.lastSequence != unknownSequence:
		e.unrecordedBytes -= writes.older.byteCount
		e.unrecorded[batchID] = unrecordedWrites{older: writes.newer}
	}
}
