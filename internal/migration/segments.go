package migration

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
)

const (
	// The originals are purged in about purgeCount steps, or in more if the disk is low. At each purge NATS writes
	// the stream's whole index.
	purgeCount    = 256
	minPurgeBytes = 2 << 20
	// minFreeBytesForCopy leaves room for NATS to rewrite half of a block of 8 MiB in a purge.
	minFreeBytesForCopy = 8 << 20
	// minFreeBytesForStart adds the originals that stay on disk until their whole block is purged.
	minFreeBytesForStart = minFreeBytesForCopy + 16<<20
)

// checkFreeBytes ignores the disk guard's reserve, since the migration returns the space that it takes.
func checkFreeBytes(b *bus.Bus, objects jetstream.Stream, maxRequiredBytes int64) error {
	const metadataBytes = 1 << 20
	requiredBytes := min(maxRequiredBytes, metadataBytes+2*int64(objects.CachedInfo().State.Bytes))
	if freeBytes := b.Disk.Free(); b.Embedded && freeBytes < requiredBytes {
		return fmt.Errorf("%w: %s free, and the migration needs %s; free some space and start again", disk.ErrFull,
			humanize.IBytes(uint64(freeBytes)), humanize.IBytes(uint64(requiredBytes)))
	}
	return nil
}

// segmentMover moves the chunks of the Object Store to the stream of segments, oldest first, so that NATS frees the
// blocks of one stream as it fills those of the other.
type segmentMover struct {
	bus     *bus.Bus
	objects jetstream.Stream
	// segments has, by subject, the unmoved chunks whose metadata is at or before metadataSequence.
	segments         map[string]blob.Segment
	metadataSequence uint64
}

func moveSegments(ctx context.Context, b *bus.Bus) error {
	if _, err := b.EnsureStream(ctx, bus.NewSegmentsStreamConfig()); err != nil {
		return err
	}
	objects, err := EnsureObjectStream(ctx, b)
	if err != nil {
		return err
	}
	mover := &segmentMover{bus: b, objects: objects, segments: map[string]blob.Segment{}}
	if err := mover.moveAll(ctx); err != nil {
		return err
	}
	// NATS reports a message that fails its checksum as not found, but still lists its subject.
	unreadable, err := b.CountBySubject(ctx, objects, chunkPrefix+">")
	if err != nil {
		return err
	}
	if len(unreadable) > 0 {
		return fmt.Errorf("%w: NATS lists %d chunks in %s but cannot read them",
			blob.ErrDamaged, len(unreadable), ObjectStreamName)
	}
	return objects.Purge(ctx) // package integrity accepts an interrupted deletion only of an empty stream
}

func (m *segmentMover) moveAll(ctx context.Context) error {
	totalBytes := m.objects.CachedInfo().State.Bytes
	progressLog := rate.Sometimes{Interval: logInterval}
	var sequence, movedBytes, purgedBytes uint64
	for {
		chunk, err := m.objects.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(chunkPrefix+">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return m.purgeThrough(ctx, sequence)
		} else if err != nil {
			return err
		}
		progressLog.Do(func() {
			m.bus.Log.Info("moving segments", "moved", humanize.IBytes(movedBytes), "total", humanize.IBytes(totalBytes))
		})
		if err := m.copyChunk(ctx, chunk); err != nil {
			return err
		}
		sequence = chunk.Sequence
		movedBytes += uint64(len(chunk.Data))
		if movedBytes-purgedBytes < max(minPurgeBytes, min(totalBytes/purgeCount, uint64(m.bus.Disk.Free())/4)) {
			continue
		}
		if err := m.purgeThrough(ctx, sequence); err != nil {
			return err
		}
		purgedBytes = movedBytes
	}
}

// copyChunk skips a chunk without metadata, which an interrupted write or delete has left.
func (m *segmentMover) copyChunk(ctx context.Context, chunk *jetstream.RawStreamMsg) error {
	segment, hasMetadata, err := m.findSegment(ctx, chunk.Subject)
	if err != nil || !hasMetadata {
		return err
	}
	delete(m.segments, chunk.Subject)
	if err := checkFreeBytes(m.bus, m.objects, minFreeBytesForCopy); err != nil {
		return err
	}
	if err := blob.NewStore(m.bus).PutSegment(ctx, segment, chunk.Data); err != nil {
		return fmt.Errorf("store %s: %w", segment, err)
	}
	return nil
}

// findSegment reads ahead to the metadata of a chunk, which concurrent writers may have separated from it.
func (m *segmentMover) findSegment(ctx context.Context, chunkSubject string) (blob.Segment, bool, error) {
	for {
		if segment, isKnown := m.segments[chunkSubject]; isKnown {
			return segment, true, nil
		}
		msg, err := m.objects.GetMsg(ctx, m.metadataSequence+1, jetstream.WithGetMsgSubject(metadataPrefix+">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return blob.Segment{}, false, nil
		} else if err != nil {
			return blob.Segment{}, false, err
		}
		subject, segment, err := ParseMetadata(msg.Data)
		if err != nil {
			return blob.Segment{}, false, fmt.Errorf("sequence %d of %s: %w", msg.Sequence, ObjectStreamName, err)
		}
		m.segments[subject] = segment
		m.metadataSequence = msg.Sequence
	}
}

// purgeThrough removes the messages up to sequence. Metadata follows its chunk, so that of later chunks stays.
func (m *segmentMover) purgeThrough(ctx context.Context, sequence uint64) error {
	if sequence == 0 {
		return nil
	}
	return m.objects.Purge(ctx, jetstream.WithPurgeSequence(sequence+1))
}
