package batch

import (
	"sort"
)

// BlobRef refers to a stored blob.
type BlobRef struct {
	ID        string `json:"id"`
	Bytes     int64  `json:"bytes"`
	LineIndex        // of a blob of rows or results
	// StoredBytes is the compressed size. Only blob.Store.Put sets it, and no record stores it.
	StoredBytes int64 `json:"-"`
}

// LineOffset is the byte offset of a row's line in a blob.
type LineOffset struct {
	Row    int   `json:"r"`
	Offset int64 `json:"o"`
}

// LineIndex is a sparse index of a blob's lines.
type LineIndex struct {
	LineOffsets  []LineOffset `json:"marks,omitzero"` // of the first line, then evenly spaced
	MaxLineBytes int          `json:"longest_line,omitzero"`
	// HasDistinctRequests is true if the lines are rows, and are known to have no duplicates.
	HasDistinctRequests bool `json:"distinct,omitzero"`
}

// FindLineOffset returns the last indexed offset at or before row, or else the first.
func (r BlobRef) FindLineOffset(row int) LineOffset {
	if len(r.LineOffsets) == 0 {
		return LineOffset{Row: 1}
	}
	after := sort.Search(len(r.LineOffsets), func(i int) bool { return r.LineOffsets[i].Row > row })
	return r.LineOffsets[max(after-1, 0)]
}
