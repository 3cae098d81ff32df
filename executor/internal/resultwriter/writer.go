// Package resultwriter turns finished rows into stored results, for proxy mode and native mode. It builds each result,
// ends the row's span, offloads a large line, and stores the results of a batch in groups.
//
// One goroutine uses a [Writer] as follows:
//
//	writer := resultwriter.New(resultwriter.NewStore(bus, blobs), liveConfig, batchID, spans)
//	defer writer.Close()
//	for ... {
//		err := writer.Add(ctx, &resultwriter.Row{...})
//		if writer.IsFull() {
//			storedRows, err := writer.Flush(ctx)
//		}
//	}
//	storedRows, err := writer.Flush(ctx)
//
// A Writer does not retry. Native mode repeats the whole step after an error, and proxy mode passes a [Store] that
// retries.
package resultwriter

import (
	"context"
	"sync"

	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/telemetry"
)

// Store persists results.
type Store interface {
	// StoreResults durably stores an encoded [result.Group] that holds the results of rowNumbers.
	StoreResults(ctx context.Context, batchID string, rowNumbers []int, group []byte) error
	// OffloadLine moves the line of r to a blob.
	OffloadLine(ctx context.Context, batchID string, r *result.Result) error
}

// NewStore returns a NATSStore that has stored nothing.
func NewStore(streams *bus.Bus, blobs *blob.Store) *NATSStore {
	return &NATSStore{streams: streams, blobs: blobs}
}

// NATSStore is the Store that writes groups to the RESULTS stream and large lines to blobs.
type NATSStore struct {
	// Space has the sizes of the stored results.
	Space SpaceEstimator

	streams *bus.Bus
	blobs   *blob.Store
}

// StoreResults implements Store.
func (s *NATSStore) StoreResults(ctx context.Context, batchID string, rowNumbers []int, group []byte) error {
	sequence, err := s.streams.AppendResults(ctx, batchID, rowNumbers, group)
	if err == nil {
		s.Space.recordWrite(batchID, sequence, int64(len(group)), len(rowNumbers))
	}
	return err
}

// OffloadLine implements Store.
func (s *NATSStore) OffloadLine(ctx context.Context, batchID string, r *result.Result) error {
	err := r.Offload(ctx, s.blobs, batchID)
	if err == nil {
		s.Space.recordWrite(batchID, unknownSequence, r.Large.StoredBytes, 0)
	}
	return err
}

// Writer stores the results of one batch. It is not safe for concurrent use.
type Writer struct {
	store   Store
	config  *config.Live
	batchID string
	spans   *telemetry.Generations

	current result.Result // a field, because a local variable would escape to the heap for every row
	group   result.Group
	encoded []byte
}

// writerPool reuses the buffers of closed writers.
var writerPool = sync.Pool{New: func() any { return new(Writer) }}

// New returns an empty Writer for a batch. spans starts the spans of rows that have none.
func New(store Store, cfg *config.Live, batchID string, spans *telemetry.Generations) *Writer {
	w, _ := writerPool.Get().(*Writer)
	w.store = store
	w.config = cfg
	w.batchID = batchID
	w.spans = spans
	return w
}

// Close discards any results that were not flushed. The Writer must not be used afterwards.
func (w *Writer) Close() {
	w.group.Reset()
	*w = Writer{group: w.group, encoded: w.encoded}
	writerPool.Put(w)
}

// Add ends the span of row and adds its result to the current group, which must not be full.
func (w *Writer) Add(ctx context.Context, row *Row) error {
	w.current = w.buildResultOrFailure(row)
	if len(w.current.Line) > result.MaxInlineLine {
		if err := w.store.OffloadLine(ctx, w.batchID, &w.current); err != nil {
			return err
		}
	}
	w.group.Add(&w.current)
	return nil
}

// AddCharge adds charge to the current group.
func (w *Writer) AddCharge(charge result.Charge) { w.group.AddCharge(charge) }

// IsFull reports whether Flush must be called before the next Add.
func (w *Writer) IsFull() bool { return w.group.Full() }

// Flush stores the current group, unless it is empty, and starts an empty one even after an error. It returns the
// numbers of the stored rows, in a slice that is valid until the next Add or Close.
func (w *Writer) Flush(ctx context.Context) (storedRows []int, err error) {
	if w.group.IsEmpty() {
		return nil, nil
	}
	defer w.group.Reset()
	w.encoded = w.group.Encode(w.encoded)
	if err := w.store.StoreResults(ctx, w.batchID, w.group.Rows, w.encoded); err != nil {
		return nil, err
	}
	return w.group.Rows, nil
}
