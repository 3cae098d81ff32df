// Package keystore stores the keys that are created through the API, as hashes.
//
// A record is never deleted, because NATS can restore an earlier revision of a deleted record after a crash. The
// bucket holds nothing else, so that a loss in it is detected, and implies that a revocation may be missing.
package keystore

import (
	"context"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/natsutil"
)

const (
	bucketName = "BARGE_KEYS"
	// StreamName is the stream of the bucket.
	StreamName = "KV_" + bucketName
)

// Store reads and writes the records.
type Store struct{ bucket *natsutil.Bucket }

// Open creates the bucket if it is missing.
func Open(ctx context.Context, b *bus.Bus) (*Store, error) {
	bucket, err := b.EnsureBucket(ctx, bucketName, 0)
	if err != nil {
		return nil, err
	}
	return &Store{bucket: bucket}, nil
}

// Update stores the result of change by compare-and-set, and returns it. change gets the record called name, or nil,
// and may be called several times.
func (s *Store) Update(
	ctx context.Context, name string, change func(*config.StoredKey) (*config.StoredKey, error),
) (*config.StoredKey, error) {
	bucketKey := base64.RawURLEncoding.EncodeToString([]byte(name)) // a name may hold @, or end in a dot
	for {
		var current *config.StoredKey
		var revision uint64
		entry, err := s.bucket.Get(ctx, bucketKey)
		if err == nil {
			revision = entry.Revision()
			err = json.Unmarshal(entry.Value(), &current)
		}
		if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
			return nil, err
		}
		updated, err := change(current)
		if err != nil {
			return nil, err
		}
		value, err := natsutil.Encode(updated)
		if err != nil {
			return nil, err
		}
		if _, err := s.bucket.Update(ctx, bucketKey, value, revision); !errors.Is(err, jetstream.ErrKeyExists) {
			return updated, err
		}
	}
}

// Snapshot is the records up to a revision of the bucket.
type Snapshot struct {
	keysByName map[string]config.StoredKey
	revision   uint64
}

// ListKeys returns the records, ordered by name.
func (s *Snapshot) ListKeys() []config.StoredKey {
	keys := make([]config.StoredKey, 0, len(s.keysByName))
	for _, name := range slices.Sorted(maps.Keys(s.keysByName)) {
		keys = append(keys, s.keysByName[name])
	}
	return keys
}

func (s *Snapshot) apply(entry natsutil.Entry) error {
	var key config.StoredKey
	if err := json.Unmarshal(entry.Value, &key); err != nil {
		return fmt.Errorf("decode the key record %s: %w", entry.Key, err)
	}
	s.keysByName[key.Name] = key
	s.revision = entry.Revision
	return nil
}

// Read returns every record that was stored before the call.
func (s *Store) Read(ctx context.Context) (*Snapshot, error) {
	snapshot := &Snapshot{keysByName: map[string]config.StoredKey{}}
	return snapshot, s.bucket.Read(ctx, ">", snapshot.apply)
}

// Follow applies each later write to snapshot and then calls onChange, until ctx ends or an error occurs.
func (s *Store) Follow(ctx context.Context, snapshot *Snapshot, onChange func()) error {
	return s.bucket.Follow(ctx, ">", snapshot.revision, func(entry natsutil.Entry) error {
		if err := snapshot.apply(entry); err != nil {
			return err
		}
		onChange()
		return nil
	})
}
