package handler

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
)

// The states of an upstream or a replica that are not wait reasons.
const (
	stateIdle    = "idle"
	stateWorking = "working"
	stateRemoved = "removed"
)

// upstreamHandler reports the state of the upstreams to an admin.
type upstreamHandler struct {
	config     *config.Live
	membership *membership.Tracker
}

func (h *upstreamHandler) list(_ context.Context, caller api.Caller, _ *struct{}) (*api.List[api.Upstream], error) {
	if !caller.Admin {
		return nil, api.Errorf(http.StatusForbidden, "admin_key_required", "Only an admin key can see the upstreams.")
	}
	cfg := h.config.Get()
	executors := h.membership.LiveExecutors()
	var upstreams []api.Upstream
	for _, name := range slices.Sorted(maps.Keys(cfg.Upstreams)) {
		upstreams = append(upstreams, toAPIUpstream(caller, cfg.Upstreams[name], executors))
	}
	return api.NewList(upstreams, false, func(u api.Upstream) string { return u.Name }), nil
}

func toAPIUpstream(caller api.Caller, upstream *config.Upstream, executors []membership.Heartbeat) api.Upstream {
	object := api.Upstream{Name: upstream.Name, Type: string(upstream.Type), State: stateIdle}
	viewsByAddress := map[string][]membership.ReplicaState{}
	if suspension := findSuspension(upstream.Name, executors); suspension != nil {
		object.Waiting = toAPIWaiting(caller, &waitCause{Suspension: *suspension, upstream: upstream.Name})
	}
	for _, executor := range executors {
		if state, isServed := executor.Upstreams[upstream.Name]; isServed {
			object.Executors++
			object.Concurrency += state.Limit
			object.InFlight += state.InFlight
			object.RowsPerSecond += state.Rate
			for _, view := range state.Replicas {
				viewsByAddress[view.Address] = append(viewsByAddress[view.Address], view)
			}
		}
	}
	replicaCount := 0
	for _, address := range slices.Sorted(maps.Keys(viewsByAddress)) {
		replica := toAPIReplica(viewsByAddress[address])
		object.Replicas = append(object.Replicas, replica)
		if replica.State != stateRemoved {
			replicaCount++
		}
	}
	object.MaxConcurrency = upstream.ConcurrencyCeiling(cmp.Or(replicaCount, len(upstream.BaseURLs)))
	switch {
	case object.Executors == 0:
		object.State = string(batch.WaitNoExecutor)
	case object.Waiting != nil:
		object.State = string(object.Waiting.Reason)
	case object.InFlight > 0:
		object.State = stateWorking
	}
	return object
}

// toAPIReplica merges the executors' views of one replica. Calls and limits are each executor's own, so they are
// summed. The load is the server's, which each executor read at another moment.
func toAPIReplica(views []membership.ReplicaState) api.Replica {
	replica := api.Replica{Address: views[0].Address, State: findReplicaState(views)}
	hitRateSum := 0.0
	hitRateCount := 0
	for _, view := range views {
		replica.InFlight += view.InFlight
		replica.Concurrency += view.Limit
		if view.Load != nil && (replica.Load == nil || view.Load.Running > replica.Load.Running) {
			replica.Load = (*api.ReplicaLoad)(view.Load)
		}
		if view.CacheHitRate != nil {
			hitRateSum += *view.CacheHitRate
			hitRateCount++
		}
	}
	if hitRateCount > 0 {
		replica.CacheHitRate = new(hitRateSum / float64(hitRateCount))
	}
	return replica
}

// findReplicaState prefers the view of an executor that is using the replica, and then that of one that cannot.
func findReplicaState(views []membership.ReplicaState) string {
	state := stateRemoved
	for _, view := range views {
		switch {
		case view.IsRemoved:
		case view.WaitReason != "":
			state = string(view.WaitReason)
		case view.InFlight > 0:
			return stateWorking
		case state == stateRemoved:
			state = stateIdle
		}
	}
	return state
}
