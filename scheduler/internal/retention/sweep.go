package retention

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/store"
)

// maxWriteDuration is the age from which a write without a record counts as abandoned.
const maxWriteDuration = 24 * time.Hour

// sweeper decides what one sweep deletes.
//
// Some data has a record that proves it obsolete, such as a file that its ended
// batch does not refer to. Other data only lacks a record. That proves an
// unfinished write or delete only if no record has been lost since it was written.
type sweeper struct {
	store *store.Store
	log   *slog.Logger
	// verifiedSince is the time since which no record has been lost, or zero if that is unknown.
	verifiedSince time.Time
	// cutoff is the time before which no write is still in progress.
	cutoff time.Time
	// isPartInUse has an entry for each blob that an upload refers to.
	isPartInUse map[string]bool
	// retainedIDs lists the files and blobs that may have lost their record.
	retainedIDs map[string]bool
	// segmentCounts holds the number of stored segments of each blob.
	segmentCounts map[string]int64
}

// Sweep deletes the files and blobs of unfinished writes and unfinished deletes:
// interrupted uploads, the files of an interrupted finalization, and the parts
// of expired uploads. It logs and retains data whose record may have been lost.
func (c *Cleaner) Sweep(ctx context.Context, now time.Time) (deletedCount int, err error) {
	s := &sweeper{
		store: c.store, log: c.log, verifiedSince: c.bus.VerifiedSince, cutoff: now.Add(-maxWriteDuration),
		retainedIDs: map[string]bool{}, segmentCounts: map[string]int64{},
	}
	if c.bus.Embedded && c.processStartedAt.After(s.cutoff) { // every earlier writer has exited
		s.cutoff = c.processStartedAt.Truncate(time.Millisecond)
	}
	if err := c.store.Catalog.Sync(ctx); err != nil {
		return 0, err
	}
	fileCount, err := c.deleteFiles(ctx, s.isObsoleteFile)
	if err != nil {
		return fileCount, err
	}
	if err := s.loadUploadParts(ctx, now); err != nil {
		return fileCount, err
	}
	// A referenced file's content is complete, so the listing that follows must include it.
	catalog := c.store.Catalog
	referencedFiles := slices.DeleteFunc(slices.Collect(catalog.Files(store.OldestFirst, "")), catalog.IsOrphaned)
	blobCount, err := c.store.Blobs.Sweep(ctx, func(id string) bool {
		s.segmentCounts[id]++
		return s.isObsoleteBlob(id)
	})
	if err == nil {
		err = s.reportMissingContent(ctx, referencedFiles)
	}
	if len(s.retainedIDs) > 0 {
		c.log.Warn("stored data has no record, and is retained because the record may have been lost",
			"count", len(s.retainedIDs))
	}
	return fileCount + blobCount, err
}

// reportMissingContent logs the files whose records refer to data that is not stored.
func (s *sweeper) reportMissingContent(ctx context.Context, files []*batch.File) error {
	const maxLoggedCount = 20
	var damagedIDs []string
	for _, file := range files {
		if s.segmentCounts[file.Content.ID] >= blob.CountSegments(file.Content) {
			continue
		}
		_, err := s.store.Files.Get(ctx, file.ID)
		if err == nil {
			damagedIDs = append(damagedIDs, file.ID)
		} else if !errors.Is(err, store.ErrNotFound) { // not deleted since
			return err
		}
	}
	if len(damagedIDs) > 0 {
		s.log.Error("the store is damaged: the content of these files is missing; restore a backup, or delete them",
			"count", len(damagedIDs), "files", damagedIDs[:min(len(damagedIDs), maxLoggedCount)])
	}
	return nil
}

func (s *sweeper) loadUploadParts(ctx context.Context, now time.Time) error {
	uploads, err := s.store.Uploads.List(ctx, ">")
	s.isPartInUse = map[string]bool{}
	for _, upload := range uploads {
		for _, part := range upload.Parts {
			s.isPartInUse[part.ID] = upload.Status(now) == batch.UploadPending
		}
	}
	return err
}

func (s *sweeper) isObsoleteFile(file *batch.File) bool {
	if !file.CreatedAt.Before(s.cutoff) || !s.store.Catalog.IsOrphaned(file) {
		return false
	}
	return s.hasEnded(file.BatchID) || s.provesNoRecord(file.ID, file.CreatedAt)
}

func (s *sweeper) isObsoleteBlob(id string) bool {
	if isInUse, isPart := s.isPartInUse[id]; isPart {
		return !isInUse
	}
	blobID, batchID := result.SplitBlobID(id)
	createdAt, isValid := ids.Blob.Time(blobID)
	catalog := s.store.Catalog
	if !isValid || !createdAt.Before(s.cutoff) || catalog.IsBlobReferenced(id) || catalog.Active(batchID) != nil {
		return false
	}
	return s.hasEnded(batchID) || s.provesNoRecord(id, createdAt)
}

// hasEnded reports whether the batch has a final record, which refers to all of its data.
func (s *sweeper) hasEnded(batchID string) bool {
	entry := s.store.Catalog.Batch(batchID)
	return entry != nil && entry.Status.HasEnded()
}

// provesNoRecord reports whether every record since createdAt is verified to be
// present. Otherwise it adds id to retainedIDs.
func (s *sweeper) provesNoRecord(id string, createdAt time.Time) bool {
	if s.verifiedSince.IsZero() || createdAt.Before(s.verifiedSince) {
		s.retainedIDs[id] = true
		return false
	}
	return true
}
