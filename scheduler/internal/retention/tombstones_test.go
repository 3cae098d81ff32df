package retention_test

import (
	"testing"
	"time"

	"github.com/barge/barge/scheduler/internal/retention"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/offsetstore"
	"github.com/barge/barge/shared/store"
)

func TestRemoveTombstonesRetainsThoseThatAreNeeded(t *testing.T) {
	f := newFixture(t, 0)
	ctx := t.Context()
	records := f.env.Store
	idsByName := map[string]string{}
	addTombstone := func(name string) string {
		r := &batch.Record{ID: ids.Batch.New(), Workspace: "w", HasNoIdempotencyKey: name != "key"}
		r.Start(time.Now())
		r.End(batch.Totals{Spend: []batch.Spend{{Day: "2027-01-02", Cost: 5}}}, "", "", time.Now())
		must(t, r.Delete())
		must(t, records.Batches.Create(ctx, r.ID, r))
		idsByName[name] = r.ID
		return r.ID
	}
	addTombstone("unneeded")
	addTombstone("key")
	f.storeFile("output", addTombstone("file"), 0)
	must(t, f.env.Bus.StoreResults(ctx, addTombstone("results"), []int{1}, []byte("group")))
	must(t, native.NewPartTable(f.env.Bus).Add(ctx, &native.Part{Batch: addTombstone("part")}))
	template := &batch.Record{ID: ids.Batch.New(), Schedule: &batch.Schedule{LastRunID: addTombstone("last run")}}
	template.Start(time.Now())
	must(t, records.Batches.Create(ctx, template.ID, template))
	must(t, records.Catalog.Sync(ctx))
	offset := &offsetstore.Offset{Sequence: records.Catalog.Revision()}
	must(
		t,
		store.NewTable[offsetstore.Offset](f.env.Bus.State, "bookmark").Create(ctx, offsetstore.EventPublisher, offset),
	)
	addTombstone("unpublished event")

	cleaner := retention.NewCleaner(f.env.Config, f.env.Bus, records, f.env.Log, f.env.StartedAt)
	isRemoved := map[string]bool{}
	for _, pass := range []struct {
		age         time.Duration
		removedName string
	}{{}, {removedName: "unneeded"}, {age: 9 * day, removedName: "key"}} {
		_, err := cleaner.RemoveTombstones(ctx, time.Now().Add(pass.age))
		must(t, err)
		isRemoved[pass.removedName] = true
		for name, id := range idsByName {
			if _, err := records.Batches.Get(ctx, id); (err != nil) != isRemoved[name] {
				t.Errorf("after the pass %+v, reading the tombstone %q returned %v", pass, name, err)
			}
		}
	}
	if cost := records.Catalog.GetCost("w", ""); cost != 35 {
		t.Errorf("the cost is %d, expected 35", cost)
	}
}
