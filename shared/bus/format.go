package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// FormatVersion is the layout of stored data that this release writes.
const FormatVersion = 2

// RestoreMarker is the name of a stream that exists during a restore. Open fails while it
// exists.
const RestoreMarker = "BARGE_RESTORING"

const formatMetadataKey = "barge.format" // in each stream's metadata

// The reasons why stored data cannot be used.
var (
	ErrNewerFormat = errors.New("run a newer release")
	ErrRestoring   = errors.New("a restore is in progress or was interrupted: let it finish, or run barge restore again")
)

// GetFormat returns the format in a stream's metadata, or 0 if there is none.
func GetFormat(metadata map[string]string) int {
	version, _ := strconv.Atoi(metadata[formatMetadataKey])
	return version
}

// SetFormat marks the stream cfg with FormatVersion.
func SetFormat(cfg *jetstream.StreamConfig) {
	if cfg.Metadata == nil {
		cfg.Metadata = map[string]string{}
	}
	cfg.Metadata[formatMetadataKey] = strconv.Itoa(FormatVersion)
}

// CheckFormat returns ErrNewerFormat if the metadata of the stream name has a format above
// FormatVersion.
func CheckFormat(name string, metadata map[string]string) error {
	if version := GetFormat(metadata); version > FormatVersion {
		return fmt.Errorf("the data in %s has format %d, which is newer than this Barge's %d: %w",
			name, version, FormatVersion, ErrNewerFormat)
	}
	return nil
}

// IsDurable reports whether a stream is one of Barge's that cannot be rebuilt.
func IsDurable(stream string) bool {
	switch stream {
	case RowsStreamName, "KV_" + leasesBucket, ReserveStreamName, RestoreMarker:
		return false
	}
	return strings.HasPrefix(strings.TrimPrefix(strings.TrimPrefix(stream, "KV_"), "OBJ_"), "BARGE_")
}

// checkStoredFormat returns ErrRestoring or ErrNewerFormat if the stored data cannot be used.
// It must run before any stream is created.
func (b *Bus) checkStoredFormat(ctx context.Context) error {
	for _, name := range []string{RestoreMarker, "KV_" + recordsBucket} {
		stream, err := b.JS.Stream(ctx, name)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
		case err != nil:
			return err
		case name == RestoreMarker:
			return ErrRestoring
		default:
			return CheckFormat(name, stream.CachedInfo().Config.Metadata)
		}
	}
	return nil
}
