package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/packing"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	// maxFillDelay is how long a flow waits for the rows that would fill its next call.
	maxFillDelay = 25 * time.Millisecond
	// maxSkippedRows bounds the search for rows that can join a call.
	maxSkippedRows = 1024
	// A call takes at most 1/callsPerTokenLimit of tokens_per_minute.
	callsPerTokenLimit = 10
)

// packState is the part of a flow that lets its rows share calls.
type packState struct {
	sizer        *packing.Sizer // nil until it has a row that can share a call
	rowsPerCall  int            // how many rows would fill its next call; 0 if its rows share none
	fillDeadline time.Time      // zero unless it waits for rows
}

// parsePackedRow sets r.packed if r can share a call.
func (r *row) parsePackedRow() {
	if r.line.URL != endpoint.Embeddings || r.line.CheckSchema {
		return
	}
	if request := packing.ParseRequest(r.line.Body); request != nil {
		r.packed = &packing.Row{Request: request}
	}
}

// getCapacity returns the size limit of the next call of f. maxInputs is a limit beside embedding_batch_size.
func (f *flow) getCapacity(maxInputs int) packing.Capacity {
	q := f.queue
	settings := q.client.settings
	limit := packing.Size{Inputs: min(settings.EmbeddingBatchSize, maxInputs), Bytes: math.MaxInt}
	if settings.TokensPerMinute > 0 {
		limit.Bytes = settings.TokensPerMinute / max(q.executorCount, 1) / callsPerTokenLimit * batch.BytesPerToken
	}
	return f.getSizer().GetCapacity(limit, int(q.client.maxResponseBytes))
}

func (f *flow) getSizer() *packing.Sizer {
	if f.pack.sizer == nil {
		f.pack.sizer = packing.NewSizer()
	}
	return f.pack.sizer
}

// isReadyToCall reports whether f, which has queued rows, need wait neither for more to fill its next call nor for
// memory. It updates f.pack.rowsPerCall.
func (e *Engine) isReadyToCall(f *flow, now time.Time) bool {
	first := f.peek(0)
	if first.packed == nil {
		return true
	}
	f.pack.rowsPerCall = f.getCapacity(math.MaxInt).CountRows(first.packed.Size)
	f.queue.rowsPerCall = max(f.queue.rowsPerCall, f.pack.rowsPerCall)
	// As many rows as unpacked calls could have are always allowed, so that a large fleet stays busy.
	pendingRowCount := f.batch.activity.InFlight + f.batch.activity.Unstored
	if pendingRowCount >= f.queue.maxConcurrency && !f.getSizer().HasMemoryFor(pendingRowCount*first.packed.Size.Inputs) {
		return false
	}
	hasLastRow := f.batch.rows[f.batch.record.Total] != nil
	if len(f.retries) > 0 || len(f.untried) >= f.pack.rowsPerCall || hasLastRow {
		return true
	}
	if f.pack.fillDeadline.IsZero() {
		f.pack.fillDeadline = now.Add(maxFillDelay)
	}
	return e.isDue(f.pack.fillDeadline, now)
}

// addQueuedRows moves the rows that can share c from its flow to c, which has its first row.
func (e *Engine) addQueuedRows(c *call, now time.Time) {
	first := c.rows[0]
	f := c.flow
	f.pack.fillDeadline = time.Time{}
	size := first.packed.Size
	hasRequestLimit := f.queue.client.settings.RequestsPerMinute > 0
	capacity := f.getCapacity(c.load.GetMaxCallSize(hasRequestLimit, now))
	queued := &f.untried
	if first.candidate.history.HasCall() {
		queued = &f.retries
	}
	var skipped []*row
	for len(*queued) > 0 && len(skipped) < maxSkippedRows && !first.mustRunAlone() {
		r := (*queued)[0]
		if r.mustRunAlone() || !r.packed.MayJoin(first.packed, len(c.rows)) {
			skipped = append(skipped, popFirst(queued))
			continue
		}
		if !capacity.Admits(size, r.packed.Size) || !e.reserveBudget(r) {
			break
		}
		size = size.Plus(r.packed.Size)
		c.rows = append(c.rows, popFirst(queued))
	}
	*queued = slices.Insert(*queued, 0, skipped...)
	c.packCall = f.getSizer().StartCall(size, len(c.rows))
}

// mustRunAlone is also true for a row that has failed alone, since only such calls show whether the fault is its own.
func (r *row) mustRunAlone() bool {
	return r.packed == nil || r.packed.HasInvalidVector || r.state == stateIsolated ||
		r.candidate.history.HasUnsharedFailure()
}

// fetchPackedOutcome is fetchOutcome for a call with several rows. It sets c.rowOutcomes.
func (c *call) fetchPackedOutcome() upstream.Outcome {
	requests := make([]*packing.Request, len(c.rows))
	for i, r := range c.rows {
		requests[i] = r.packed.Request
	}
	c.request.Body = packing.MergeRequests(requests)
	outcome := c.client.caller.Call(c.ctx, c.health.Replica.Endpoint, &c.request)
	c.rowOutcomes = packing.SplitOutcome(&outcome, requests)
	return outcome
}

// endHealthCall reports outcome to package health.
func (c *call) endHealthCall(outcome *upstream.Outcome, now time.Time) health.Load {
	if len(c.rows) == 1 {
		return c.queue.health.EndCall(&c.health, &c.rows[0].candidate.history, outcome, now)
	}
	histories := make([]*health.RowHistory, 0, len(c.rows))
	for i, r := range c.rows {
		if c.hasInvalidVector(i, outcome) {
			r.candidate.history.RecordSharedContentFailure(now)
		} else {
			histories = append(histories, &r.candidate.history)
		}
	}
	return c.queue.health.EndSharedCall(&c.health, histories, outcome, now)
}

// getRowOutcome returns the part of outcome, which is that of c, for the row at index.
func (c *call) getRowOutcome(index int, outcome *upstream.Outcome) *upstream.Outcome {
	if c.rowOutcomes == nil {
		return outcome
	}
	return &c.rowOutcomes[index]
}

// hasInvalidVector reports whether c, which had outcome, has succeeded for other rows but not for the one at index.
func (c *call) hasInvalidVector(index int, outcome *upstream.Outcome) bool {
	return outcome.Kind == upstream.Succeeded && c.getRowOutcome(index, outcome).Kind != upstream.Succeeded
}

// endPacking tells the sizer of its flow how c has ended, and reports whether its rows must run in smaller calls.
func (c *call) endPacking(outcome *upstream.Outcome) (isSplit bool) {
	if c.rows[0].packed == nil {
		return false
	}
	packedRows := make([]*packing.Row, len(c.rows))
	for i, r := range c.rows {
		packedRows[i] = r.packed
		if c.hasInvalidVector(i, outcome) {
			r.packed.HasInvalidVector = true
		} else if i > 0 && outcome.Kind == upstream.Succeeded {
			r.retry.Savings.PackedRows = 1
		}
	}
	return c.flow.getSizer().EndCall(c.packCall, packedRows, outcome)
}

// updateRowsPerCall lowers q.rowsPerCall, which isReadyToCall only raises.
func (q *upstreamQueue) updateRowsPerCall() {
	q.rowsPerCall = 1
	for _, f := range q.flows {
		q.rowsPerCall = max(q.rowsPerCall, f.pack.rowsPerCall)
	}
}

// hasSurplusRows reports whether f has far more queued rows than it needs, because q prefetches for the larger calls
// of another flow.
func (q *upstreamQueue) hasSurplusRows(f *flow, now time.Time) bool {
	rowsPerCall := max(f.pack.rowsPerCall, 1)
	return q.rowsPerCall > 2*rowsPerCall && f.queuedRows > rowsPerCall*(minRetainedRows+q.concurrencyLimit(now))
}

// recordSuccessfulCall updates the mean by which the rate of calls is converted to that of rows.
func (q *upstreamQueue) recordSuccessfulCall(rowCount int) {
	const smoothing = 8
	q.meanRowsPerCall += (float64(rowCount) - q.meanRowsPerCall) / smoothing
}
