// Package health attributes each failed call to its row or to the server, by evidence rather than by status.
//
// The evidence for a failure is the next call to the same replica and model. If that call succeeds, the failure is the
// row's and costs it an attempt. If no row provides such a call soon, a control request does: the smallest valid
// request. If the control request fails too, the circuit breaker of that replica and model opens, and the failure
// costs nothing.
//
// A control request can succeed while good rows fail, in three ways:
//
//   - Overload. Calls that fail together may succeed apart, so the last attempt of such a row runs in isolation. Once
//     rows have recovered from a status, many failures with it lower the concurrency.
//   - A crash. A row that is in flight at repeated outages runs in ever smaller groups, and fails only once it has
//     caused an outage alone.
//   - Random failures, as from one bad backend behind a load balancer. The more often rows recover from a status, the
//     more failures with it a dead letter takes.
//
// Calls are ordered by their start. A server that is shutting down completes old calls while it rejects new ones, so
// the success of an older call is no evidence.
//
// No type in this package locks or reads a clock.
package health

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

// latencySmoothing is the inverse of a new sample's weight in the mean latency.
const latencySmoothing = 8

// Monitor tracks the calls to one upstream.
type Monitor struct {
	replicas  []*Replica
	models    map[ModelKey]*Model
	callCount uint64 // calls started, including control requests; also the number of the latest call

	latency        time.Duration // the mean of recent successes
	lastSuccess    uint64        // the highest number of a row's successful call
	lastResponseAt time.Time     // also to a control request
	hasConnected   bool          // a failed call had a connection
	// The latest success in a flow that has no recent failures.
	lastCleanSuccess   uint64
	lastCleanSuccessAt time.Time
}

// NewMonitor returns a Monitor that needs SetReplicas before its first call.
func NewMonitor() *Monitor { return &Monitor{models: map[ModelKey]*Model{}} }

// Call is a call for rows, from StartCall to EndCall.
type Call struct {
	Replica   *Replica
	Number    uint64
	StartedAt time.Time
	// GroupSize is set by the caller while it runs the call as an Isolate decision requires.
	GroupSize int

	flow         *Flow
	target       *target
	startedAlone bool
	retried      *signatureStats // of the row's previous failure, or nil
}

// Load is what a call indicates about the load on the upstream as a whole.
type Load uint8

// The indications.
const (
	LoadUnknown   Load = iota // the call failed for another reason, or only its own flow is affected
	LoadAccepted              // the call returned the model's output
	LoadThrottled             // the server rejected the call for its load
	LoadTimedOut              // the call exceeded the timeout
	// LoadMisjudged means that earlier indications came from a failing flow, and should be disregarded.
	LoadMisjudged
)

// StartCall records the start of a call in flow for the row with history r.
func (m *Monitor) StartCall(flow *Flow, replica *Replica, r *RowHistory, now time.Time) Call {
	var retried *signatureStats
	if r.failure != nil && !r.failure.isShared {
		retried = r.failure.stats
		retried.retriesInFlight++
	}
	m.callCount++
	flow.inFlight++
	t := flow.model.getTarget(replica)
	t.recordStart(m.callCount, now)
	replica.inFlight++
	replica.lastCall = m.callCount
	return Call{
		Replica:      replica,
		Number:       m.callCount,
		StartedAt:    now,
		flow:         flow,
		target:       t,
		retried:      retried,
		startedAlone: replica.inFlight == 1,
	}
}

// EndCall records the outcome of call for the row with history r. Decide then says what happens to the row.
func (m *Monitor) EndCall(call *Call, r *RowHistory, outcome *upstream.Outcome, now time.Time) Load {
	load := LoadUnknown
	switch outcome.Kind {
	case upstream.Aborted:
	case upstream.Unsent:
		r.isFinal = true
	case upstream.Succeeded, upstream.InvalidOutput, upstream.Unusable:
		m.recordSuccess(call, r, outcome, now)
		load = LoadAccepted
	default:
		r.attributeFailure(now) // a throttled row is retried without waiting for evidence
		isFirstOfRow := r.failure == nil || r.failure.isShared
		f := newFailure(call, outcome, m.callCount, now)
		r.addFailure(f)
		load = m.recordFailure(call, f, outcome, isFirstOfRow)
	}
	call.end(outcome, now)
	return load
}

// end reverses StartCall.
func (c *Call) end(outcome *upstream.Outcome, now time.Time) {
	c.target.applyRowCooldown(c, outcome, now)
	if c.retried != nil {
		c.retried.retriesInFlight--
	}
	c.flow.inFlight--
	c.target.inFlight--
	c.Replica.inFlight--
}

func (m *Monitor) recordSuccess(call *Call, r *RowHistory, outcome *upstream.Outcome, now time.Time) {
	flow := call.flow
	duration := now.Sub(call.StartedAt)
	m.latency = addLatencySample(m.latency, duration)
	flow.model.latency = addLatencySample(flow.model.latency, duration)
	m.lastSuccess = max(m.lastSuccess, call.Number)
	flow.model.lastSuccessAt = now
	m.lastResponseAt = now
	call.Replica.overload.recordSuccess()
	flow.recordSuccess(call.Number)
	if flow.score == 0 {
		m.lastCleanSuccess = max(m.lastCleanSuccess, call.Number)
		m.lastCleanSuccessAt = now
	}
	flow.model.recordSuccess(r)
	call.target.recordResponse(now)
	call.target.narrowCooldown(call, now)
	call.target.recordRowSuccess(call.Number, m.callCount, now)
	r.recordResponse(outcome.Kind, now)
}

func addLatencySample(mean, sample time.Duration) time.Duration {
	if mean == 0 {
		return sample
	}
	return mean + (sample-mean)/latencySmoothing
}

// LastResponseAt returns the time of the latest response that showed the upstream to be working.
func (m *Monitor) LastResponseAt() time.Time { return m.lastResponseAt }

// HasConnected reports whether a failed call had a connection.
func (m *Monitor) HasConnected() bool { return m.hasConnected }

// Latency returns the mean duration of recent successes, or 0 before the first.
func (m *Monitor) Latency() time.Duration { return m.latency }

// IsOverdue reports whether call is taking much longer than later calls did.
func (m *Monitor) IsOverdue(call *Call, now time.Time) bool {
	const minOverdueAge, overdueLatencies = time.Second, 8
	return m.lastSuccess > call.Number && now.Sub(call.StartedAt) > max(minOverdueAge, overdueLatencies*m.latency)
}

// Reset closes every circuit breaker. It does not end a cooldown.
func (m *Monitor) Reset(now time.Time) {
	for _, model := range m.models {
		for _, t := range model.targets {
			t.closeBreaker(m.callCount, now)
		}
	}
}
