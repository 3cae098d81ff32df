package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/natsutil"
)

// The prefixes of the stored subjects of blobs.
const (
	SegmentSubjectPrefix = "segments."
	SmallSubjectPrefix   = "$KV." + smallBucket + "."
)

// ReserveStreamName names the stream of padding that an external server has.
const ReserveStreamName = "BARGE_RESERVE"

// DuplicateWindow is the shortest time for which JetStream can remember a Nats-Msg-Id, which Barge's own
// messages do not have. At its start NATS reads every message in that window, by default those of two minutes.
const DuplicateWindow = 100 * time.Millisecond

// RecentTTL is the TTL of a record in the Recent bucket.
const RecentTTL = 8 * 24 * time.Hour

const (
	recordsBucket = "BARGE_RECORDS"
	leasesBucket  = "BARGE_LEASES"
	smallBucket   = "BARGE_SMALL"
	stateBucket   = "BARGE_STATE"
	recentBucket  = "BARGE_RECENT"
)

// The names of the streams that Open creates.
const (
	RowsStreamName     = "BARGE_ROWS"
	ResultsStreamName  = "BARGE_RESULTS"
	RecordsStreamName  = "KV_" + recordsBucket
	SegmentsStreamName = "BARGE_SEGMENTS"
	SmallStreamName    = "KV_" + smallBucket
	StateStreamName    = "KV_" + stateBucket
	RecentStreamName   = "KV_" + recentBucket
)

func newRowsStreamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:      RowsStreamName,
		Subjects:  []string{rowPrefix + ">"},
		Retention: jetstream.WorkQueuePolicy,
		Storage:   jetstream.MemoryStorage,
	}
}

func newResultsStreamConfig() jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{Name: ResultsStreamName}
	SetStoredSubjects(&cfg, ResultSubject("*"))
	return cfg
}

// NewSegmentsStreamConfig describes the stream of large blobs, which has one message for each segment.
func NewSegmentsStreamConfig() jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{Name: SegmentsStreamName, Discard: jetstream.DiscardNew}
	SetStoredSubjects(&cfg, SegmentSubjectPrefix+">")
	return cfg
}

// SetReplicas sets the replica count of cfg.
//
// A direct get is the fast way to read one message, but any replica may serve it. It is
// therefore enabled only with one replica, so that every read comes from the leader. Buckets
// are declared as plain streams to control this setting.
func SetReplicas(cfg *jetstream.StreamConfig, replicas int) {
	cfg.Replicas = replicas
	cfg.AllowDirect = replicas == 1
}

// EnsureStream returns the stream cfg.Name, and creates it if it is missing. With an external
// server it retries transient errors until ctx is done.
func (b *Bus) EnsureStream(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	SetReplicas(&cfg, b.Replicas)
	SetFormat(&cfg)
	cfg.Duplicates = cmp.Or(cfg.Duplicates, DuplicateWindow)
	for {
		stream, err := b.RetryTransient(ctx, func(ctx context.Context) (jetstream.Stream, error) {
			return b.getOrCreateStream(ctx, cfg)
		})
		if err == nil {
			return b.WrapStream(stream), nil
		}
		if b.Embedded || !natsutil.IsTransient(err) || ctx.Err() != nil {
			return nil, fmt.Errorf("stream %s: %w", cfg.Name, err)
		}
		b.Log.Warn("waiting for NATS", "stream", cfg.Name, "error", err)
	}
}

func (b *Bus) getOrCreateStream(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := b.JS.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.JS.CreateStream(ctx, cfg)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // another process created it
			stream, err = b.JS.Stream(ctx, cfg.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	existing := stream.CachedInfo().Config
	if err := CheckFormat(cfg.Name, existing.Metadata); err != nil || existing.Replicas >= cfg.Replicas {
		return stream, err
	}
	SetReplicas(&existing, cfg.Replicas)
	return b.JS.UpdateStream(ctx, existing)
}

// EnsureBucket is EnsureStream for a KV bucket whose records expire after ttl, or never if that is 0.
func (b *Bus) EnsureBucket(ctx context.Context, name string, ttl time.Duration) (*natsutil.Bucket, error) {
	stream, err := b.EnsureStream(ctx, jetstream.StreamConfig{
		Name:              "KV_" + name,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1,
		MaxAge:            ttl,
		Discard:           jetstream.DiscardNew,
		AllowRollup:       true,
		AllowMsgTTL:       true,
	})
	if err != nil {
		return nil, err
	}
	return b.OpenBucket(ctx, name, stream, b.Disk)
}
