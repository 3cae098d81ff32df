package health

import (
	"time"

	"github.com/barge/barge/executor/internal/discovery"
)

// Replica is the state of one server of an upstream, for all its models.
type Replica struct {
	Endpoint discovery.Endpoint
	// OverdueCount is how many of its calls the caller has found overdue. They count against no limit here.
	OverdueCount int
	// IsProgressing is set by the caller while the load signal shows that the server works, so it is not silent.
	IsProgressing bool

	isRemoved bool
	inFlight  int
	lastCall  uint64 // the number of its latest call for rows
	// The number of the latest call when a call last failed, and the highest number of a successful call.
	lastFailureMark, lastSuccess uint64
	failureGroups                map[signature]*failureGroup // the latest of each
	overload                     overloadLimit
}

// InFlight returns the number of calls for rows that r has.
func (r *Replica) InFlight() int { return r.inFlight }

// HasSucceeded reports whether a call to r has ever succeeded.
func (r *Replica) HasSucceeded() bool { return r.lastSuccess > 0 }

// IsVerified reports whether r has been shown to work since its latest failure.
func (r *Replica) IsVerified() bool {
	return r.lastSuccess > r.lastFailureMark || r.lastFailureMark == 0
}

// Replicas returns the replicas. The caller must not modify the slice.
func (m *Monitor) Replicas() []*Replica { return m.replicas }

// IsRemoved reports whether SetReplicas has removed r. Its calls in flight may still end.
func (r *Replica) IsRemoved() bool { return r.isRemoved }

// SetReplicas makes endpoints, which must be distinct and not empty, the replicas. A replica that remains keeps its
// state, and a new one is healthy.
func (m *Monitor) SetReplicas(endpoints []discovery.Endpoint) {
	unmatched := make(map[discovery.Endpoint]*Replica, len(m.replicas))
	for _, replica := range m.replicas {
		unmatched[replica.Endpoint] = replica
	}
	m.replicas = make([]*Replica, len(endpoints))
	for i, endpoint := range endpoints {
		m.replicas[i] = unmatched[endpoint]
		delete(unmatched, endpoint)
		if m.replicas[i] == nil {
			m.replicas[i] = &Replica{Endpoint: endpoint, failureGroups: map[signature]*failureGroup{}}
		}
	}
	for _, replica := range unmatched {
		replica.isRemoved = true
		for _, model := range m.models {
			delete(model.targets, replica)
		}
	}
}

// Fitness ranks the replicas for a call.
type Fitness uint8

// The ranks, from worst to best.
const (
	Unavailable Fitness = iota // its circuit breaker is open, or it has requested a cooldown
	Degraded                   // it is silent, or fails row after row
	Full                       // it is at the concurrency above which its calls fail, so the row should wait
	Tried                      // the row's latest failure was there
	Fit
)

// GetFitness ranks replica for a call to model for the row with history r. A failing replica is Fit from time to
// time, so that it can recover.
func (m *Monitor) GetFitness(replica *Replica, model *Model, r *RowHistory, now time.Time) Fitness {
	t := model.getTarget(replica)
	isSilent := model.isSilent(t, now)
	switch {
	case !t.allowsCall(now):
		return Unavailable
	case t.isDown() && r.crash != nil && r.crash.stats.kind != t.outage.cause.Kind: // as a probe it could crash unseen
		return Unavailable
	case !replica.overload.allows(replica.inFlight - replica.OverdueCount):
		if isSilent || t.isFailing() {
			return Unavailable
		}
		return Full
	case isSilent, now.Before(t.ejectedUntil):
		return Degraded
	case r.failure == nil:
		return Fit
	case t.isFailing(): // only a row with all its attempts tries it
		return Degraded
	case r.failure.target == t:
		return Tried
	default:
		return Fit
	}
}
