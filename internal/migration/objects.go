package migration

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
)

// ObjectStreamName is the Object Store of format 1, in which a segment is a chunk followed by its metadata. The last
// step deletes the stream, so a migration is pending while it exists.
const ObjectStreamName = "OBJ_BARGE_OBJECTS"

const (
	chunkPrefix    = "$O.BARGE_OBJECTS.C."
	metadataPrefix = "$O.BARGE_OBJECTS.M."
)

// IsMetadataSubject reports whether a message of the Object Store describes a chunk.
func IsMetadataSubject(subject string) bool { return strings.HasPrefix(subject, metadataPrefix) }

// ParseMetadata decodes a message for whose subject IsMetadataSubject is true.
func ParseMetadata(data []byte) (chunkSubject string, segment blob.Segment, err error) {
	var metadata struct {
		Name string `json:"name"`
		NUID string `json:"nuid"`
	}
	if err := json.Unmarshal(data, &metadata); err != nil {
		return "", segment, fmt.Errorf("decode segment metadata: %w", err)
	}
	id, number, _ := strings.Cut(metadata.Name, "/")
	index, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return "", segment, fmt.Errorf("decode the segment name %q: %w", metadata.Name, err)
	}
	return chunkPrefix + metadata.NUID, blob.Segment{BlobID: id, Index: index}, nil
}

// EnsureObjectStream returns the Object Store, and creates it if it is missing, which makes a migration pending.
func EnsureObjectStream(ctx context.Context, b *bus.Bus) (jetstream.Stream, error) {
	return b.EnsureStream(ctx, jetstream.StreamConfig{
		Name: ObjectStreamName, Subjects: []string{chunkPrefix + ">", metadataPrefix + ">"},
	})
}
