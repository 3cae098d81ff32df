package blob

import (
	"context"
	"math"

	"github.com/barge/barge/shared/batch"
)

// maxLineOffsets bounds the size of a record that contains a batch.BlobRef.
const maxLineOffsets = 256

// LineIndexBuilder builds a LineIndex. Its zero value is ready for use.
type LineIndexBuilder struct {
	batch.LineIndex
	halvingCount int
}

// AddLine records the line of row, which has size bytes at offset. It must be called for every
// line, in order. At maxLineOffsets it drops every second offset and doubles their spacing.
func (b *LineIndexBuilder) AddLine(row int, offset int64, size int) {
	b.MaxLineBytes = max(b.MaxLineBytes, size)
	if n := len(b.LineOffsets); n > 0 && offset-b.LineOffsets[n-1].Offset < SegmentSize<<b.halvingCount {
		return
	}
	if len(b.LineOffsets) == maxLineOffsets {
		for i := range maxLineOffsets / 2 {
			b.LineOffsets[i] = b.LineOffsets[2*i]
		}
		b.LineOffsets = b.LineOffsets[:maxLineOffsets/2]
		b.halvingCount++
	}
	b.LineOffsets = append(b.LineOffsets, batch.LineOffset{Row: row, Offset: offset})
}

// RowReader reads a blob that has one line for each row, as a batch's input does.
type RowReader struct {
	reader  *Reader
	nextRow int
}

// OpenRows returns a reader of ref's rows. It loads nothing before the first Read.
func (s *Store) OpenRows(ctx context.Context, ref batch.BlobRef) *RowReader {
	first := ref.FindLineOffset(1)
	return &RowReader{reader: s.Open(ctx, ref, first.Offset), nextRow: first.Row}
}

// Read returns the line of row and its offset. The line is valid until the next call. Reading
// rows in ascending order is fastest.
func (r *RowReader) Read(row int) (line []byte, offset int64, err error) {
	if row != r.nextRow {
		if lineOffset := r.reader.ref.FindLineOffset(row); row < r.nextRow || lineOffset.Row > r.nextRow {
			r.reader.offset = lineOffset.Offset
			r.reader.unread = nil
			r.nextRow = lineOffset.Row
		}
	}
	for ; r.nextRow <= row; r.nextRow++ {
		if line, offset, err = r.reader.ReadLine(); err != nil {
			r.nextRow = math.MaxInt // the offset may be within a line, so the next Read must seek
			return nil, 0, err
		}
	}
	return line, offset, nil
}

// Shrink is Reader.Shrink.
func (r *RowReader) Shrink(maxBytes int) { r.reader.Shrink(maxBytes) }
