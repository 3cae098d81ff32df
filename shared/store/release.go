package store

import (
	"context"
	"errors"
	"time"

	"github.com/barge/barge/shared/batch"
)

const (
	releaseTableName = "release"
	// maxDeleteDuration is the age from which a pendingRelease belongs to no running delete.
	maxDeleteDuration = time.Hour
)

// pendingRelease is stored before a record that refers to a blob is deleted,
// and removed once the blob is released. After a crash it tells an unfinished
// delete from a lost record, whose blob the sweep must retain.
type pendingRelease struct {
	OwnerID   string        `json:"owner_id"` // a file or a batch
	Blob      batch.BlobRef `json:"blob"`
	CreatedAt time.Time     `json:"created_at"`
}

// deleteOwner calls deleteRecord, and then releases ref, which that record referred to.
func (s *Store) deleteOwner(ctx context.Context, ownerID string, ref batch.BlobRef, deleteRecord func() error) error {
	defer s.bus.RequestErasure()
	ref.LineIndex = batch.LineIndex{}
	err := s.releases.Create(ctx, ownerID, &pendingRelease{OwnerID: ownerID, Blob: ref, CreatedAt: time.Now()})
	if err != nil && !errors.Is(err, ErrExists) {
		return err
	}
	if err := deleteRecord(); err != nil {
		return err
	}
	if err := s.Release(ctx, ref); err != nil {
		return err
	}
	return s.bus.State.PurgeWithoutMarker(ctx, s.releases.prefix+ownerID)
}

// FinishReleases releases the blobs of the deletes that were interrupted. It is
// safe beside a running delete, since Release retains a blob that is still referred to.
func (s *Store) FinishReleases(ctx context.Context) error {
	releases, err := s.releases.List(ctx, ">")
	if err != nil {
		return err
	}
	for _, pending := range releases {
		if err := s.Catalog.Sync(ctx); err != nil {
			return err
		}
		isReferenced := s.Catalog.IsBlobReferenced(pending.Blob.ID)
		if isReferenced && time.Since(pending.CreatedAt) < maxDeleteDuration {
			continue
		}
		if err := s.Release(ctx, pending.Blob); err != nil {
			return err
		}
		if err := s.bus.State.PurgeWithoutMarker(ctx, s.releases.prefix+pending.OwnerID); err != nil {
			return err
		}
	}
	return nil
}
