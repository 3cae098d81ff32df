package retention_test

import (
	"testing"
	"time"

	"github.com/barge/barge/scheduler/internal/retention"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

var must = servicetest.Must

const day = 24 * time.Hour

// fixture stores blobs by name, so that a test can check which of them were deleted.
type fixture struct {
	*testing.T
	env   *service.Env
	blobs map[string]batch.BlobRef
}

func newFixture(t *testing.T, retention time.Duration) fixture {
	cfg := config.Default()
	cfg.Retention = retention
	return fixture{T: t, env: servicetest.NewEnv(t, cfg), blobs: map[string]batch.BlobRef{}}
}

func (f fixture) storeBlob(name, idSuffix string) batch.BlobRef {
	ref, err := f.env.Store.Blobs.Put(f.Context(), ids.Blob.New()+idSuffix, []byte(name), disk.Input)
	must(f, err)
	f.blobs[name] = ref
	return ref
}

func (f fixture) storeFile(name, batchID string, ttl time.Duration) *batch.File {
	file := &batch.File{ID: ids.File.New(), Content: f.storeBlob(name, ""), BatchID: batchID}
	file.SetTimestamps(time.Now(), int64(ttl.Seconds()))
	must(f, f.env.Store.Files.Create(f.Context(), file.ID, file))
	return file
}

func (f fixture) storeBatch(name string, input *batch.File, isEnded bool) string {
	r := &batch.Record{ID: ids.Batch.New(), Workspace: "w", InputFileID: input.ID, Lines: input.Content}
	r.Start(time.Now())
	if isEnded {
		output := f.storeFile(name+" output", r.ID, 0)
		r.End(batch.Totals{Spend: []batch.Spend{{Day: "2027-01-02", Cost: 5}}}, output.ID, "", time.Now())
	}
	must(f, f.env.Store.Batches.Create(f.Context(), r.ID, r))
	return r.ID
}

func (f fixture) expectDeletedAfter(age time.Duration, expectedNames ...string) {
	f.Helper()
	must(f, f.env.Store.Catalog.Sync(f.Context()))
	cleaner := retention.NewCleaner(f.env.Config, f.env.Bus, f.env.Store, f.env.Log, f.env.StartedAt)
	_, err := cleaner.Expire(f.Context(), time.Now().Add(age))
	must(f, err)
	_, err = cleaner.Sweep(f.Context(), time.Now().Add(age))
	must(f, err)
	for _, name := range expectedNames {
		if _, err := f.env.Store.Blobs.ReadRange(f.Context(), f.blobs[name], 0, 1); err == nil {
			f.Errorf("after %v, %q exists, expected it to be deleted", age, name)
		}
		delete(f.blobs, name)
	}
	for name, ref := range f.blobs {
		if _, err := f.env.Store.Blobs.ReadRange(f.Context(), ref, 0, 1); err != nil {
			f.Errorf("after %v, %q: %v", age, name, err)
		}
	}
}

func TestWithoutRetentionOnlyExpiredAndOrphanedDataIsDeleted(t *testing.T) {
	f := newFixture(t, 0)
	f.storeFile("expiring", "", 2*time.Hour)
	ended := f.storeBatch("ended", f.storeFile("input", "", 0), true)
	running := f.storeBatch("running", f.storeFile("expiring, in use", "", time.Hour), false)
	f.storeBlob("truncated upload", "")
	f.storeFile("output of an interrupted finalization", ended, 0)
	f.storeBlob("large result, running", "-"+running)
	f.storeBlob("large result, ended", "-"+ended)

	f.expectDeletedAfter(time.Minute)
	f.expectDeletedAfter(3*time.Hour, "expiring")
	f.expectDeletedAfter(1000*day, "truncated upload", "output of an interrupted finalization", "large result, ended")
}

func TestRetentionDeletesEndedBatchesAndRetainsSpend(t *testing.T) {
	f := newFixture(t, 30*day)
	f.storeBatch("ended", f.storeFile("input", "", 0), true)
	f.storeBatch("running", f.storeFile("input in use", "", 0), false)

	f.expectDeletedAfter(29 * day)
	f.expectDeletedAfter(31*day, "input", "ended output")
	for month, expected := range map[string]batch.Money{"": 5, "2027-01": 5, "2027-02": 0} {
		if got := f.env.Store.Catalog.GetCost("w", month); got != expected {
			t.Errorf("the spend of month %q is %d, expected %d", month, got, expected)
		}
	}
}

func TestRetentionPostponesSourceUntilItsResultsAreCopied(t *testing.T) {
	f := newFixture(t, 30*day)
	sourceID := f.storeBatch("source", f.storeFile("input", "", 0), true)
	reusing := &batch.Record{
		ID: ids.Batch.New(), Workspace: "w", Reuse: batch.Reuse{BatchIDs: []string{sourceID}},
		Preparation: batch.PreparationPending,
	}
	reusing.Start(time.Now())
	must(t, f.env.Store.Batches.Create(t.Context(), reusing.ID, reusing))
	f.expectDeletedAfter(31 * day)

	_, err := f.env.Store.Batches.Update(t.Context(), reusing.ID, func(record *batch.Record) error {
		record.Preparation = batch.PreparationDone
		return nil
	})
	must(t, err)
	f.expectDeletedAfter(31*day, "input", "source output")
}

func TestRetentionPostponesInputBatchUntilItIsRead(t *testing.T) {
	f := newFixture(t, 30*day)
	parentID := f.storeBatch("parent", f.storeFile("input", "", 0), true)
	waiting := &batch.Record{ID: ids.Batch.New(), InputBatchID: parentID, PendingInput: &batch.PendingInput{}}
	waiting.Start(time.Now())
	must(t, f.env.Store.Batches.Create(t.Context(), waiting.ID, waiting))
	f.expectDeletedAfter(31 * day)

	_, err := f.env.Store.Batches.Update(t.Context(), waiting.ID, func(record *batch.Record) error {
		return record.StartWithInput(&batch.Record{}, time.Now())
	})
	must(t, err)
	f.expectDeletedAfter(31*day, "input", "parent output")
}
