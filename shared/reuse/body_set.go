package reuse

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/rows"
)

// BodySet shows, while rows are being stored, that none is a duplicate. That spares their batch a second read of
// them. It takes 8 bytes of memory for each row. Its zero value is empty.
type BodySet struct{ hashes []uint64 }

// Add adds the request of a row.
func (s *BodySet) Add(line rows.Line) {
	if !line.Skipped {
		s.hashes = append(s.hashes, xxh3.HashSeed(line.Body, uint64(line.Sample)))
	}
}

// AreDistinct reports whether the requests differ from each other. A collision only makes it return false.
func (s *BodySet) AreDistinct() bool {
	slices.Sort(s.hashes)
	rowCount := len(s.hashes)
	return len(slices.Compact(s.hashes)) == rowCount
}
