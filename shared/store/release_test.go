package store

import (
	"errors"
	"testing"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
)

func TestFinishReleasesDeletesOnlyBlobsOfDeletedRecords(t *testing.T) {
	t.Parallel()
	f := newFixture(t, t.TempDir())
	errCrash := errors.New("crash")
	interruptDelete := func(isRecordDeleted bool) batch.BlobRef {
		file := storeTestFile(f)
		err := f.deleteOwner(t.Context(), file.ID, file.Content, func() error {
			if isRecordDeleted {
				f.must(f.Files.Delete(t.Context(), file.ID))
			}
			return errCrash
		})
		if !errors.Is(err, errCrash) {
			t.Fatalf("deleteOwner returned %v, expected %v", err, errCrash)
		}
		return file.Content
	}
	deleted := interruptDelete(true)
	retained := interruptDelete(false)
	f.must(f.DeleteFile(t.Context(), storeTestFile(f).ID))

	f.must(f.FinishReleases(t.Context()))
	if _, err := f.Blobs.ReadRange(t.Context(), deleted, 0, 1); !errors.Is(err, blob.ErrNotFound) {
		t.Errorf("reading the deleted file's blob returned %v, expected %v", err, blob.ErrNotFound)
	}
	_, err := f.Blobs.ReadRange(t.Context(), retained, 0, 1)
	f.must(err)
	releases, err := f.releases.List(t.Context(), ">")
	f.must(err)
	if len(releases) != 1 {
		t.Errorf("%d releases are pending, expected only that of the retained file", len(releases))
	}
}

func storeTestFile(f *fixture) *batch.File {
	content, err := f.Blobs.Put(f.Context(), ids.Blob.New(), []byte("content"), disk.Input)
	f.must(err)
	file := &batch.File{ID: ids.File.New(), Content: content}
	f.must(f.Files.Create(f.Context(), file.ID, file))
	return file
}
