package retention

import (
	"errors"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

func newCleaner(env *service.Env) *Cleaner {
	return NewCleaner(env.Config, env.Bus, env.Store, env.Log, env.StartedAt)
}

func storeBlob(t *testing.T, env *service.Env) batch.BlobRef {
	ref, err := env.Store.Blobs.Put(t.Context(), ids.Blob.New(), []byte("content"), disk.Input)
	servicetest.Must(t, err)
	return ref
}

func isBlobDeleted(t *testing.T, env *service.Env, ref batch.BlobRef) bool {
	_, err := env.Store.Blobs.ReadRange(t.Context(), ref, 0, 1)
	if !errors.Is(err, blob.ErrNotFound) {
		servicetest.Must(t, err)
	}
	return err != nil
}

func TestPartsAreDeletedWhenUploadExpires(t *testing.T) {
	t.Parallel()
	env := servicetest.NewEnv(t, config.Default())
	storeUpload := func(expiresAt time.Time) batch.BlobRef {
		part := storeBlob(t, env)
		upload := &batch.Upload{ID: ids.Upload.New(), Parts: map[string]batch.BlobRef{"part": part}, ExpiresAt: expiresAt}
		servicetest.Must(t, env.Store.Uploads.Create(t.Context(), upload.ID, upload))
		return part
	}
	start := time.Now()
	first := storeUpload(start.Add(time.Minute))
	second := storeUpload(start.Add(3 * time.Minute))

	delay, err := newCleaner(env).deleteExpiredParts(t.Context(), start, start.Add(2*time.Minute))
	servicetest.Must(t, err)
	if !isBlobDeleted(t, env, first) || isBlobDeleted(t, env, second) {
		t.Error("expected only the part of the expired upload to be deleted")
	}
	if delay != time.Minute {
		t.Errorf("the delay is %s, expected 1m0s, when the second upload expires", delay)
	}
}

func TestFilesOfDeletedBatchAreDeleted(t *testing.T) {
	t.Parallel()
	env := servicetest.NewEnv(t, config.Default())
	storeFile := func(owner *batch.Record) batch.BlobRef {
		owner.ID = ids.Batch.New()
		file := &batch.File{ID: ids.File.New(), BatchID: owner.ID, Content: storeBlob(t, env)}
		servicetest.Must(t, env.Store.Batches.Create(t.Context(), owner.ID, owner))
		servicetest.Must(t, env.Store.Files.Create(t.Context(), file.ID, file))
		return file.Content
	}
	ofDeleted := storeFile(&batch.Record{Status: batch.Completed, Deleted: true})
	ofEnding := storeFile(&batch.Record{Status: batch.Finalizing})
	servicetest.Must(t, env.Store.Catalog.Sync(t.Context()))

	servicetest.Must(t, newCleaner(env).deleteFilesOfDeletedBatches(t.Context()))
	if !isBlobDeleted(t, env, ofDeleted) || isBlobDeleted(t, env, ofEnding) {
		t.Error("expected only the file of the deleted batch to be deleted")
	}
}

func TestOffloadedResultsOfDeletedBatchAreDeleted(t *testing.T) {
	t.Parallel()
	env := servicetest.NewEnv(t, config.Default())
	offloadResult := func(owner *batch.Record) batch.BlobRef {
		owner.ID = ids.Batch.New()
		servicetest.Must(t, env.Store.Batches.Create(t.Context(), owner.ID, owner))
		large := result.Result{Line: make([]byte, result.MaxInlineLine+1)}
		servicetest.Must(t, large.Offload(t.Context(), env.Store.Blobs, owner.ID))
		return large.Large
	}
	ofDeleted := offloadResult(&batch.Record{Status: batch.Completed, Deleted: true})
	ofRunning := offloadResult(&batch.Record{Status: batch.InProgress})
	servicetest.Must(t, env.Store.Catalog.Sync(t.Context()))

	servicetest.Must(t, newCleaner(env).deleteOffloadedResults(t.Context()))
	if !isBlobDeleted(t, env, ofDeleted) || isBlobDeleted(t, env, ofRunning) {
		t.Error("expected only the result of the deleted batch to be deleted")
	}
}
