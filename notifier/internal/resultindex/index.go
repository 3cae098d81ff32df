// Package resultindex stores the results of active batches in Pebble, in input order. It is
// rebuilt from RESULTS at every start, so it never syncs.
package resultindex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/barge/barge/shared/disk"
)

// Below these sizes, point deletes are cheaper than a range tombstone, which slows every later read.
const (
	minRowsForRangeDelete  = 2048
	minBytesForRangeDelete = 2 << 20
)

const (
	memTableBytes = 16 << 20
	blockBytes    = 32 << 10 // Pebble's 4 KiB would compress far worse than RESULTS does
)

// maxWriteBatchBytes bounds the memory of an Add that copies one result to many rows.
const maxWriteBatchBytes = 2 << 20

// Index stores results in Partitions.
type Index struct {
	db             *pebble.DB
	dir            string
	partitionCount atomic.Uint64

	liveBytes atomic.Int64 // uncompressed, of the results that are not cleared
	mu        sync.Mutex
	cleared   numberRange // since the last erasure
}

const diskFullPollInterval = 100 * time.Millisecond

// Open creates an empty index in a new directory under parent.
func Open(parent string, guard *disk.Guard, log *slog.Logger) (*Index, error) {
	dir, err := os.MkdirTemp(parent, "index-")
	if err != nil {
		return nil, err
	}
	// Pebble ends the process if it cannot write its manifest, which would lose
	// the responses that an executor in this process has yet to store.
	waitForSpace := func() {
		for isFull := true; isFull; isFull = guard.CheckScratch(disk.Results, 0) != nil {
			time.Sleep(diskFullPollInterval)
		}
	}
	options := &pebble.Options{
		DisableWAL:         true,
		FS:                 vfs.OnDiskFull(unsyncedFS{FS: vfs.Default}, waitForSpace),
		Logger:             pebbleLogger{log: log},
		FormatMajorVersion: pebble.FormatNewest,
		MemTableSize:       memTableBytes,
		// A compaction holds its files twice, so these bound the disk space that it takes.
		L0CompactionThreshold:     4,
		L0CompactionFileThreshold: 16,
		L0StopWritesThreshold:     64,
		CacheSize:                 4 << 20,
	}
	options.Levels[0].BlockSize = blockBytes
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open the result index: %w", err)
	}
	return &Index{db: db, dir: dir}, nil
}

// Close deletes the index.
func (x *Index) Close() error { return errors.Join(x.db.Close(), os.RemoveAll(x.dir)) }

// Partition is the key range of one batch's encoded results, ordered by row.
type Partition struct {
	index     *Index
	number    uint64
	byteCount *atomic.Int64
	isDrained *atomic.Bool
}

// NewPartition returns an empty Partition.
func (x *Index) NewPartition() Partition {
	return Partition{index: x, number: x.partitionCount.Add(1), byteCount: new(atomic.Int64), isDrained: new(atomic.Bool)}
}

func (p Partition) encodeKey(row int) []byte {
	key := binary.BigEndian.AppendUint64(make([]byte, 0, 16), p.number)
	return binary.BigEndian.AppendUint64(key, uint64(row))
}

func decodeRow(key []byte) int { return int(binary.BigEndian.Uint64(key[8:])) }

// PutFunc adds the result of row to p. It copies encoded.
type PutFunc func(p Partition, row int, encoded []byte) error

// Add calls fill, and stores the results that it passes to put. They can be read once Add returns.
func (x *Index) Add(fill func(put PutFunc) error) error {
	writeBatch := x.db.NewBatch()
	defer writeBatch.Close()
	put := func(p Partition, row int, encoded []byte) error {
		p.byteCount.Add(int64(len(encoded)))
		x.liveBytes.Add(int64(len(encoded)))
		if err := writeBatch.Set(p.encodeKey(row), encoded, nil); err != nil || writeBatch.Len() < maxWriteBatchBytes {
			return err
		}
		defer writeBatch.Reset()
		return writeBatch.Commit(pebble.NoSync)
	}
	if err := fill(put); err != nil {
		return err
	}
	return writeBatch.Commit(pebble.NoSync)
}

// Scan calls visit with each result from fromRow on, until visit returns false or an error.
func (p Partition) Scan(fromRow int, visit func(encoded []byte) (more bool, err error)) error {
	return p.ScanRange(max(fromRow, 0), math.MaxInt, visit)
}

// ScanRange is Scan for the rows below endRow.
func (p Partition) ScanRange(fromRow, endRow int, visit func(encoded []byte) (more bool, err error)) error {
	return p.iterateRange(
		fromRow,
		endRow,
		func(iterator *pebble.Iterator) (bool, error) { return visit(iterator.Value()) },
	)
}

func (p Partition) iterateRange(fromRow, endRow int, visit func(*pebble.Iterator) (more bool, err error)) error {
	bounds := &pebble.IterOptions{LowerBound: p.encodeKey(fromRow), UpperBound: p.encodeKey(endRow)}
	iterator, err := p.index.db.NewIter(bounds)
	if err != nil {
		return err
	}
	for more := iterator.First(); more; more = more && iterator.Next() {
		if more, err = visit(iterator); err != nil {
			break
		}
	}
	return errors.Join(err, iterator.Close())
}

// Clear deletes the results, of which there are at most rowCount. They stay in the index's files until Pebble
// or EraseCleared compacts those.
func (p Partition) Clear(rowCount int) error {
	defer p.index.markCleared(numberRange{first: p.number, last: p.number})
	byteCount := p.byteCount.Swap(0)
	p.index.liveBytes.Add(-byteCount)
	if rowCount >= minRowsForRangeDelete || byteCount >= minBytesForRangeDelete {
		if err := p.index.db.DeleteRange(p.encodeKey(0), p.encodeKey(math.MaxInt), pebble.NoSync); err != nil {
			return err
		}
		_, err := p.index.db.AsyncFlush() // the disk is freed only once the tombstone is flushed
		return err
	}
	writeBatch := p.index.db.NewBatch()
	defer writeBatch.Close()
	deleteKey := func(iterator *pebble.Iterator) (bool, error) { return true, writeBatch.Delete(iterator.Key(), nil) }
	if err := p.iterateRange(0, math.MaxInt, deleteKey); err != nil {
		return err
	}
	return writeBatch.Commit(pebble.NoSync)
}
