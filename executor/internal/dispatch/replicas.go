package dispatch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
)

// discoveryState is the source of an upstream's replicas.
type discoveryState struct {
	// The settings that the replicas come from. method is empty while there is no source.
	method   config.Discovery
	baseURLs []string

	cancelWatch      context.CancelFunc // nil unless method is DNS
	isLookupPending  bool               // the first lookup has not ended
	drainingReplicas []*health.Replica  // removed, with calls in flight
	// poolSize is the number of replicas for which the concurrency controller is sized. It is 0 unless method is DNS.
	poolSize int
}

func (d *discoveryState) stop() {
	if d.cancelWatch != nil {
		d.cancelWatch()
	}
	*d = discoveryState{drainingReplicas: d.drainingReplicas}
}

// updateDiscovery replaces the replicas of q if base_url or discovery has changed.
func (e *Engine) updateDiscovery(q *upstreamQueue, now time.Time) {
	settings := q.client.settings
	state := &q.discovery
	method := cmp.Or(settings.Discovery, config.DiscoveryStatic)
	if state.method == method && slices.Equal(state.baseURLs, settings.BaseURLs) {
		return
	}
	state.stop()
	state.method = method
	state.baseURLs = settings.BaseURLs
	q.setReplicas(discovery.ListStatic(settings), now)
	if method != config.DiscoveryDNS {
		return
	}
	ctx, cancel := context.WithCancel(e.pullCtx)
	state.cancelWatch = cancel
	state.isLookupPending = true
	state.poolSize = 1
	e.pullLoops.Go(func() {
		discovery.WatchDNS(ctx, e.deps.Resolver, settings.BaseURLs, func(update discovery.Update) {
			e.update(func(now time.Time) {
				if ctx.Err() == nil { // otherwise a reload has replaced the source
					e.applyLookup(q, update, now)
				}
			})
		})
	})
}

func (e *Engine) applyLookup(q *upstreamQueue, update discovery.Update, now time.Time) {
	q.discovery.isLookupPending = false
	q.setReplicas(update.Endpoints, now)
	replicaCount := 0
	if update.Endpoints[0].IsResolved() {
		replicaCount = len(update.Endpoints)
	}
	if update.Err != nil {
		e.deps.Log.Warn("DNS lookup failed; keeping the last addresses",
			"upstream", q.name, "replicas", replicaCount, "error", update.Err)
	} else {
		e.deps.Log.Info("replicas discovered", "upstream", q.name, "replicas", replicaCount)
	}
	e.partitionLimits(now)
	e.rerouteWaitingRows(now) // some may be waiting for evidence from a removed replica
	e.heartbeatDue.Notify()
}

// applyPoolSize scales the concurrency controller of q to the replicas in DNS. One counts from its first success,
// because the others would get the share of an address that does not work.
func (q *upstreamQueue) applyPoolSize(now time.Time) {
	previousSize := q.discovery.poolSize
	if previousSize == 0 {
		return
	}
	workingCount := 0
	for _, replica := range q.health.Replicas() {
		if replica.HasSucceeded() {
			workingCount++
		}
	}
	size := max(min(previousSize, len(q.health.Replicas())), workingCount)
	if size != previousSize {
		q.discovery.poolSize = size
		q.controller.ScaleCapacity(float64(size)/float64(previousSize), now)
	}
}

// setReplicas makes endpoints the replicas of q. Calls in flight to the others continue.
func (q *upstreamQueue) setReplicas(endpoints []discovery.Endpoint, now time.Time) {
	previous := slices.Concat(q.discovery.drainingReplicas, q.health.Replicas())
	q.health.SetReplicas(endpoints)
	q.syncReplicaLoads()
	q.discovery.drainingReplicas = slices.DeleteFunc(previous, isNotDraining)
	if q.isolation != nil && q.isolation.replica.IsRemoved() {
		q.endIsolation(now)
	}
}

func isNotDraining(replica *health.Replica) bool {
	return !replica.IsRemoved() || replica.InFlight() == 0
}

// describeReplicas returns the state of each replica of q that has an address.
func (q *upstreamQueue) describeReplicas(now time.Time) (states []membership.ReplicaState) {
	q.discovery.drainingReplicas = slices.DeleteFunc(q.discovery.drainingReplicas, isNotDraining)
	for _, replica := range slices.Concat(q.health.Replicas(), q.discovery.drainingReplicas) {
		address := replica.Endpoint.Address()
		if address == "" || !replica.Endpoint.IsResolved() {
			continue
		}
		state := membership.ReplicaState{Address: address, InFlight: replica.InFlight(), IsRemoved: replica.IsRemoved()}
		if !state.IsRemoved {
			state.WaitReason = q.findReplicaWaitReason(replica, now)
			q.describeLoad(q.findLoad(replica), &state, now)
		}
		if state.WaitReason != "" {
			state.Limit = 0
		}
		states = append(states, state)
	}
	return states
}

// findReplicaWaitReason returns why replica gets no calls for any model in use, or "".
func (q *upstreamQueue) findReplicaWaitReason(replica *health.Replica, now time.Time) (reason batch.WaitReason) {
	if !q.isActive() {
		return batch.WaitInactiveHours
	}
	for _, m := range q.models {
		if m.rowCount == 0 && !m.isWatched {
			continue
		}
		if suspension := m.health.ReplicaSuspension(replica, now); suspension != nil {
			reason = cmp.Or(reason, suspension.Reason)
		} else if m.rowCount > 0 {
			return ""
		}
	}
	return reason
}
