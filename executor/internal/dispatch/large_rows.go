package dispatch

import (
	"errors"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
)

// isLarge reports whether the message of r has only its offset.
func (r *row) isLarge() bool { return r.size > bus.MaxInlineRow }

// inlineBytes returns the size of r unless it is large.
func (r *row) inlineBytes() int {
	if r.isLarge() {
		return 0
	}
	return r.size
}

// deferLargeRow leaves r for loadDeferredRows.
func (r *row) deferLargeRow() {
	r.setState(stateDeferred)
	r.source.deferredRows[r.batch] = append(r.source.deferredRows[r.batch], r)
}

// loadDeferredRows starts reading the lines of as many large rows as fit.
func (e *Engine) loadDeferredRows(q *upstreamQueue, now time.Time) {
	if len(q.deferredRows) == 0 {
		return
	}
	for b, rows := range q.deferredRows {
		for len(rows) > 0 && (e.isDraining || !b.record.IsRunnable(now) || q.canLoadLargeRow(rows[0])) {
			r := popFirst(&rows)
			if e.releaseIfNotRunnable(r, now) {
				continue
			}
			r.holdLargeRowBytes(1)
			r.setState(stateLoading)
			record := b.record
			e.workers.Go(func() { e.loadLargeRow(r, record) })
		}
		isBlocked := len(rows) > 0
		q.hasBlockChanged = q.hasBlockChanged || isBlocked != b.hasDeferredRows
		b.hasDeferredRows = isBlocked
		q.deferredRows[b] = rows
		if !isBlocked {
			delete(q.deferredRows, b)
		}
	}
}

// canLoadLargeRow allows each queue one large row even if the pool is full. The large rows of a batch take at most half
// of the bytes that are left for them, so that a batch whose rows hang leaves memory for the others.
func (q *upstreamQueue) canLoadLargeRow(r *row) bool {
	b := r.batch
	return q.largeRowBytes == 0 ||
		int64(b.largeRowBytes) < q.buffers.GetFreeBytes(buffer.Rows) && b.rowMemory.CanGrowBy(int64(r.size))
}

// holdLargeRowBytes counts the line of r as loaded (delta 1) or freed (delta -1).
func (r *row) holdLargeRowBytes(delta int) {
	r.holdsLargeRowBytes = delta > 0
	r.source.largeRowBytes += delta * r.size
	r.batch.largeRowBytes += delta * r.size
	r.batch.addBufferedBytes(delta * r.size)
}

// loadLargeRow reads the line of r, and requeues the row after an error.
func (e *Engine) loadLargeRow(r *row, record *batch.Record) {
	var (
		outcome   upstream.Outcome
		isInvalid bool
	)
	text, err := e.deps.Rows.ReadLine(e.pullCtx, record.Lines, r.offset, r.size)
	if err == nil {
		r.parseLine(text, record)
		outcome, isInvalid = upstream.ValidateRow(&r.line)
	} else if e.pullCtx.Err() == nil && !errors.Is(err, blob.ErrNotFound) {
		e.deps.Log.Warn("cannot read a row; requeueing it", "batch", record.ID, "row", r.number, "error", err)
	}
	e.update(func(now time.Time) {
		if isInvalid {
			r.lastAttempt.outcome = outcome
		}
		if err == nil {
			e.routeNewRow(r, isInvalid, now)
		} else if !e.releaseIfNotRunnable(r, now) {
			e.requeueRow(r)
		}
	})
}
