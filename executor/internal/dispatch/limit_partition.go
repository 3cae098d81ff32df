package dispatch

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/shared/membership"
)

// partitionLimits divides each upstream's limits among the live executors, and adopts their cooldowns.
func (e *Engine) partitionLimits(now time.Time) {
	isSelf := func(heartbeat membership.Heartbeat) bool { return heartbeat.Executor == e.deps.ExecutorID }
	peers := slices.DeleteFunc(e.deps.Peers.LiveExecutors(), isSelf)
	for _, q := range e.queues {
		executorCount := 1
		rank := 0 // the lowest ranks get the remainder of the division
		peerCalls := 0
		var peerReplicas []membership.ReplicaState
		for _, peer := range peers {
			state, hasUpstream := peer.Upstreams[q.name]
			if !hasUpstream && len(peer.Upstreams) > 0 { // a peer with no upstreams is still starting
				continue
			}
			executorCount++
			peerCalls += state.InFlight
			peerReplicas = append(peerReplicas, state.Replicas...)
			if peer.Executor < e.deps.ExecutorID {
				rank++
			}
			for _, suspended := range state.SuspendedModels {
				if suspended.Until.After(now) {
					m := q.getModelState(health.ModelKey{Name: suspended.Name, Endpoint: suspended.Endpoint})
					m.health.ExtendCooldown(suspended.Suspension)
					q.watchModel(m)
				}
			}
		}
		settings := q.client.settings
		ceiling := settings.ConcurrencyCeiling(len(q.health.Replicas()))
		share := (ceiling + executorCount - 1 - rank) / executorCount
		if settings.MaxConcurrency == 0 {
			share = min(share, e.getOpenCallShare(q))
		}
		// Calls that peers began under a larger share still count.
		q.maxConcurrency = max(min(share, ceiling-peerCalls), 0)
		if q.discovery.isLookupPending { // a call would fail, and its row would take a fallback
			q.maxConcurrency = 0
		}
		q.executorCount = executorCount
		q.setPeerLoads(peerReplicas, rank)
		q.controller.SetMaxLimit(share)
		q.rateLimiter.SetLimits(settings.RequestsPerMinute, settings.TokensPerMinute, executorCount)
	}
}

// getOpenCallShare divides MaxOpenCalls between q and the other upstreams that have calls in flight.
func (e *Engine) getOpenCallShare(q *upstreamQueue) int {
	sharerCount := 1
	for _, other := range e.queues {
		if other != q && len(other.calls) > 0 {
			sharerCount++
		}
	}
	return max(cmp.Or(e.deps.MaxOpenCalls, math.MaxInt)/sharerCount, 1)
}
