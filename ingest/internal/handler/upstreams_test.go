package handler_test

import (
	"encoding/json/v2"
	"slices"
	"testing"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestReplicasAreMergedOverExecutors(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		f.sendHeartbeat("a", membership.UpstreamState{Replicas: []membership.ReplicaState{
			{Address: "4", InFlight: 1, IsRemoved: true},
			{Address: "1", InFlight: 3, Limit: 4, Load: &membership.ReplicaLoad{Running: 9}, CacheHitRate: new(0.5)},
			{Address: "2", WaitReason: batch.WaitUpstreamDown},
			{Address: "3", IsRemoved: true},
		}})
		f.sendHeartbeat("b", membership.UpstreamState{Replicas: []membership.ReplicaState{
			{Address: "1", InFlight: 2, Limit: 4, Load: &membership.ReplicaLoad{Running: 8}, CacheHitRate: new(1.0)},
			{Address: "2"},
			{Address: "3"},
		}})
		upstreams := f.mustCall(api.ListUpstreams, admin, struct{}{}).Data
		gpu := upstreams[slices.IndexFunc(upstreams, func(upstream api.Upstream) bool { return upstream.Name == "gpu" })]
		var states []string
		for _, replica := range gpu.Replicas {
			states = append(states, replica.Address+" "+replica.State)
		}
		f.expectEqual("states", [4]string(states), [4]string{"1 working", "2 upstream_down", "3 idle", "4 removed"})
		f.expectEqual("max_concurrency of three replicas", gpu.MaxConcurrency, 3*2048)
		encoded, err := json.Marshal(gpu.Replicas[0])
		servicetest.Must(f, err)
		f.expectEqual("the first replica", string(encoded), `{"address":"1","state":"working","in_flight":5,`+
			`"concurrency":8,"load":{"running":9,"waiting":0},"cache_hit_rate":0.75}`)
	})
}

func TestBatchDoesNotWaitForModelWhoseRowsHaveFinished(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		id := f.createBatch(api.Idempotency{}, newBody())
		f.sendHeartbeat("a", membership.UpstreamState{Suspension: &batch.Suspension{Reason: batch.WaitInactiveHours}})
		f.expectWaitReason(id, batch.WaitInactiveHours)
		f.updateRecord(id, func(record *batch.Record) {
			record.Total = 2
			record.Succeeded = 1
			record.Models = []batch.ModelUse{{Name: "m", Rows: 1}, {Name: "echo", Rows: 1}}
			record.ByModel = []batch.ModelTotals{{DoneCount: 1}, {}}
		})
		f.expectWaitReason(id, "")
	})
}
