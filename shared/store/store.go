package store

import (
	"context"
	"errors"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
)

// The tables of BARGE_RECORDS.
const (
	BatchTable   = "batch"
	FileTable    = "file"
	archiveTable = "archive"
)

// Store is the authoritative storage of batches, files and uploads.
type Store struct {
	Batches Table[batch.Record]
	Files   Table[batch.File]
	Uploads Table[batch.Upload]
	Claims  Table[Claims] // by workspace
	Blobs   *blob.Store
	Catalog *Catalog

	bus      *bus.Bus
	archives Table[archive]
	releases Table[pendingRelease]
}

// Open returns once the catalog is loaded. The catalog follows changes until ctx is done.
func Open(ctx context.Context, b *bus.Bus, dataDir string) (*Store, error) {
	s := &Store{
		Batches:  NewTable[batch.Record](b.Records, BatchTable),
		Files:    NewTable[batch.File](b.Records, FileTable),
		Uploads:  NewTable[batch.Upload](b.Recent, "upload"),
		Claims:   NewTable[Claims](b.Recent, "quota"),
		Blobs:    blob.NewStore(b),
		bus:      b,
		archives: NewTable[archive](b.Records, archiveTable),
		releases: NewTable[pendingRelease](b.State, releaseTableName),
	}
	if b.Embedded {
		s.Batches.markerTTL = EmbeddedMarkerTTL
		s.Files.markerTTL = EmbeddedMarkerTTL
	}
	var err error
	s.Catalog, err = openCatalog(ctx, b, s.Batches, dataDir)
	return s, err
}

// DeleteFile removes a file, and frees its content unless a batch runs from it.
// Like DeleteBatch it ignores the cancellation of ctx, so that a caller who
// disconnects leaves no content behind.
func (s *Store) DeleteFile(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	file, err := s.Files.Get(ctx, id)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.redactErrorSummary(ctx, file); err != nil {
		return err
	}
	return s.deleteOwner(ctx, id, file.Content, func() error { return s.Files.Delete(ctx, id) })
}

// DeleteBatch removes an ended batch, its rows and the files that Barge wrote for it. The next
// erasure pass removes whatever a crash leaves of them.
func (s *Store) DeleteBatch(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	record, err := s.Batches.Get(ctx, id)
	if err != nil {
		return err
	}
	original := *record
	if err := record.Delete(); err != nil { // rejects an unended batch before anything is written
		return err
	}
	fileIDs := []string{original.OutputFileID, original.ErrorFileID}
	if original.OwnsInputFile {
		fileIDs = append(fileIDs, original.InputFileID)
	}
	return s.deleteOwner(ctx, id, original.Lines, func() error {
		_, err := s.Batches.Update(ctx, id, (*batch.Record).Delete)
		for _, fileID := range fileIDs {
			if err == nil && fileID != "" {
				err = s.DeleteFile(ctx, fileID)
			}
		}
		return err
	})
}

// Release deletes the blob ref unless a record refers to it. A caller that adds a reference to
// an existing blob must afterwards check that the blob's other owner still exists: either that
// check or this one then sees the other's write.
func (s *Store) Release(ctx context.Context, ref batch.BlobRef) error {
	if err := s.Catalog.Sync(ctx); err != nil || ref.ID == "" || s.Catalog.IsBlobReferenced(ref.ID) {
		return err
	}
	return s.Blobs.Delete(ctx, ref)
}
