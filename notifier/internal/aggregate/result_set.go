package aggregate

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bits-and-blooms/bitset"
	"github.com/nats-io/nats.go"

	"github.com/barge/barge/notifier/internal/resultindex"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/syncutil"
)

// errIndexStale restarts the aggregator, because the totals and the index may now differ.
var errIndexStale = errors.New("the result index must be rebuilt")

// indexWriter holds what the resultSets of all batches share to index a group.
type indexWriter struct {
	index    *resultindex.Index
	counters *counters

	mu      sync.Mutex   // guards decoder and counters.pending
	decoder result.Group // reused for its buffer
}

// resultSet holds the first result of each row of one batch, and their totals.
type resultSet struct {
	writer   *indexWriter
	rowCount int
	// countedUntil is the time up to which an earlier leader added results to its metrics.
	countedUntil time.Time
	all          resultindex.Partition

	firstSequence atomic.Uint64      // of the batch's groups in RESULTS
	lastSequence  atomic.Uint64      // including lateGroups
	advanced      syncutil.Broadcast // lastSequence changed

	mu         sync.Mutex
	doneRows   bitset.BitSet
	failedRows bitset.BitSet
	sizes      sizeEstimator
	duplicates duplicateSet
	totals     accumulator
	largeBlobs []batch.BlobRef // of results that are too large for a group
	isSealed   bool            // the files are being written, so new groups go to lateGroups
	lateGroups []*nats.Msg
}

func newResultSet(writer *indexWriter, record *batch.Record) *resultSet {
	return &resultSet{
		writer:       writer,
		rowCount:     record.Total,
		countedUntil: record.LastProgressAt,
		totals:       newAccumulator(record.Models),
		all:          writer.index.NewPartition(),
		duplicates:   duplicateSet{references: writer.index.NewPartition()},
	}
}

// addGroup indexes the result group msg, or buffers it until unseal if the set is sealed.
func (s *resultSet) addGroup(sequence uint64, msg *nats.Msg) error {
	s.firstSequence.CompareAndSwap(0, sequence)
	defer s.advanced.Notify()
	defer s.lastSequence.Store(sequence)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isSealed {
		s.lateGroups = append(s.lateGroups, msg)
		return nil
	}
	return s.indexGroup(msg)
}

// indexGroup adds the results in msg whose rows have none yet. The caller holds s.mu.
func (s *resultSet) indexGroup(msg *nats.Msg) error {
	metadata, err := msg.Metadata()
	if err != nil {
		return err
	}
	writer := s.writer
	writer.mu.Lock()
	defer writer.mu.Unlock()
	defer writer.counters.flushPending()
	s.totals.setStoredAt(metadata.Timestamp)
	s.totals.ResultSequence = metadata.Sequence.Stream
	err = writer.index.Add(func(put resultindex.PutFunc) error {
		return writer.decoder.Each(msg.Data, func(r *result.Result, encoded []byte) error {
			if r.Large.ID != "" {
				s.largeBlobs = append(s.largeBlobs, r.Large)
			}
			if charge, isCharge := r.AsCharge(); isCharge {
				increase := s.totals.addCharge(charge)
				if s.totals.LastProgressAt.After(s.countedUntil) {
					writer.counters.addCharge(increase)
				}
				return nil
			}
			if r.Row < 1 || r.Row > s.rowCount || s.doneRows.Test(uint(r.Row)) {
				return nil
			}
			if r.OriginalRow > 0 {
				return s.addReference(r, encoded, put)
			}
			return s.addResult(r, encoded, put)
		})
	})
	if err != nil {
		return err
	}
	if err := s.copyDueResults(); err != nil {
		return err
	}
	s.totals.Storage = s.sizes.endGroup(len(msg.Data), writer.decoder.Size())
	return nil
}

// addResult indexes and counts the first result of a row. The caller holds s.mu and s.writer.mu.
func (s *resultSet) addResult(r *result.Result, encoded []byte, put resultindex.PutFunc) error {
	s.doneRows.Set(uint(r.Row))
	s.duplicates.markDone(r.Row)
	s.totals.addResult(r)
	if s.totals.LastProgressAt.After(s.countedUntil) {
		s.writer.counters.addResult(r)
	}
	if r.Failed {
		s.failedRows.Set(uint(r.Row))
	}
	s.sizes.addResult(r, len(encoded))
	return put(s.all, r.Row, encoded)
}

func (s *resultSet) countDoneRows() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totals.DoneCount()
}

func (s *resultSet) isAfter(totals *batch.Totals) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totals.IsAfter(totals)
}

// isComplete reports whether every row has a result.
func (s *resultSet) isComplete() bool { return s.countDoneRows() == s.rowCount }

func (s *resultSet) cloneTotals() accumulator {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totals.clone()
}

// seal freezes the set until unseal, and returns its totals.
func (s *resultSet) seal() accumulator {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isSealed = true
	return s.totals.clone()
}

func (s *resultSet) hasLateGroups() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.lateGroups) > 0
}

// unseal indexes the groups that arrived since seal.
func (s *resultSet) unseal() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, msg := range s.lateGroups {
		if err := s.indexGroup(msg); err != nil {
			return fmt.Errorf("%w: %w", errIndexStale, err)
		}
	}
	s.lateGroups = nil
	s.isSealed = false
	return nil
}

// clearIndex deletes the results of a sealed set from the index.
func (s *resultSet) clearIndex() error {
	err := s.all.Clear(s.rowCount)
	if s.duplicates.isOriginal.Any() {
		err = errors.Join(err, s.duplicates.references.Clear(s.rowCount))
	}
	return err
}
