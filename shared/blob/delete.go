package blob

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
)

// location is a stream of blobs, with the subject filter of a blob's messages in it.
type location struct {
	stream       jetstream.Stream
	formatFilter func(id string) string
}

func (s *Store) getSmallLocation() location {
	return location{stream: s.bus.SmallStream, formatFilter: formatSmallSubject}
}

func (s *Store) getLargeLocation() location {
	return location{stream: s.bus.SegmentStream, formatFilter: formatSegmentFilter}
}

// Delete removes a blob, and requests its erasure from the disk. It is idempotent.
func (s *Store) Delete(ctx context.Context, ref batch.BlobRef) error {
	if isSmall(ref) {
		return s.purge(ctx, s.getSmallLocation(), ref.ID)
	}
	return s.purge(ctx, s.getLargeLocation(), ref.ID)
}

// purge leaves no delete marker.
func (s *Store) purge(ctx context.Context, from location, id string) error {
	defer s.bus.RequestErasure()
	if err := from.stream.Purge(ctx, jetstream.WithPurgeSubject(from.formatFilter(id))); err != nil {
		return fmt.Errorf("delete %s: %w", id, err)
	}
	return nil
}

// DeleteLargeMatching deletes every blob of more than 256 KiB whose id matches.
// It reads only the names of the others.
func (s *Store) DeleteLargeMatching(ctx context.Context, matches func(id string) bool) error {
	_, err := s.deleteMatching(ctx, s.getLargeLocation(), matches)
	return err
}

// Sweep calls isUnused once for each stored segment, and removes the blobs for which it returns
// true. Crashes leave such blobs behind.
func (s *Store) Sweep(ctx context.Context, isUnused func(id string) bool) (removedCount int, err error) {
	smallCount, err := s.deleteMatching(ctx, s.getSmallLocation(), isUnused)
	if err != nil {
		return smallCount, err
	}
	largeCount, err := s.deleteMatching(ctx, s.getLargeLocation(), isUnused)
	return smallCount + largeCount, err
}

func (s *Store) deleteMatching(ctx context.Context, from location, matches func(id string) bool) (int, error) {
	subjects, err := s.bus.CountBySubject(ctx, from.stream, from.formatFilter("*"))
	if err != nil {
		return 0, err
	}
	isDeleted := map[string]bool{}
	for subject := range subjects {
		segment, err := ParseSubject(subject)
		if err != nil || !matches(segment.BlobID) || isDeleted[segment.BlobID] {
			continue
		}
		if err := s.purge(ctx, from, segment.BlobID); err != nil {
			return len(isDeleted), err
		}
		isDeleted[segment.BlobID] = true
	}
	return len(isDeleted), nil
}
