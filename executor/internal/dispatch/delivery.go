package dispatch

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/syncutil"
)

const (
	// requeueInterval keeps a row from cycling at full speed between a producer and an executor whose configurations
	// differ.
	requeueInterval   = 50 * time.Millisecond
	requeueAckTimeout = 2 * time.Second
	maxConcurrentAcks = 64
)

// delivery is a message of ROWS. It is acknowledged once none of its rows is buffered.
type delivery struct {
	message     jetstream.Msg
	pendingRows int
	action      ackAction
}

// ackAction is how a message is acknowledged. A message gets the highest action of any of its rows. If it is then
// redelivered, batchState.storedRows filters out the rows that have a result.
type ackAction uint8

const (
	ack           ackAction = iota // the row has a result, or needs none
	ackAndRequeue                  // the producer publishes the row again
	nak                            // NATS redelivers the row at once
	noAck                          // NATS redelivers the row after ack_wait
)

// settleDelivery records the action for one row of d. It does not block: an ack or nak is only written to the
// connection's buffer, and losing one costs a redelivery.
func (e *Engine) settleDelivery(d *delivery, action ackAction) {
	d.action = max(d.action, action)
	d.pendingRows--
	if d.pendingRows > 0 {
		return
	}
	switch d.action {
	case ack:
		_ = d.message.Ack()
	case ackAndRequeue:
		e.pendingRequeues = append(e.pendingRequeues, d)
		e.requeueDue.Notify()
	case nak:
		_ = d.message.Nak()
	case noAck:
	}
}

// extendAckDeadlines keeps NATS from redelivering buffered rows, until e.storeCtx is cancelled.
func (e *Engine) extendAckDeadlines() {
	for syncutil.Sleep(e.storeCtx, e.deps.Config.Get().Execution.AckWait/4) == nil {
		deliveries := map[*delivery]struct{}{}
		e.mu.Lock()
		for _, b := range e.batches {
			for _, r := range b.rows {
				for _, d := range r.deliveries {
					deliveries[d] = struct{}{}
				}
			}
		}
		e.mu.Unlock()
		for d := range deliveries {
			_ = d.message.InProgress() // acceptRow recognizes a redelivery
		}
	}
}

// requeueRow removes r from ROWS without a result, so that the producer publishes it again.
func (e *Engine) requeueRow(r *row) {
	history := r.ownCandidate.history
	history.ResetHoldTime()
	if history.HasCall() || r.retry.IsBilled() {
		r.lastAttempt.discardLargeBody()
		r.batch.carriedRows[r.number] = &carriedRow{retry: r.retry, history: history, lastAttempt: r.lastAttempt}
	}
	e.releaseRow(r, ackAndRequeue)
}

// runRequeueLoop processes e.pendingRequeues, for the last time after e.storeCtx is cancelled.
func (e *Engine) runRequeueLoop() {
	for isLastPass := false; !isLastPass; {
		select {
		case <-e.requeueDue:
		case <-e.storeCtx.Done():
			isLastPass = true
		}
		e.mu.Lock()
		deliveries := e.pendingRequeues
		e.pendingRequeues = nil
		e.mu.Unlock()
		e.requeueDeliveries(deliveries)
		_ = syncutil.Sleep(e.storeCtx, requeueInterval) // the next pass handles the cancellation
	}
}

// requeueDeliveries notifies the producer only after the server has confirmed the acks. A message whose ack fails is
// still in ROWS, and is redelivered.
func (e *Engine) requeueDeliveries(deliveries []*delivery) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(e.storeCtx), requeueAckTimeout)
	defer cancel()
	var acks errgroup.Group
	acks.SetLimit(maxConcurrentAcks)
	batchIDs := map[string]struct{}{}
	for _, d := range deliveries {
		batchIDs[bus.ParseBatchID(d.message.Subject())] = struct{}{}
		acks.Go(func() error { return d.message.DoubleAck(ctx) })
	}
	if err := acks.Wait(); err != nil {
		e.deps.Log.Debug("cannot confirm the ack of requeued rows", "error", err)
	}
	for id := range batchIDs {
		e.deps.Rows.PublishRequeue(bus.Requeue{Batch: id})
	}
}
