// Package store stores Barge's records in KV buckets, and mirrors the batch and file records
// in memory for listing and for change notifications.
package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/natsutil"
)

// The errors of a Table.
var (
	ErrNotFound = errors.New("no such record")
	ErrExists   = errors.New("the record exists already")
)

// The TTLs of a deleted record's marker, within which watchers must read it.
const (
	deleteMarkerTTL = 24 * time.Hour
	// EmbeddedMarkerTTL is that of batches and files on the embedded server. Its one catalog cannot be cut off,
	// and its blocks are compacted after a delete, so no earlier revision is left to hide.
	EmbeddedMarkerTTL = 10 * time.Minute
)

// Table stores the records of one type under one key prefix of a bucket. An id must be valid
// in a NATS subject: hash any value that a user chose.
type Table[T any] struct {
	bucket    jetstream.KeyValue
	prefix    string
	markerTTL time.Duration
}

// NewTable returns the table called name.
func NewTable[T any](bucket jetstream.KeyValue, name string) Table[T] {
	return Table[T]{bucket: bucket, prefix: name + ".", markerTTL: deleteMarkerTTL}
}

// Get reads a record from the leader.
func (t Table[T]) Get(ctx context.Context, id string) (*T, error) {
	record, _, err := t.getWithEntry(ctx, id)
	return record, err
}

func (t Table[T]) getWithEntry(ctx context.Context, id string) (*T, jetstream.KeyValueEntry, error) {
	entry, err := t.bucket.Get(ctx, t.prefix+id)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil, ErrNotFound
	} else if err != nil {
		return nil, nil, fmt.Errorf("read %s%s: %w", t.prefix, id, err)
	}
	record, err := decodeRecord[T](entry.Key(), entry.Value())
	return record, entry, err
}

func decodeRecord[T any](key string, value []byte) (*T, error) {
	record := new(T)
	if err := json.Unmarshal(value, record); err != nil {
		return nil, fmt.Errorf("decode %s: %w", key, err)
	}
	return record, nil
}

// Create stores a new record, or returns ErrExists.
func (t Table[T]) Create(ctx context.Context, id string, record *T) error {
	data, err := natsutil.Encode(record)
	if err != nil {
		return err
	}
	if _, err = t.bucket.Create(ctx, t.prefix+id, data); errors.Is(err, jetstream.ErrKeyExists) {
		return ErrExists
	} else if err != nil {
		return fmt.Errorf("store %s%s: %w", t.prefix, id, err)
	}
	return nil
}

// Update applies change by compare-and-set, and returns the stored record. change may be
// called several times. If it modifies nothing, nothing is written.
func (t Table[T]) Update(ctx context.Context, id string, change func(*T) error) (*T, error) {
	for {
		record, entry, err := t.getWithEntry(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := change(record); err != nil {
			return nil, err
		}
		data, err := natsutil.Encode(record)
		if err != nil || bytes.Equal(data, entry.Value()) {
			return record, err
		}
		if _, err = t.bucket.Update(ctx, entry.Key(), data, entry.Revision()); err == nil {
			return record, nil
		} else if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return nil, fmt.Errorf("store %s: %w", entry.Key(), err)
		}
	}
}

// Delete removes the record id. A missing record is not an error.
func (t Table[T]) Delete(ctx context.Context, id string) error {
	if err := t.bucket.Purge(ctx, t.prefix+id, jetstream.PurgeTTL(t.markerTTL)); err != nil {
		return fmt.Errorf("delete %s%s: %w", t.prefix, id, err)
	}
	return nil
}

// List returns the records whose ids match filter, a subject pattern such as ">".
func (t Table[T]) List(ctx context.Context, filter string) ([]*T, error) {
	bucket, isListable := t.bucket.(*natsutil.Bucket)
	if !isListable {
		return nil, fmt.Errorf("list %s: the bucket is a %T, expected a *natsutil.Bucket", t.prefix, t.bucket)
	}
	latest := map[string]natsutil.Entry{}
	err := bucket.Read(ctx, t.prefix+filter, func(entry natsutil.Entry) error {
		latest[entry.Key] = entry
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", t.prefix, err)
	}
	var records []*T
	compareRevisions := func(a, b natsutil.Entry) int { return cmp.Compare(a.Revision, b.Revision) }
	for _, entry := range slices.SortedFunc(maps.Values(latest), compareRevisions) {
		if len(entry.Value) == 0 {
			continue
		}
		record, err := decodeRecord[T](entry.Key, entry.Value)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}
