package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/syncutil"
)

// receivedRow is a row that is not buffered yet.
type receivedRow struct {
	row           *row
	cachePrefixes []uint64
	isInvalid     bool // row.lastAttempt has its outcome, and it needs no call
}

// receiveMessages handles consecutive messages of one batch together, and naks them after an error.
func (e *Engine) receiveMessages(ctx context.Context, q *upstreamQueue, messages []jetstream.Msg) {
	for len(messages) > 0 {
		count := 1
		subject := messages[0].Subject()
		for count < len(messages) && messages[count].Subject() == subject {
			count++
		}
		if err := e.receiveBatchMessages(ctx, q, bus.ParseBatchID(subject), messages[:count]); err != nil {
			for _, message := range messages[:count] {
				_ = message.Nak() // if it is lost, the message is redelivered after ack_wait
			}
			_ = syncutil.Sleep(ctx, natsRetryDelay) // the caller handles the cancellation
		}
		messages = messages[count:]
	}
}

func (e *Engine) receiveBatchMessages(
	ctx context.Context,
	q *upstreamQueue,
	batchID string,
	messages []jetstream.Msg,
) error {
	record := e.deps.Catalog.Active(batchID)
	if record == nil || !record.IsStopped() && !record.IsRunnable(time.Now()) {
		if err := e.deps.Catalog.Sync(ctx); err != nil { // the producer may have seen a newer record
			return err
		}
		record = e.deps.Catalog.Active(batchID)
	}
	if record == nil {
		for _, message := range messages {
			_ = message.Ack() // if it is lost, the message is redelivered
		}
		return nil
	}
	var received []receivedRow
	redeliveredCount := 0
	for _, message := range messages {
		previousCount := len(received)
		received = appendRows(received, q, message, record)
		if metadata, err := message.Metadata(); err != nil || metadata.NumDelivered > 1 {
			redeliveredCount += len(received) - previousCount
		}
	}
	isInFlightElsewhere := e.deps.Peers.IsInFlightElsewhere(e.deps.ExecutorID, batchID)
	if redeliveredCount > 0 {
		if err := e.scanStoredRows(ctx, batchID); err != nil {
			return err
		}
	}
	e.update(func(now time.Time) {
		if redeliveredCount > 0 {
			metrics := q.client.metrics
			metrics.redeliveries.Add(float64(redeliveredCount), metrics.upstreamLabel)
		}
		q.recordArrival(received, len(messages))
		b := e.getBatchState(batchID, now)
		for _, item := range received {
			if isInFlightElsewhere(item.row.number) { // it must be redelivered if that executor crashes
				e.settleDelivery(item.row.deliveries[0], noAck)
			} else {
				e.acceptRow(b, item, now)
			}
		}
	})
	return nil
}

// appendRows appends the rows of message to received. It terminates a message that is malformed or has a row number
// outside the batch.
func appendRows(received []receivedRow, q *upstreamQueue, message jetstream.Msg, record *batch.Record) []receivedRow {
	published, err := bus.ParseRows(message.Data())
	isOutOfRange := func(r bus.Row) bool { return r.Number < 1 || r.Number > record.Total }
	if err != nil || slices.ContainsFunc(published, isOutOfRange) {
		_ = message.Term() // if it is lost, the message is redelivered and terminated again
		return received
	}
	d := &delivery{message: message, pendingRows: len(published)}
	for _, entry := range published {
		r := &row{source: q, number: entry.Number, offset: entry.Offset, size: entry.Size, prefixKey: entry.PrefixKey}
		r.deliveries = append(r.inlineDeliveries[:0], d)
		if record.Native != nil {
			r.retry = retrypolicy.State(native.ParseRetryState(message.Headers()))
		}
		item := receivedRow{row: r, cachePrefixes: entry.CachePrefixes}
		if !r.isLarge() {
			r.parseLine(entry.Line, record)
			r.lastAttempt.outcome, item.isInvalid = upstream.ValidateRow(&r.line)
		}
		received = append(received, item)
	}
	return received
}

// scanStoredRows updates batchState.storedRows with the results that any executor has stored.
func (e *Engine) scanStoredRows(ctx context.Context, batchID string) error {
	var (
		b          *batchState
		after      uint64
		rowNumbers []int
	)
	e.update(func(now time.Time) {
		b = e.getBatchState(batchID, now)
		if b != nil {
			after = b.scannedSequence
		}
	})
	appendNumber := func(number int) { rowNumbers = append(rowNumbers, number) }
	lastSequence, err := e.deps.ScanStoredRows(ctx, batchID, after, appendNumber)
	if err != nil || b == nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, number := range rowNumbers {
		b.storedRows.Set(uint(number))
	}
	b.scannedSequence = max(b.scannedSequence, lastSequence)
	return nil
}

// acceptRow buffers a row unless it has a result or is buffered already. b is nil if the batch has ended.
func (e *Engine) acceptRow(b *batchState, item receivedRow, now time.Time) {
	r := item.row
	if b == nil || b.storedRows.Test(uint(r.number)) {
		e.settleDelivery(r.deliveries[0], ack)
		return
	}
	if buffered := b.rows[r.number]; buffered != nil {
		buffered.deliveries = append(buffered.deliveries, r.deliveries...)
		return
	}
	r.batch = b
	r.cache = b.warmup.AddRow(item.cachePrefixes, now)
	if carried, found := b.carriedRows[r.number]; found {
		r.retry = carried.retry
		r.ownCandidate.history = carried.history
		r.lastAttempt = carried.lastAttempt
		delete(b.carriedRows, r.number)
	}
	e.bufferRow(r)
	if r.isLarge() {
		r.deferLargeRow()
	} else {
		e.routeNewRow(r, item.isInvalid, now)
	}
}

func (e *Engine) routeNewRow(r *row, isInvalid bool, now time.Time) {
	if !isInvalid {
		e.routeRow(r, now)
	} else if !e.releaseIfNotRunnable(r, now) {
		r.source.startRate.add(now)
		e.finishRow(r)
	}
}
