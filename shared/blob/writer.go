package blob

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/minio/minlz"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/disk"
)

// segmentsInFlight overlaps compression, syncs and the producer's own work.
const segmentsInFlight = 3

var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func acquireBuffer() *bytes.Buffer {
	buffer, _ := bufferPool.Get().(*bytes.Buffer)
	buffer.Reset()
	return buffer
}

// Writer writes one blob. Defer Discard, call Close, store the record that refers to the blob,
// and then call Retain.
type Writer struct {
	ctx          context.Context
	store        *Store
	use          disk.Use
	ref          batch.BlobRef
	indexBuilder LineIndexBuilder
	pending      *bytes.Buffer
	segmentCount int64
	puts         *errgroup.Group
	putsCtx      context.Context // cancelled by the first put that fails
	hasFlushed   bool            // a segment may have reached the server
	isRetained   bool
	storedBytes  atomic.Int64
}

// Create returns the Writer of a new blob. id must not have been used before.
func (s *Store) Create(ctx context.Context, id string, use disk.Use) *Writer {
	puts, putsCtx := errgroup.WithContext(ctx)
	puts.SetLimit(segmentsInFlight)
	return &Writer{
		ctx:     ctx,
		store:   s,
		use:     use,
		ref:     batch.BlobRef{ID: id},
		pending: acquireBuffer(),
		puts:    puts,
		putsCtx: putsCtx,
	}
}

// Write implements io.Writer. Full segments are stored in the background.
func (w *Writer) Write(p []byte) (int, error) {
	for remaining := p; len(remaining) > 0; {
		n := min(len(remaining), SegmentSize-w.pending.Len())
		w.pending.Write(remaining[:n])
		w.ref.Bytes += int64(n)
		remaining = remaining[n:]
		if w.pending.Len() == SegmentSize {
			if w.putsCtx.Err() != nil {
				return 0, context.Cause(w.putsCtx)
			}
			w.flushSegment(false)
			w.pending = acquireBuffer()
		}
	}
	return len(p), nil
}

// WriteLine writes line and a line feed, and adds row to the line index.
func (w *Writer) WriteLine(row int, line []byte) error {
	w.indexBuilder.AddLine(row, w.ref.Bytes, len(line))
	if _, err := w.Write(line); err != nil {
		return err
	}
	_, err := w.Write([]byte{'\n'})
	return err
}

func (w *Writer) flushSegment(isSmallBlob bool) {
	uncompressed := w.pending
	segment := Segment{BlobID: w.ref.ID, Index: w.segmentCount}
	w.pending = nil
	w.hasFlushed = true
	w.segmentCount++
	w.puts.Go(func() error {
		defer bufferPool.Put(uncompressed)
		if !isSmallBlob {
			if err := w.store.putSlots.Acquire(w.ctx, 1); err != nil {
				return fmt.Errorf("store %s: %w", segment, err)
			}
			defer w.store.putSlots.Release(1)
		}
		compressed := acquireBuffer()
		defer bufferPool.Put(compressed)
		if err := w.store.bus.Disk.Check(w.use); err != nil {
			return err
		}
		compressed.Grow(minlz.MaxEncodedLen(uncompressed.Len()))
		data, err := minlz.AppendEncoded(compressed.AvailableBuffer(), uncompressed.Bytes(), minlz.LevelFastest)
		if err != nil {
			return err
		}
		w.storedBytes.Add(int64(len(data)))

		// The put ignores cancellation, so that it cannot arrive after the purge of Discard.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), segmentTimeout)
		defer cancel()
		if isSmallBlob {
			err = w.store.bus.StoreOnce(ctx, &nats.Msg{Subject: formatSmallSubject(segment.BlobID), Data: data})
		} else {
			err = w.store.PutSegment(ctx, segment, data)
		}
		if err != nil {
			return fmt.Errorf("store %s: %w", segment, err)
		}
		return nil
	})
}

// Seal flushes the last segment without waiting, so that a record that is not yet visible can
// be synced concurrently. Commit must follow.
func (w *Writer) Seal() batch.BlobRef {
	if w.pending != nil && w.pending.Len() > 0 {
		w.flushSegment(isSmall(w.ref))
	}
	w.ref.LineIndex = w.indexBuilder.LineIndex
	return w.ref
}

// Close returns once the whole blob is synced.
func (w *Writer) Close() (batch.BlobRef, error) { return w.Seal(), w.puts.Wait() }

// Commit calls Close and, if that succeeds, Retain. The sweep removes a blob to which no
// record refers.
func (w *Writer) Commit() error {
	_, err := w.Close()
	w.isRetained = err == nil
	return err
}

// Retain makes Discard a no-op.
func (w *Writer) Retain() { w.isRetained = true }

// Discard deletes the written segments, unless the blob is retained. After an error the sweep
// removes them.
func (w *Writer) Discard() {
	_ = w.puts.Wait()
	if w.hasFlushed && !w.isRetained {
		if err := w.store.Delete(context.WithoutCancel(w.ctx), w.ref); err != nil {
			w.store.bus.Log.Warn("cannot delete a discarded blob; the next sweep will", "blob", w.ref.ID, "error", err)
		}
	}
}
