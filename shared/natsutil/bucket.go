package natsutil

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/disk"
)

// Bucket is a KV bucket that retries transient errors and reads from the leader.
//
// It rejects a write when disk space is low, because a stream that hits a full disk rejects
// every later write until its server restarts.
type Bucket struct {
	jetstream.KeyValue
	client *Client
	stream jetstream.Stream
	reader *leaderReader
	disk   *disk.Guard
}

// OpenBucket opens the bucket called name, which stream backs.
func (c *Client) OpenBucket(
	ctx context.Context,
	name string,
	stream jetstream.Stream,
	guard *disk.Guard,
) (*Bucket, error) {
	keyValue, err := c.RetryTransient(ctx, func(ctx context.Context) (jetstream.KeyValue, error) {
		return c.JS.KeyValue(ctx, name)
	})
	if err != nil {
		return nil, err
	}
	return &Bucket{KeyValue: keyValue, client: c, stream: stream, reader: c.newLeaderReader(stream), disk: guard}, nil
}

// Stream returns the stream that backs the bucket.
func (b *Bucket) Stream() jetstream.Stream { return b.stream }

// Get reads from the leader.
func (b *Bucket) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	return b.reader.readFromLeader(ctx, func(ctx context.Context) (jetstream.KeyValueEntry, error) {
		return b.KeyValue.Get(ctx, key)
	})
}

// Create writes a key that is absent.
func (b *Bucket) Create(ctx context.Context, key string, value []byte, opts ...jetstream.KVCreateOpt) (uint64, error) {
	return b.compareAndSet(ctx, key, value, func(ctx context.Context) (uint64, error) {
		return b.KeyValue.Create(ctx, key, value, opts...)
	})
}

// Update writes a key that is still at revision.
func (b *Bucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	return b.compareAndSet(ctx, key, value, func(ctx context.Context) (uint64, error) {
		return b.KeyValue.Update(ctx, key, value, revision)
	})
}

// compareAndSet retries write. After an attempt with no reply, a conflict may be with that
// attempt, and reporting it would make the caller apply its change twice. compareAndSet then
// succeeds if key holds value, and otherwise returns the transient error.
func (b *Bucket) compareAndSet(
	ctx context.Context,
	key string,
	value []byte,
	write func(context.Context) (uint64, error),
) (uint64, error) {
	if err := b.disk.Check(disk.Records); err != nil {
		return 0, err
	}
	var ambiguousErr error
	revision, err := b.client.RetryTransient(ctx, func(ctx context.Context) (uint64, error) {
		revision, err := write(ctx)
		if IsTransient(err) && !hasErrorCode(err, codeWriteInFlight) {
			ambiguousErr = err
		}
		return revision, err
	})
	if hasErrorCode(err, codeWriteInFlight) {
		return 0, errNoLeader // a leader would have committed or dropped the other write by now
	}
	if ambiguousErr == nil || !hasErrorCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
		return revision, err
	}
	if entry, err := b.Get(ctx, key); err == nil && bytes.Equal(entry.Value(), value) {
		return entry.Revision(), nil
	}
	return 0, fmt.Errorf("the outcome of the write to %s is unknown: %w", key, ambiguousErr)
}

// Purge removes a key.
func (b *Bucket) Purge(ctx context.Context, key string, opts ...jetstream.KVDeleteOpt) error {
	if err := b.disk.Check(disk.Records); err != nil {
		return err
	}
	return b.client.retryWithoutReply(ctx, func(ctx context.Context) error {
		return b.KeyValue.Purge(ctx, key, opts...)
	})
}

// PurgeWithoutMarker removes key without a delete marker, so watchers are not notified.
func (b *Bucket) PurgeWithoutMarker(ctx context.Context, key string) error {
	return b.stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+b.Bucket()+"."+key))
}

// Entry is one write to a bucket.
type Entry struct {
	Key      string
	Value    []byte // empty if the key was removed
	Revision uint64
}

// Read calls handle with each stored write to the keys that match filter, oldest first. A key
// that is written during the call may be passed twice.
func (b *Bucket) Read(ctx context.Context, filter string, handle func(Entry) error) error {
	return b.ReadAfter(ctx, filter, 0, handle)
}

// ReadAfter is like Read, but skips the writes up to the revision after.
func (b *Bucket) ReadAfter(ctx context.Context, filter string, after uint64, handle func(Entry) error) error {
	return b.consumeEntries(ctx, StreamRange{Filter: filter, After: after, IsFinite: true}, handle)
}

// Follow is like ReadAfter, but waits for new writes until ctx is done or an error occurs. A
// write that is replaced before it is read is skipped.
func (b *Bucket) Follow(ctx context.Context, filter string, after uint64, handle func(Entry) error) error {
	return b.consumeEntries(ctx, StreamRange{Filter: filter, After: after}, handle)
}

func (b *Bucket) consumeEntries(ctx context.Context, streamRange StreamRange, handle func(Entry) error) error {
	prefix := "$KV." + b.Bucket() + "."
	streamRange.Filter = prefix + streamRange.Filter
	return b.client.Follow(ctx, b.stream, streamRange, func(seq uint64, msg *nats.Msg) (bool, error) {
		return true, handle(Entry{Key: strings.TrimPrefix(msg.Subject, prefix), Value: msg.Data, Revision: seq})
	})
}
