package preparer

import (
	"context"
	"errors"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
)

// storeCopies stores a result for each row of record that sources have one for, and a reference for each other row that
// repeats an earlier one.
func (p *preparer) storeCopies(ctx context.Context, record *batch.Record, sources []*store.BatchEntry) error {
	sourceResultCount, err := p.countSourceResults(ctx, sources)
	if err != nil {
		return err
	}
	slots := p.smallSlots
	if record.Total+sourceResultCount > maxSmallRowCount {
		slots = p.largeSlot
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)

	index := reuse.NewIndex(spool.Options{Directory: p.ScratchDir, Guard: p.Bus.Disk, Use: disk.Input})
	defer index.Close()
	index.Grow(sourceResultCount)
	if err := p.loadSources(ctx, index, record, sources); err != nil {
		return err
	}
	w := &copyWriter{bus: p.Bus, blobs: p.Store.Blobs, batchID: record.ID, duplicates: reuse.NewDuplicates()}
	if _, err := p.Bus.ScanStoredRows(ctx, record.ID, 0, func(row int) { w.storedRows.Set(uint(row)) }); err != nil {
		return err
	}
	err = index.Match(reuse.OpenBatch(ctx, p.Store.Blobs, p.Config.Get(), record),
		func(request *reuse.Request, found *result.Line) error { return w.addRow(ctx, request, found) })
	if err != nil && !errors.Is(err, blob.ErrNotFound) { // the reader of the rows reports that they are lost
		return err
	}
	return w.flushGroup(ctx)
}

// copyWriter stores the reused results and the references of one batch.
type copyWriter struct {
	bus     *bus.Bus
	blobs   *blob.Store
	batchID string

	storedRows bitset.BitSet // by an earlier attempt
	duplicates *reuse.Duplicates
	group      result.Group
	encoded    []byte
}

// addRow stores found if it is not nil, and otherwise a reference if request is a duplicate.
func (w *copyWriter) addRow(ctx context.Context, request *reuse.Request, found *result.Line) error {
	if w.storedRows.Test(uint(request.Row)) {
		return nil
	}
	var stored result.Result
	if found != nil {
		stored = w.buildReusedResult(request, found)
		if err := stored.Offload(ctx, w.blobs, w.batchID); err != nil {
			return err
		}
	} else {
		originalRow := w.duplicates.FindOriginal(request)
		if originalRow == 0 {
			return nil
		}
		stored = result.NewReference(w.batchID, request.Row, request.Line.CustomID, originalRow)
		if len(stored.Line) > result.MaxInlineLine { // its custom_id does not fit in a group
			return nil
		}
	}
	w.group.Add(&stored)
	if !w.group.Full() {
		return nil
	}
	return w.flushGroup(ctx)
}

func (w *copyWriter) buildReusedResult(request *reuse.Request, line *result.Line) result.Result {
	line.Batch = w.batchID
	line.Generation = line.Generation.WithoutCall()
	return result.Result{
		Row:                request.Row,
		Fallback:           line.Generation.Fallback,
		Incomplete:         line.Generation.Incomplete,
		IsPromptTruncated:  line.Generation.IsPromptTruncated,
		Model:              request.Line.Model,
		RequestedModelHash: result.HashModel(request.Line.Model),
		Savings:            request.ComputeSavings(),
		Line:               line.Encode(),
	}
}

func (w *copyWriter) flushGroup(ctx context.Context) error {
	if w.group.IsEmpty() {
		return nil
	}
	defer w.group.Reset()
	w.encoded = w.group.Encode(w.encoded)
	return w.bus.StoreResults(ctx, w.batchID, w.group.Rows, w.encoded)
}
