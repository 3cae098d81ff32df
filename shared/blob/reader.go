package blob

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
)

// lineCopyCount is how many copies of a long line its reader is expected to hold.
const lineCopyCount = 3

// Reader reads a blob sequentially, buffering one segment at a time. It waits for the memory of a segment and of a
// longer line if its context has a buffer.Reservation.
type Reader struct {
	ctx    context.Context
	store  *Store
	ref    batch.BlobRef
	offset int64  // of the next byte
	unread []byte // the buffered bytes from offset on
	buffer []byte
}

// Open returns a Reader that starts at offset. It needs no closing.
func (s *Store) Open(ctx context.Context, ref batch.BlobRef, offset int64) *Reader {
	return &Reader{ctx: ctx, store: s, ref: ref, offset: offset}
}

func (r *Reader) loadSegment() error {
	if len(r.unread) > 0 {
		return nil
	}
	if r.offset >= r.ref.Bytes {
		return io.EOF
	}
	if err := buffer.FromContext(r.ctx).GrowTo(min(r.ref.Bytes, SegmentSize)); err != nil {
		return err
	}
	segment, err := r.store.readSegment(r.ctx, r.ref, r.offset/SegmentSize, r.buffer)
	if err != nil {
		return err
	}
	r.buffer = segment
	r.unread = segment[r.offset%SegmentSize:]
	return nil
}

func (r *Reader) consumeBytes(n int) []byte {
	consumed := r.unread[:n:n]
	r.unread = r.unread[n:]
	r.offset += int64(n)
	return consumed
}

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	if err := r.loadSegment(); err != nil {
		return 0, err
	}
	return copy(p, r.consumeBytes(min(len(p), len(r.unread)))), nil
}

// WriteTo implements io.WriterTo, so that io.Copy writes whole segments.
func (r *Reader) WriteTo(w io.Writer) (written int64, err error) {
	for err == nil {
		if err = r.loadSegment(); errors.Is(err, io.EOF) {
			return written, nil
		} else if err == nil {
			var n int
			n, err = w.Write(r.consumeBytes(len(r.unread)))
			written += int64(n)
		}
	}
	return written, err
}

// ReadLine returns the next line that is not blank, without its line feed, and its
// offset. The line is valid until the next call. At the end it returns io.EOF.
func (r *Reader) ReadLine() (line []byte, offset int64, err error) {
	for {
		offset = r.offset
		if line, err = r.readPhysicalLine(); err != nil || len(bytes.TrimLeft(line, " \t\r")) > 0 {
			return line, offset, err
		}
	}
}

func (r *Reader) readPhysicalLine() ([]byte, error) {
	var joined []byte // of a line that crosses segments
	for {
		if err := r.loadSegment(); errors.Is(err, io.EOF) && len(joined) > 0 {
			return joined, nil
		} else if err != nil {
			return nil, err
		}
		if err := reserveLine(r.ctx, len(joined)); err != nil {
			return nil, err
		}
		end := bytes.IndexByte(r.unread, '\n')
		switch {
		case end < 0:
			joined = append(joined, r.consumeBytes(len(r.unread))...)
		case joined == nil:
			return r.consumeBytes(end + 1)[:end], nil
		default:
			return append(joined, r.consumeBytes(end + 1)[:end]...), nil
		}
	}
}

func reserveLine(ctx context.Context, lineBytes int) error {
	return buffer.FromContext(ctx).GrowTo(lineCopyCount * int64(lineBytes))
}

// Shrink reduces the buffer to at most maxBytes, to bound the memory of many idle Readers.
func (r *Reader) Shrink(maxBytes int) {
	if cap(r.buffer) > maxBytes {
		r.unread = bytes.Clone(r.unread[:min(maxBytes, len(r.unread))])
		r.buffer = nil
	}
}
