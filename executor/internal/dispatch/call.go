package dispatch

import (
	"context"
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/concurrency"
	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/packing"
	"github.com/barge/barge/executor/internal/ratelimit"
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/buffer"
)

// call is one HTTP request. It takes one permit, one rate limit reservation and one replica, and is one attempt for
// each of its rows. beginCall and endCall run under Engine.mu, and send runs between them without it.
type call struct {
	rows            []*row             // they share a flow
	rowOutcomes     []upstream.Outcome // by index in rows, if there are several
	packCall        packing.Call
	flow            *flow
	batch           *batchState
	queue           *upstreamQueue
	request         upstream.Request
	estimatedTokens int64

	ctx            context.Context
	abort          context.CancelFunc // nil if the upstream has one replica
	client         *upstreamClient    // queue.client at the start, which a reload may since have replaced
	permit         permit
	reservation    ratelimit.Reservation
	health         health.Call
	load           *replicaLoad
	loadCall       balancer.Call
	index          int        // in queue.calls
	isolation      *isolation // in which it started, or nil
	isOverdue      bool
	isCacheTracked bool // see row.isCacheTracked
	isExtra        bool // see mayExceedLimit
}

// allocateCall returns an empty call. It reuses an ended one, so that a row costs no allocation here.
func (e *Engine) allocateCall() *call {
	if len(e.freeCalls) == 0 {
		return new(call)
	}
	return popLast(&e.freeCalls)
}

func (e *Engine) freeCall(c *call) {
	clear(c.rows)
	*c = call{rows: c.rows[:0]}
	e.freeCalls = append(e.freeCalls, c)
}

// beginCall returns a call to load for r, and for the queued rows that can share it. It counts the call against the
// limits and marks its rows as in flight.
func (e *Engine) beginCall(r *row, load *replicaLoad, granted permit, now time.Time) *call {
	f := r.candidate.flow
	q := f.queue
	c := e.allocateCall()
	c.rows = append(c.rows, r)
	c.flow = f
	c.batch = r.batch
	c.queue = q
	c.request = r.buildRequest()
	c.request.Memory = e.deps.Buffers.NewReservation(buffer.Responses, r.batch.record.Workspace)
	c.request.MayResend = e.reserveResend(c)
	c.load = load
	if r.packed != nil {
		e.addQueuedRows(c, now)
	}
	c.ctx = r.batch.callCtx
	if len(q.health.Replicas()) > 1 {
		c.ctx, c.abort = context.WithCancel(c.ctx)
	}
	c.client = q.client
	c.permit = granted
	if f.health.InFlight() == 0 {
		f.lastActivityAt = now
	}
	c.health = q.health.StartCall(&f.health, load.health, &r.candidate.history, now)
	c.loadCall = load.StartCall(r.group, c.countSequences(now), now)
	for _, r := range c.rows {
		c.estimatedTokens += r.estimateTokens()
		r.prefixKey = 0
		r.source.startRate.add(now)
		r.setState(stateInFlight)
	}
	c.reservation = f.model.quota.Reserve(c.estimatedTokens, now)
	q.rateLimiter.Reserve(c.estimatedTokens, now)
	if len(q.calls) == 0 {
		q.stall.lastActivityAt = now
	}
	c.index = len(q.calls)
	q.calls = append(q.calls, c)
	q.lastCallNumber = c.health.Number
	c.setOverdue(f.isSlow())
	e.beginCacheUse(c, r, now)
	return c
}

func (c *call) setExtra(isExtra bool) {
	if isExtra && !c.isExtra {
		c.queue.extraCallCount++
	} else if c.isExtra && !isExtra {
		c.queue.extraCallCount--
	}
	c.isExtra = isExtra
}

// endCall releases what c holds and ends the attempts of its rows. c must not be used afterwards.
func (e *Engine) endCall(c *call, outcome *upstream.Outcome, now time.Time) {
	q := c.queue
	f := c.flow
	for _, r := range c.rows {
		r.setState(stateRouting)
	}
	if c.batch.activity.InFlight == 0 {
		c.batch.inFlightDrained.Notify()
	}
	c.release(outcome, now)
	c.endCacheUse(outcome)
	c.reportLoad(c.endHealthCall(outcome, now), outcome, now)
	isSplit := c.endPacking(outcome)
	if outcome.Kind == upstream.Succeeded {
		q.recordSuccessfulCall(len(c.rows))
	} else {
		f.model.lastRow = c.rows[0]
	}
	for i, r := range c.rows {
		r.recordAttempt(c.getRowOutcome(i, outcome), now.Sub(c.health.StartedAt))
		switch {
		case isSplit, c.hasInvalidVector(i, outcome): // another row may be the cause, which is no reason for a fallback
			e.routeRow(r, now)
		case outcome.Kind == upstream.Succeeded:
			e.finishRow(r)
		default:
			e.retryRow(r, outcome.Kind, now)
		}
	}
	c.transferResponseMemory(outcome)
	e.startWriter(c.batch)
	e.freeCall(c)
	if outcome.Kind != upstream.Succeeded || outcome.Quotas.ResetDelay() > 0 {
		q.watchModel(f.model)
	}
	if f.model.heldRows > 0 {
		e.reviewHeldRows(q, f.model, false, now)
	}
}

// release reverses beginCall, except for the permit and the call's state in package health.
func (c *call) release(outcome *upstream.Outcome, now time.Time) {
	q := c.queue
	if c.abort != nil {
		c.abort()
	}
	if c.isolation != nil {
		c.isolation.inFlight--
	}
	c.setOverdue(false)
	if !c.isExtra { // the calls that fill the limit are still stalled
		q.stall.recordCallEnd(c.health.StartedAt, now)
	}
	c.setExtra(false)
	last := popLast(&q.calls)
	if last != c {
		last.index = c.index
		q.calls[c.index] = last
	}
	c.flow.lastActivityAt = now
	q.rateLimiter.Settle(c.estimatedTokens, outcome)
	c.flow.model.quota.Settle(c.reservation, outcome.Quotas, q.executorCount)
	c.flow.hasTimedOut = outcome.Kind == upstream.TimedOut || c.flow.hasTimedOut && outcome.Kind != upstream.Succeeded
}

// reportLoad returns the slot of c to its replica, and its permit to the concurrency controller.
func (c *call) reportLoad(load health.Load, outcome *upstream.Outcome, now time.Time) {
	kind := outcome.Kind
	c.load.EndCall(c.loadCall, balancer.Outcome{
		HasSucceeded:    load == health.LoadAccepted,
		IsAbandoned:     kind == upstream.Aborted || kind == upstream.TimedOut,
		IsTimeoutByLoad: load == health.LoadTimedOut,
		PromptTokens:    outcome.Usage.Input,
		CachedTokens:    outcome.Usage.Cached,
	}, now)
	controllerOutcome := concurrency.Failed
	switch {
	case load == health.LoadAccepted:
		controllerOutcome = concurrency.Success
	case load == health.LoadThrottled:
		controllerOutcome = concurrency.Rejected
	case load == health.LoadTimedOut:
		controllerOutcome = concurrency.TimedOut
	case kind == upstream.Aborted, kind == upstream.Unsent:
		controllerOutcome = concurrency.Aborted
	}
	if load == health.LoadThrottled || load == health.LoadTimedOut {
		c.flow.model.hasLoweredLimit = true
	}
	c.permit.release(now, controllerOutcome)
	if load == health.LoadMisjudged {
		c.queue.controller.Disregard(now)
	}
}

// retryRow moves a row whose call did not succeed to its next fallback at once, or else routes it again.
func (e *Engine) retryRow(r *row, kind upstream.Kind, now time.Time) {
	if e.releaseIfNotRunnable(r, now) {
		return
	}
	if r.cfg == e.cfg && retrypolicy.Proxy.AllowsFallback(kind, r.candidate.index > 0) {
		if fallback, decision := e.findFallback(r, r.candidate.index+1, now); fallback != nil {
			decision.NotBefore = time.Time{}
			e.applyDecision(r, fallback, decision, now)
			return
		}
	}
	e.routeRow(r, now)
}
