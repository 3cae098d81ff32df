package resultindex

import (
	"context"
	"fmt"
	"math"
)

// numberRange is an inclusive range of Partition.number. Those start at 1, so the
// zero value is empty.
type numberRange struct{ first, last uint64 }

func (x *Index) markCleared(added numberRange) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.cleared.first == 0 {
		x.cleared = added
	}
	x.cleared = numberRange{first: min(x.cleared.first, added.first), last: max(x.cleared.last, added.last)}
}

func (x *Index) takeCleared() numberRange {
	x.mu.Lock()
	defer x.mu.Unlock()
	cleared := x.cleared
	x.cleared = numberRange{}
	return cleared
}

// EraseCleared compacts the files that hold cleared results, so that
// those can no longer be read from the disk. It does so only if
// checkSpace returns nil for the most bytes that the compaction can write.
func (x *Index) EraseCleared(ctx context.Context, checkSpace func(byteCount int64) error) error {
	cleared := x.takeCleared()
	if cleared.first == 0 {
		return nil
	}
	err := checkSpace(x.liveBytes.Load())
	if err == nil {
		start := Partition{number: cleared.first}.encodeKey(0)
		end := Partition{number: cleared.last}.encodeKey(math.MaxInt)
		err = x.db.Compact(ctx, start, end, false)
	}
	if err != nil {
		x.markCleared(cleared)
		return fmt.Errorf("compact %s: %w", x.dir, err)
	}
	return nil
}
