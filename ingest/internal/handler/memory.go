package handler

import (
	"context"
	"io"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

// clientBody is a request body that holds no reserved memory while it waits for its client: before the first
// reservation, the rest of the body is stored and then read from there.
type clientBody struct {
	io.Reader
	// storeRest reads its argument to the end, and returns a reader of the same bytes. It is nil once it has run.
	storeRest func(io.Reader) (io.Reader, error)
	grow      buffer.GrowFunc
}

// reserve is a buffer.GrowFunc. It must not be called during Read.
func (b *clientBody) reserve(targetBytes int64) error {
	if storeRest := b.storeRest; storeRest != nil {
		b.storeRest = nil
		stored, err := storeRest(b.Reader)
		if err != nil {
			return err
		}
		b.Reader = stored
	}
	return b.grow(targetBytes)
}

// inlineRowWriter receives the rows that rows.SplitCreate writes.
type inlineRowWriter struct {
	*spool.File
	meter *buffer.Meter
	// maxWriteBytes is at least the size of the largest row.
	maxWriteBytes int64
}

func (w *inlineRowWriter) Write(lines []byte) (int, error) {
	w.meter.EndItem()
	w.maxWriteBytes = max(w.maxWriteBytes, int64(len(lines)))
	return w.File.Write(lines)
}

// splitCreate is rows.SplitCreate within limits.buffer_bytes.
func (h *batchHandler) splitCreate(
	ctx context.Context, caller api.Caller, source io.Reader, inlineRows *inlineRowWriter, limits rows.Limits,
) (fields []byte, rowCount int, err error) {
	reservation := h.buffers.NewReservation(buffer.Input, caller.Workspace)
	defer reservation.Release()
	options := h.spoolOptions
	options.MemoryLimit = 0
	rest := spool.New(options)
	defer rest.Close()
	body := &clientBody{
		Reader: source,
		storeRest: func(unread io.Reader) (io.Reader, error) {
			_, err := io.Copy(rest, io.LimitReader(unread, limits.FileBytes+1)) // SplitCreate rejects a longer body
			return rest.Reader(), err
		},
		// The row may extend to the end of the body. Reserving for that at once avoids holding memory while waiting.
		grow: func(rowBytes int64) error {
			return reservation.GrowTo(ctx, limits.EstimateMemory(rowBytes+rest.Size()))
		},
	}
	inlineRows.meter = buffer.NewMeter(body, buffer.GrowFunc(body.reserve).GrowTo)
	return rows.SplitCreate(inlineRows.meter, inlineRows, limits)
}
