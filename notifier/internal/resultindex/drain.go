package resultindex

import (
	"context"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// Drain deletes results in steps of 1/drainStepCount of the partition, and of at least minDrainStepBytes.
const (
	drainStepCount    = 32
	minDrainStepBytes = 8 << 20
)

func getDrainStepBytes(partitionBytes int64) int64 {
	return max(partitionBytes/drainStepCount, minDrainStepBytes)
}

// EstimateDrainedBytes returns how many of a partition's partitionBytes Drain frees on disk before its caller needs
// that space. The remainder is one step, and what is in memory or in a compaction.
func EstimateDrainedBytes(partitionBytes int64) int64 {
	return max(partitionBytes-getDrainStepBytes(partitionBytes)-2*memTableBytes, 0)
}

// Drain calls visit with each result in order, and frees the disk space of a large partition as it goes, so that a
// caller that copies the results does not store them twice. Nothing may be added to p during the call.
func (p Partition) Drain(ctx context.Context, visit func(encoded []byte) error) error {
	stepBytes := getDrainStepBytes(p.byteCount.Load())
	for startRow := 0; ; {
		endRow := 0 // stays 0 in the last step
		var visitedBytes int64
		// An open iterator would retain the deleted files.
		err := p.iterateRange(startRow, math.MaxInt, func(iterator *pebble.Iterator) (bool, error) {
			if visitedBytes >= stepBytes {
				endRow = decodeRow(iterator.Key())
				return false, nil
			}
			visitedBytes += int64(len(iterator.Value()))
			return true, visit(iterator.Value())
		})
		if err != nil || endRow == 0 {
			return err
		}
		if err := p.deleteFromDisk(ctx, startRow, endRow); err != nil {
			return fmt.Errorf("delete rows %d to %d from the result index: %w", startRow, endRow-1, err)
		}
		startRow = endRow
	}
}

// IsDrained reports whether Drain has deleted a result. A scan that ended before a call that returns false is complete.
func (p Partition) IsDrained() bool { return p.isDrained.Load() }

func (p Partition) deleteFromDisk(ctx context.Context, startRow, endRow int) error {
	p.isDrained.Store(true)
	start := p.encodeKey(startRow)
	end := p.encodeKey(endRow)
	if err := p.index.db.DeleteRange(start, end, pebble.NoSync); err != nil {
		return err
	}
	return p.index.db.Compact(ctx, start, end, false)
}
