package dispatch

import (
	"cmp"
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/packing"
	"github.com/barge/barge/executor/internal/ratelimit"
	"github.com/barge/barge/executor/internal/resultwriter"
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/executor/internal/warmup"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/telemetry"
)

type rowState uint8

const (
	stateRouting       rowState = iota // between two other states while Engine.mu is held, or released
	stateDeferred                      // a large row that waits for room in the buffer
	stateLoading                       // its line is being read from the input
	stateQueued                        // in its flow
	stateAwaitingCache                 // waiting for another row to write its prefix to the prompt cache
	stateBackoff                       // waiting for backoffTimer
	stateUndecided                     // waiting for evidence of whose fault its failure was
	stateIsolated                      // waiting to run apart from other calls
	stateInFlight                      // owned by a call
	stateFinished                      // waiting for its result to be stored
)

// row is a buffered row, from its delivery to its ack.
type row struct {
	batch      *batchState
	source     *upstreamQueue // the queue whose consumer delivered it
	number     int
	offset     int64       // of its line in the input
	size       int         // of its line, in bytes
	deliveries []*delivery // more than one if it was redelivered while buffered
	line       rows.Line
	packed     *packing.Row    // nil unless it can share a call
	prefixKey  uint32          // 0 from its first call on, since a retry may run on any replica
	group      *balancer.Group // of prefixKey, while it is queued
	cache      warmup.Row
	// holdsLargeRowBytes is true if its line counts against source.largeRowBytes.
	holdsLargeRowBytes bool
	failureBytes       int             // see retainFailure
	response           *responseMemory // nil unless it is finished and its response is large

	state        rowState
	cfg          *config.Config    // the configuration that candidates come from
	candidates   []*routeCandidate // its own model, then the fallbacks found so far
	candidate    *routeCandidate   // where it waits or is in flight
	decision     health.Decision   // the latest
	backoffTimer *time.Timer
	wasMoved     bool // see checkSilentReplicas

	yieldDeadline     time.Time // see yieldIfAboveTokenLimit
	callNumberAtYield uint64

	span        *telemetry.Generation // open from its first call to its result
	lastAttempt attemptRecord
	// retry.Model is set only for a row from native mode, and is the model to start on. retry.Attempts leaves out
	// the attempts in candidates, which depend on later evidence: see totalRetryState.
	retry        retrypolicy.State
	reservedCost batch.Money // by its call in flight

	// Most rows have one delivery and one candidate. These fields back the slices above, to save three allocations.
	inlineDeliveries [1]*delivery
	inlineCandidates [1]*routeCandidate
	ownCandidate     routeCandidate
}

// routeCandidate is one model on which a row may run.
type routeCandidate struct {
	route   config.Route
	flow    *flow
	index   int // in row.candidates
	history health.RowHistory
	maxCost batch.Money // of a call; 0 until reserveBudget needs it
}

func (c *routeCandidate) decide(now time.Time) health.Decision {
	settings := c.route.Upstream
	return c.history.Decide(health.Limits{MaxAttempts: settings.MaxAttempts, MaxHold: settings.MaxHold}, now)
}

// attemptRecord is the attempt from which a row's result is built.
type attemptRecord struct {
	outcome    upstream.Outcome
	route      config.Route
	isFallback bool
	duration   time.Duration
}

func (r *row) parseLine(text []byte, record *batch.Record) {
	r.line = rows.ParseLine(text)
	r.line.URL = cmp.Or(r.line.URL, record.Endpoint, rows.DefaultEndpoint)
	r.parsePackedRow()
}

// isPending reports whether r is in a flow, and so has yet to get its result.
func (r *row) isPending() bool { return r.state >= stateQueued && r.state <= stateInFlight }

func (r *row) estimateTokens() int64 {
	return ratelimit.EstimateTokens(r.line.Body, r.candidate.route.Upstream.TokensPerMinute > 0)
}

func (r *row) buildRequest() upstream.Request {
	return upstream.Request{
		Endpoint:         r.line.URL,
		Body:             r.line.Body,
		Model:            r.line.Model,
		UpstreamModel:    r.candidate.route.UpstreamModel,
		AnthropicVersion: r.batch.record.AnthropicVersion,
		AnthropicBeta:    r.batch.record.AnthropicBeta,
	}
}

// recordAttempt adds the usage of a call on r.candidate, and updates r.lastAttempt if the result should show outcome.
func (r *row) recordAttempt(outcome *upstream.Outcome, duration time.Duration) {
	route := r.candidate.route
	r.settleBudget(r.retry.AddCall(outcome, &r.line, route.Price))
	if outcome.Kind != upstream.Succeeded {
		usage, cost := r.retry.TakeUncharged()
		r.candidate.flow.addCharge(route.Model, usage, cost)
	}
	switch outcome.Kind {
	case upstream.Succeeded:
	case upstream.Aborted:
		if !r.batch.record.IsStopped() {
			return
		}
		r.retry.Attempts++ // the upstream may bill an aborted call
		if r.retry.IsBilled() {
			return
		}
	default:
		if r.candidate.index > 0 && r.lastAttempt.route.Model != "" {
			return // a dead letter shows why the row's own model failed, not a fallback
		}
	}
	r.lastAttempt = attemptRecord{
		outcome:    *outcome,
		route:      route,
		isFallback: route.Model != r.line.Model,
		duration:   duration,
	}
}

// totalRetryState returns r.retry with the attempts on all candidates. The caller holds Engine.mu.
func (r *row) totalRetryState() retrypolicy.State {
	total := r.retry
	for _, candidate := range r.candidates {
		total.Attempts += candidate.history.Attempts(candidate.route.Upstream.MaxAttempts)
	}
	return total
}

// takeResultRow returns r as resultwriter needs it, and transfers r.span to the returned value.
func (r *row) takeResultRow() resultwriter.Row {
	last := &r.lastAttempt
	resultRow := resultwriter.Row{
		Line:       &r.line,
		Outcome:    &last.outcome,
		Retry:      r.retry,
		Model:      last.route.Model,
		IsFallback: last.isFallback,
		Duration:   last.duration,
		Span:       r.span,
	}
	resultRow.Retry.Row = r.number
	if last.route.Upstream != nil {
		resultRow.Upstream = last.route.Upstream.Name
		resultRow.RouteHash = last.route.Hash(r.line.Model)
	}
	r.span = nil
	return resultRow
}

// setState changes r.state and every counter that depends on it.
func (r *row) setState(state rowState) {
	r.addToCounters(-1)
	r.state = state
	r.addToCounters(1)
}

func (r *row) addToCounters(delta int) {
	switch r.state {
	case stateRouting:
	case stateLoading:
		r.batch.activity.Waiting += delta
		r.source.waitingRows += delta
		r.source.waitingBytes += delta * r.size
	case stateDeferred, stateQueued, stateAwaitingCache, stateBackoff, stateUndecided, stateIsolated:
		r.batch.activity.Waiting += delta
	case stateInFlight:
		r.batch.activity.InFlight += delta
	case stateFinished:
		r.batch.activity.Unstored += delta
		r.accountingQueue().unstoredRows += delta
	}
	if r.isPending() {
		r.candidate.flow.countRow(r, delta)
	}
}

// accountingQueue returns the queue against which the unstored result of r counts.
func (r *row) accountingQueue() *upstreamQueue {
	if r.candidate == nil {
		return r.source
	}
	return r.candidate.flow.queue
}

func (e *Engine) bufferRow(r *row) {
	r.batch.rows[r.number] = r
	r.source.bufferedRows++
	r.source.bufferedBytes += r.inlineBytes()
	r.batch.addBufferedBytes(r.inlineBytes())
	e.bufferedRows++
}

// releaseRow reverses bufferRow, and applies action to the messages that delivered r.
func (e *Engine) releaseRow(r *row, action ackAction) {
	for _, d := range r.deliveries {
		e.settleDelivery(d, action)
	}
	if r.span != nil {
		r.retry = r.totalRetryState()
		resultRow := r.takeResultRow()
		resultRow.AbortSpan()
	}
	r.setState(stateRouting)
	r.cache.Remove()
	delete(r.batch.rows, r.number)
	r.source.bufferedRows--
	r.source.bufferedBytes -= r.inlineBytes()
	r.releaseMemory()
	if r.holdsLargeRowBytes {
		r.holdLargeRowBytes(-1)
	}
	e.bufferedRows--
	if e.bufferedRows == 0 {
		e.bufferEmptied.Notify()
	}
	e.checkBatchDrained(r.batch)
}
