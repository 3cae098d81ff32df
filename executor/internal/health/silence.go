package health

import (
	"fmt"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

const (
	// A replica is silent for a model if it has calls in flight and ends none for silentLatencies, while other
	// replicas succeed. One that has never responded is silent at once.
	silentLatencies = 4
	minSilentTime   = 250 * time.Millisecond
	// After minCheckedSilence it gets a control request. It is hung if it leaves that unanswered for hungLatencies.
	minCheckedSilence = time.Second
	hungLatencies     = 8
	minHungTime       = 5 * time.Second
)

// silenceState is the part of a target that detects calls which hang.
type silenceState struct {
	silentSince  time.Time // when it last responded, or got a call with none in flight
	hasResponded bool
	checkedAt    time.Time // when a control request began that it has not answered, or zero
}

func (s *silenceState) recordResponse(now time.Time) {
	*s = silenceState{silentSince: now, hasResponded: true}
}

func (m *Model) isSilent(t *target, now time.Time) bool {
	if len(m.monitor.replicas) == 1 || t.inFlight == 0 || t.replica.IsProgressing ||
		!m.lastSuccessAt.After(t.silentSince) {
		return false
	}
	return !t.hasResponded || now.Sub(t.silentSince) > max(minSilentTime, silentLatencies*m.latency)
}

// SilentSince returns when the replica of c last responded for its model, or got a call with none in flight.
func (c *Call) SilentSince() time.Time { return c.target.silentSince }

// CheckSilence schedules a control request if the replica of c is silent, and reports whether it did. The replica's
// calls may only be long.
func (c *Call) CheckSilence(now time.Time) bool {
	t := c.target
	isDue := t.checkedAt.IsZero() && now.Sub(t.silentSince) > minCheckedSilence && c.flow.model.isSilent(t, now)
	if isDue {
		t.scheduleControl(now)
	}
	return isDue
}

// IsHung reports whether c is unlikely to end before its timeout, while another replica works.
func (c *Call) IsHung(now time.Time) bool {
	t := c.target
	model := c.flow.model
	hungTime := max(minHungTime, hungLatencies*model.latency)
	return !t.checkedAt.IsZero() && now.Sub(t.checkedAt) > hungTime && model.isSilent(t, now)
}

// EjectReplica opens the circuit breaker of a hung call's replica and model.
func (c *Call) EjectReplica(now time.Time) {
	cause := ControlOutcome{Kind: upstream.TimedOut}
	cause.Cause.Message = fmt.Sprintf("no response for %s", now.Sub(c.target.silentSince).Round(time.Second))
	c.target.openBreaker(&cause, "", c.flow.model.monitor.callCount, now)
}
