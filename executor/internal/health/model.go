package health

import (
	"time"

	"github.com/barge/barge/shared/batch"
)

const (
	// notServedGrace is how long a model that has never succeeded may be unknown to the server before its rows fail.
	// A server that loads a model or an adapter may not know it yet.
	notServedGrace = 10 * time.Second
	// idleOutageTTL is how long an outage lasts after a probe was due and no row needed it.
	idleOutageTTL = 2 * time.Second
)

// ModelKey identifies a model as the upstream knows it. The endpoint is part of it, because a server may offer a
// model on some endpoints only.
type ModelKey struct{ Name, Endpoint string }

// Model is the state of one model on an upstream.
type Model struct {
	Key ModelKey

	monitor            *Monitor
	targets            map[*Replica]*target
	signatures         map[signature]*signatureStats
	recentSuccessCount float64       // see signatureStats
	latency            time.Duration // the mean of recent successes
	lastSuccessAt      time.Time
	successCount       int
	// controlSuccessCount counts the control requests that showed a replica to be working.
	controlSuccessCount int
}

// GetModel creates the model's state if necessary.
func (m *Monitor) GetModel(key ModelKey) *Model {
	model := m.models[key]
	if model == nil {
		model = &Model{
			Key:        key,
			monitor:    m,
			targets:    map[*Replica]*target{},
			signatures: map[signature]*signatureStats{},
		}
		m.models[key] = model
	}
	return model
}

// DeleteModel frees the state of a model that no flow uses.
func (m *Monitor) DeleteModel(model *Model) { delete(m.models, model.Key) }

func (m *Model) getTarget(replica *Replica) *target {
	t := m.targets[replica]
	if t == nil {
		t = &target{replica: replica}
		m.targets[replica] = t
	}
	return t
}

// AllowsCall reports whether some replica may get a call for m now.
func (m *Model) AllowsCall(now time.Time) bool {
	for _, replica := range m.monitor.replicas {
		if m.getTarget(replica).allowsCall(now) {
			return true
		}
	}
	return false
}

// IsSuspended reports whether every replica has an outage or a cooldown for m.
func (m *Model) IsSuspended(now time.Time) bool {
	for _, replica := range m.monitor.replicas {
		if !m.getTarget(replica).isSuspended(now) {
			return false
		}
	}
	return true
}

// IsDown reports whether every replica has an outage for m.
func (m *Model) IsDown() bool {
	for _, replica := range m.monitor.replicas {
		if !m.getTarget(replica).isDown() {
			return false
		}
	}
	return true
}

// hasWorkingReplica reports whether the latest call to some replica has succeeded.
func (m *Model) hasWorkingReplica() bool {
	for _, t := range m.targets {
		if t.lastRowSuccess > 0 && t.failureCount == 0 && !t.isDown() {
			return true
		}
	}
	return false
}

// IsQuiet reports whether no replica has an outage, a cooldown or a control request due for m.
func (m *Model) IsQuiet(now time.Time) bool {
	for _, t := range m.targets {
		if t.isSuspended(now) || !t.controlDueAt.IsZero() || t.controlsInFlight > 0 {
			return false
		}
	}
	return true
}

// Suspension returns why m is suspended, or nil. It describes the replica that was suspended last, with the earliest
// next attempt on any.
func (m *Model) Suspension(now time.Time) *batch.Suspension {
	if !m.IsSuspended(now) {
		return nil
	}
	var latest batch.Suspension
	var nextAttemptAt, until time.Time
	for i, replica := range m.monitor.replicas {
		suspension := m.getTarget(replica).describeSuspension(now)
		if i == 0 || suspension.Since.After(latest.Since) {
			latest = suspension
		}
		if i == 0 || suspension.NextAttemptAt.Before(nextAttemptAt) {
			nextAttemptAt = suspension.NextAttemptAt
		}
		if i == 0 || suspension.Until.Before(until) {
			until = suspension.Until
		}
	}
	latest.NextAttemptAt = nextAttemptAt
	latest.Until = until
	return &latest
}

// ReplicaSuspension returns why replica gets no calls for m, or nil.
func (m *Model) ReplicaSuspension(replica *Replica, now time.Time) *batch.Suspension {
	t := m.getTarget(replica)
	if !t.isSuspended(now) {
		return nil
	}
	return new(t.describeSuspension(now))
}

// NextChangeAt returns the next time at which a replica's cooldown ends or its probe is due, or zero.
func (m *Model) NextChangeAt(now time.Time) (changeAt time.Time) {
	for _, t := range m.targets {
		for _, at := range [...]time.Time{t.nextCallAt(), t.controlDueAt} {
			if at.After(now) && (changeAt.IsZero() || at.Before(changeAt)) {
				changeAt = at
			}
		}
	}
	return changeAt
}

// ExtendCooldown stops all calls for m, including probes, until at least cooldown.Until.
func (m *Model) ExtendCooldown(cooldown batch.Suspension) {
	for _, replica := range m.monitor.replicas {
		m.getTarget(replica).extendCooldown(cooldown)
	}
}

// IsNotServed reports whether every replica works, but says that it does not have m.
func (m *Model) IsNotServed() bool {
	for _, replica := range m.monitor.replicas {
		if t := m.getTarget(replica); !t.isDown() || !t.outage.cause.IsNotServed {
			return false
		}
	}
	return true
}

// FindNotServed returns the response of a server that does not have m, or nil. A model that has succeeded before is
// expected to return.
func (m *Model) FindNotServed() *ControlOutcome {
	if m.successCount > 0 || !m.IsNotServed() {
		return nil
	}
	o := m.getTarget(m.monitor.replicas[0]).outage
	if o.lastFailedAt.Sub(o.suspension.Since) < notServedGrace {
		return nil
	}
	return &o.cause
}

// ExpireIdleState ends the outages whose probe no row has needed for idleOutageTTL.
func (m *Model) ExpireIdleState(now time.Time) {
	for _, t := range m.targets {
		if t.isDown() && t.controlsInFlight+t.inFlight == 0 && now.Sub(t.nextCallAt()) > idleOutageTTL {
			t.closeBreaker(m.monitor.callCount, now)
		}
		t.controlDueAt = time.Time{}
	}
}
