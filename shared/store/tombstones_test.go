package store

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/natsutil"
)

func TestRemoveTombstonesCountsSpendOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, t.TempDir())
	var records []*batch.Record
	for i := range 6 {
		records = append(records, f.addBatch())
		f.endBatch(records[i])
		if i != 2 {
			f.must(f.DeleteBatch(t.Context(), records[i].ID))
		}
	}
	f.saveCheckpoint()
	tombstones := f.Catalog.ListTombstones()
	f.must(f.addToArchive(t.Context(), getArchiveID(tombstones[0]), tombstones[:1])) // and then a crash
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() {
			if err := f.RemoveTombstones(t.Context(), tombstones); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()

	for i, record := range records {
		if _, err := f.Batches.Get(t.Context(), record.ID); errors.Is(err, ErrNotFound) == (i == 2) {
			t.Errorf("reading batch %d returned %v", i, err)
		}
	}
	if cost := f.Catalog.GetCost("w", "2027-01"); cost != 30 {
		t.Errorf("the cost is %d, expected 30", cost)
	}
	f.assertRestart(true)
}

// An archive must give the same catalog whichever obsolete writes are missed, or revived by NATS.
func TestCatalogIgnoresObsoleteWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		leader := newCatalog(nil)
		var log []natsutil.Entry
		write := func(key string, value any) {
			data, _ := natsutil.Encode(value)
			log = append(log, natsutil.Entry{Key: key, Value: data, Revision: uint64(len(log) + 1)})
			leader.applyEntry(log[len(log)-1])
		}
		batchIDs := make([]string, 12)
		for i := range batchIDs {
			batchIDs[i] = ids.Batch.New()
		}
		records := map[string]*batch.Record{}
		archives := map[string]archive{}
		isArchived := map[string]bool{}
		for range rapid.IntRange(0, 60).Draw(t, "stepCount") {
			id := rapid.SampledFrom(batchIDs).Draw(t, "id") // so ids are stored in any order
			switch record := records[id]; {
			case record == nil:
				workspace := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "workspace")
				records[id] = &batch.Record{ID: id, Workspace: workspace, Status: batch.InProgress}
				records[id].Spend = []batch.Spend{{Day: "2027-01-02", Rows: 1, Cost: 5}}
			case !record.Deleted:
				record.End(record.Totals, "", "", time.Now())
				_ = record.Delete()
			case !isArchived[id]:
				isArchived[id] = true
				entry := leader.Batch(id)
				archiveID := getArchiveID(entry)
				stored := archives[archiveID]
				stored.Workspace = entry.Workspace
				archives[archiveID] = leader.extendArchive(stored, []*BatchEntry{entry})
				write("archive."+archiveID, archives[archiveID])
			}
			if !isArchived[id] {
				write("batch."+id, records[id])
			}
		}

		follower := newCatalog(nil)
		for i, entry := range log {
			isReplaced := slices.ContainsFunc(log[i+1:], func(later natsutil.Entry) bool { return later.Key == entry.Key })
			if !isReplaced && !isArchived[entry.Key[len("batch."):]] || rapid.Bool().Draw(t, "isRead") {
				follower.applyEntry(entry)
			}
		}
		for id, record := range records {
			if (follower.Batch(id) == nil) != isArchived[id] || (follower.Active(id) == nil) != record.Deleted {
				t.Fatalf("the catalog has %+v for %+v; archived: %v", follower.Batch(id), record, isArchived[id])
			}
		}
		if cost := follower.GetCost("a", "") + follower.GetCost("b", ""); cost != batch.Money(5*len(records)) {
			t.Fatalf("the cost of %d batches is %d", len(records), cost)
		}
		for stored := range maps.Values(archives) {
			if len(isArchived) == len(records) && len(stored.Ranges) > 1 {
				t.Fatalf("no batch is left, but an archive has the ranges %v", stored.Ranges)
			}
		}
	})
}
