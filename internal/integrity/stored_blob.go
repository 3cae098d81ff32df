package integrity

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/minio/minlz"

	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
)

// StoredBlob holds the readable segments of a blob, by index.
type StoredBlob struct{ segments map[int64]filestore.Message }

func (v *Inventory) addSegment(segment blob.Segment, message filestore.Message) {
	if v.Blobs[segment.BlobID] == nil {
		v.Blobs[segment.BlobID] = &StoredBlob{segments: map[int64]filestore.Message{}}
	}
	v.Blobs[segment.BlobID].segments[segment.Index] = message
}

func (v *Inventory) loadBlobs(ctx context.Context) (err error) {
	for _, name := range blobStreamNames {
		v.blobMessages[name], err = v.ListMessages(ctx, name)
		if err != nil {
			return err
		}
	}
	for _, message := range slices.Concat(v.blobMessages[bus.SmallStreamName], v.blobMessages[bus.SegmentsStreamName]) {
		segment, err := blob.ParseSubject(message.Subject)
		if err != nil {
			return err
		}
		v.addSegment(segment, message)
	}
	return v.loadUnmigratedSegments()
}

func (v *Inventory) loadUnmigratedSegments() error {
	var metadata []filestore.Message
	chunks := map[string]filestore.Message{}
	for _, message := range v.blobMessages[migration.ObjectStreamName] {
		if migration.IsMetadataSubject(message.Subject) {
			metadata = append(metadata, message)
		} else {
			chunks[message.Subject] = message
		}
	}
	err := filestore.ReadEach(metadata, func(_ filestore.Message, data []byte) error {
		chunkSubject, segment, err := migration.ParseMetadata(data)
		if chunk, exists := chunks[chunkSubject]; exists {
			v.addSegment(segment, chunk)
			delete(chunks, chunkSubject)
		}
		return err
	})
	v.UnnamedChunks = slices.Collect(maps.Values(chunks))
	return err
}

// CountMissingSegments returns how many segments of ref are not readable.
func (v *Inventory) CountMissingSegments(ref batch.BlobRef) int64 {
	missingCount := blob.CountSegments(ref)
	if stored := v.Blobs[ref.ID]; stored != nil {
		for index := range stored.segments {
			if index < blob.CountSegments(ref) {
				missingCount--
			}
		}
	}
	return missingCount
}

// Orphan is a blob that no record refers to.
type Orphan struct {
	// Ref extends to the end of the last readable segment.
	Ref       batch.BlobRef
	CreatedAt time.Time
	// BatchID is the batch whose result lines the blob holds, or empty.
	BatchID string
}

// ListOrphans returns the unreferenced blobs, oldest first. It requires ScopeAll.
func (v *Inventory) ListOrphans() ([]Orphan, error) {
	isReferenced := maps.Clone(v.uploadBlobIDs)
	for _, record := range v.Batches {
		isReferenced[record.Lines.ID] = true
	}
	for _, file := range v.Files {
		isReferenced[file.Content.ID] = true
	}
	var orphans []Orphan
	for _, id := range slices.Sorted(maps.Keys(v.Blobs)) {
		// The id of a large result or of a retry state ends in its batch's id.
		_, ownerID := result.SplitBlobID(id)
		if isReferenced[id] || ownerID != "" {
			continue
		}
		orphan, err := v.Blobs[id].describeOrphan(id)
		if err != nil {
			return nil, err
		}
		orphans = append(orphans, orphan)
	}
	return orphans, nil
}

func (b *StoredBlob) describeOrphan(id string) (Orphan, error) {
	indexes := slices.Sorted(maps.Keys(b.segments))
	first, err := ReadSegment(b.segments[indexes[0]])
	if err != nil {
		return Orphan{}, err
	}
	lastIndex := indexes[len(indexes)-1]
	last, err := ReadSegment(b.segments[lastIndex])
	if err != nil {
		return Orphan{}, err
	}
	createdAt, _ := ids.Blob.Time(id)
	ref := batch.BlobRef{ID: id, Bytes: lastIndex*blob.SegmentSize + int64(len(last))}
	return Orphan{Ref: ref, CreatedAt: createdAt, BatchID: findBatchID(first)}, nil
}

// ReadSegment returns the decompressed content of a segment's message.
func ReadSegment(message filestore.Message) ([]byte, error) {
	data, err := message.Read()
	if err != nil {
		return nil, err
	}
	return minlz.Decode(nil, data)
}

// mayHaveLostWrite reports whether a blob stream has lost, or lacks an
// explanation for, a block that was written between start and end.
func (v *Inventory) mayHaveLostWrite(start, end time.Time) bool {
	for name, messages := range v.blobMessages {
		stream := v.Streams[name]
		if stream == nil {
			continue
		}
		if !stream.isIntact() || stream.IsTruncated || v.Manifest.NeedsAudit || v.Manifest.Streams[name].IsShort {
			return true
		}
		for _, index := range stream.UnexplainedBlocks {
			isExcluded := slices.ContainsFunc(messages, func(m filestore.Message) bool {
				return m.Block.Index <= index && m.Time.After(end) || m.Block.Index > index && m.Time.Before(start)
			})
			if !isExcluded {
				return true
			}
		}
	}
	return false
}
