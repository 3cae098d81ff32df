// Package blob stores byte strings of any length in JetStream, with random access.
//
// A blob is split into segments of SegmentSize, each compressed and stored as one message. Blobs
// of up to maxSmallBytes have a stream of their own, so that after a crash among small batches
// NATS need not read the large ones again. A blob is written once, under a new id, and is live
// while a record refers to it.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/minio/minlz"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
)

const (
	// SegmentSize is the uncompressed size of a segment. An incompressible segment fits in one
	// NATS message.
	SegmentSize   = 1_000_000
	maxSmallBytes = 256 << 10

	segmentTimeout = time.Minute
)

var (
	// ErrNotFound is the permanent error for a blob that cannot be read.
	ErrNotFound = errors.New("the stored data is gone")
	// ErrDamaged is an ErrNotFound for data that is certain not to have been deleted.
	ErrDamaged = fmt.Errorf("%w because the store is damaged (stop the server and run barge check)", ErrNotFound)

	errMissing = fmt.Errorf("%w: it was deleted, or else the store is damaged (run barge check)", ErrNotFound)
)

// Store reads and writes blobs.
type Store struct {
	bus *bus.Bus
	// putSlots bounds the segments that all Writers have in flight. NATS rejects a message with status 429 once
	// 128 MiB wait for one stream.
	putSlots *semaphore.Weighted
}

const maxStorePuts = 16

// NewStore returns the Store on b.
func NewStore(b *bus.Bus) *Store {
	return &Store{bus: b, putSlots: semaphore.NewWeighted(maxStorePuts)}
}

func isSmall(r batch.BlobRef) bool { return r.Bytes <= maxSmallBytes }

// CountSegments returns the number of segments of a blob that is not small.
func CountSegments(r batch.BlobRef) int64 { return (r.Bytes + SegmentSize - 1) / SegmentSize }

// readSegment returns the decompressed segment at index, in buffer if it fits.
func (s *Store) readSegment(ctx context.Context, ref batch.BlobRef, index int64, buffer []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, segmentTimeout)
	defer cancel()
	compressed, err := s.readCompressedSegment(ctx, ref, index)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		err = errMissing
	}
	if err == nil {
		buffer, err = decodeSegment(buffer, compressed, min(ref.Bytes-index*SegmentSize, SegmentSize))
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", Segment{BlobID: ref.ID, Index: index}, err)
	}
	return buffer, nil
}

func decodeSegment(buffer, compressed []byte, expectedSize int64) ([]byte, error) {
	data, err := minlz.Decode(buffer[:cap(buffer)], compressed)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if int64(len(data)) != expectedSize {
		return nil, fmt.Errorf("%w: the segment has %d bytes, expected %d", ErrDamaged, len(data), expectedSize)
	}
	return data, nil
}

func (s *Store) readCompressedSegment(ctx context.Context, ref batch.BlobRef, index int64) ([]byte, error) {
	if isSmall(ref) {
		return s.getMessage(ctx, s.bus.SmallStream, formatSmallSubject(ref.ID))
	}
	return s.getMessage(ctx, s.bus.SegmentStream, Segment{BlobID: ref.ID, Index: index}.formatSubject())
}

// Put stores data as a new blob with the given id.
func (s *Store) Put(ctx context.Context, id string, data []byte, use disk.Use) (batch.BlobRef, error) {
	w := s.Create(ctx, id, use)
	defer w.Discard()
	if _, err := w.Write(data); err != nil {
		return batch.BlobRef{}, err
	}
	ref := w.Seal()
	err := w.Commit()
	ref.StoredBytes = w.storedBytes.Load()
	return ref, err
}

// ReadRange returns size bytes of a blob, from offset.
func (s *Store) ReadRange(ctx context.Context, ref batch.BlobRef, offset int64, size int) ([]byte, error) {
	if err := reserveLine(ctx, size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err := io.ReadFull(s.Open(ctx, ref, offset), data)
	return data, err
}
