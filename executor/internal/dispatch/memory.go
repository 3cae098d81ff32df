package dispatch

import (
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/buffer"
)

const (
	// minQueueBytes of rows may be buffered by each queue even if the pool is full, so that every upstream progresses.
	minQueueBytes = 4 << 20
	// reservationStepBytes is the precision of a batch's reservation, so that most rows do not change it.
	reservationStepBytes = 16 << 10
)

// getFreeBytes returns how many more bytes of rows that are not large q may buffer.
func (q *upstreamQueue) getFreeBytes() int {
	return max(int(q.buffers.GetFreeBytes(buffer.Rows)), minQueueBytes-q.bufferedBytes)
}

// addBufferedBytes counts memory that the rows of b have taken, or freed if delta is negative.
func (b *batchState) addBufferedBytes(delta int) {
	b.bufferedBytes += delta
	b.rowMemory.Resize(int64(b.bufferedBytes / reservationStepBytes * reservationStepBytes))
}

// responseMemory is the reservation for the response of a call, while its rows wait for their results to be stored.
type responseMemory struct {
	reservation *buffer.Reservation
	rowCount    int
}

// transferResponseMemory passes the reservation of c, which has ended with outcome, to its finished rows.
func (c *call) transferResponseMemory(outcome *upstream.Outcome) {
	reservation := c.request.Memory
	var shared *responseMemory
	for _, r := range c.rows {
		if r.isPending() {
			r.retainFailure()
		} else if r.state == stateFinished && reservation.GetHeldBytes() > 0 {
			if shared == nil {
				shared = &responseMemory{reservation: reservation}
			}
			shared.rowCount++
			r.response = shared
		}
	}
	if shared == nil {
		reservation.Resize(0)
		return
	}
	reservation.Resize(min(reservation.GetHeldBytes(), upstream.ResponseCopyCount*int64(len(outcome.Response.Body))))
}

// retainFailure counts the response in r.lastAttempt among the rows of its batch, or discards it if it does not fit.
// Keeping its own reservation could deadlock, since the next attempt needs another.
func (r *row) retainFailure() {
	r.batch.addBufferedBytes(-r.failureBytes)
	if !r.batch.rowMemory.CanGrowBy(int64(len(r.lastAttempt.outcome.Response.Body))) {
		r.lastAttempt.discardLargeBody()
	}
	r.failureBytes = len(r.lastAttempt.outcome.Response.Body)
	r.batch.addBufferedBytes(r.failureBytes)
}

// discardLargeBody keeps the status and the cause of a failure.
func (a *attemptRecord) discardLargeBody() {
	if len(a.outcome.Response.Body) > buffer.MinBytes {
		a.outcome.Response.Body = []byte("{}")
	}
}

// releaseMemory frees what r holds, other than the line of a large row.
func (r *row) releaseMemory() {
	r.batch.addBufferedBytes(-r.inlineBytes() - r.failureBytes)
	if r.response != nil {
		r.response.rowCount--
		if r.response.rowCount == 0 {
			r.response.reservation.Release()
		}
	}
}
