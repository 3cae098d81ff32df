// Package bus defines the streams, buckets and subjects through which Barge's services
// communicate, and the messages on them. Package natsutil has the generic JetStream code.
package bus

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/leader"
	"github.com/barge/barge/shared/natsutil"
)

// Options describes the NATS server of a process.
type Options struct {
	// Replicas is the replica count of every stream.
	Replicas int
	// Embedded means that the process embeds the server, so no other process
	// holds a lease or a row.
	Embedded bool
	Log      *slog.Logger
	// OnAck, if set, is called with the stream sequence of each acknowledged write.
	OnAck func(stream string, sequence uint64)
	// VerifiedSince is the time since which no record has been lost. It is zero
	// if that is unknown, as on an external server.
	VerifiedSince time.Time
	// Migrate, if set, converts data of an earlier format. The Bus that it gets has no handles of
	// streams and buckets yet.
	Migrate func(context.Context, *Bus) error
}

// Elector runs the roles that only one process may have. Package leader implements it.
type Elector interface {
	Lead(ctx context.Context, role string, work func(context.Context) error)
	CheckLease(role string) error
	ListRoles() map[string]leader.RoleStatus
}

// Bus holds one process's handles of the streams and buckets.
type Bus struct {
	*natsutil.Client
	Elector Elector
	// VerifiedSince is that of Options.
	VerifiedSince time.Time
	Disk          *disk.Guard
	ProcessID     string

	ResultStream jetstream.Stream
	RowStream    jetstream.Stream

	Records      *natsutil.Bucket // batches and files
	RecordStream jetstream.Stream
	State        *natsutil.Bucket   // every other durable record, under a prefix per kind
	Recent       jetstream.KeyValue // records that expire after RecentTTL

	SegmentStream jetstream.Stream // large blobs
	SmallStream   jetstream.Stream // blobs of one short segment
}

// Open creates the missing streams and returns their handles. Several processes may call it
// concurrently.
func Open(ctx context.Context, conn *nats.Conn, guard *disk.Guard, opts Options) (*Bus, error) {
	// An embedded server always replies, although late after a slow sync. A cluster's dead leader
	// never does, so an external server has the default timeout of 5 s.
	var jsOptions []jetstream.JetStreamOpt
	if opts.Embedded {
		jsOptions = append(jsOptions, jetstream.WithDefaultTimeout(natsutil.RetryTimeout))
	}
	js, err := jetstream.New(conn, jsOptions...)
	if err != nil {
		return nil, err
	}
	if opts.OnAck != nil {
		js = observedJetStream{JetStream: js, onAck: opts.OnAck}
	}
	client := &natsutil.Client{Conn: conn, JS: js, Log: opts.Log, Replicas: opts.Replicas, Embedded: opts.Embedded}
	b := &Bus{Client: client, VerifiedSince: opts.VerifiedSince, Disk: guard, ProcessID: ids.Process.New()}
	if err := b.checkStoredFormat(ctx); err != nil {
		return nil, err
	}
	var leases *natsutil.Bucket
	if !opts.Embedded {
		if leases, err = b.EnsureBucket(ctx, leasesBucket, leader.LeaseTTL); err != nil {
			return nil, fmt.Errorf("set up JetStream: %w", err)
		}
	}
	b.Elector = leader.NewElector(client, leases, b.ProcessID)
	if opts.Migrate != nil {
		if err := opts.Migrate(ctx, b); err != nil {
			return nil, err
		}
	}
	if err := b.ensureStreams(ctx); err != nil {
		return nil, fmt.Errorf("set up JetStream: %w", err)
	}
	return b, nil
}

// ensureStreams sets the stream and bucket fields of b, creating the streams concurrently.
func (b *Bus) ensureStreams(ctx context.Context) error {
	var group errgroup.Group
	ensureStream := func(stream *jetstream.Stream, cfg jetstream.StreamConfig) {
		group.Go(func() (err error) {
			*stream, err = b.EnsureStream(ctx, cfg)
			return err
		})
	}
	ensureBucket := func(bucket **natsutil.Bucket, name string, ttl time.Duration) {
		group.Go(func() (err error) {
			*bucket, err = b.EnsureBucket(ctx, name, ttl)
			return err
		})
	}
	var recent, small *natsutil.Bucket
	ensureStream(&b.ResultStream, newResultsStreamConfig())
	ensureStream(&b.RowStream, newRowsStreamConfig())
	ensureStream(&b.SegmentStream, NewSegmentsStreamConfig())
	ensureBucket(&b.Records, recordsBucket, 0)
	ensureBucket(&small, smallBucket, 0)
	ensureBucket(&b.State, stateBucket, 0)
	ensureBucket(&recent, recentBucket, RecentTTL)
	if err := group.Wait(); err != nil {
		return err
	}
	b.Recent = recent
	b.RecordStream = b.Records.Stream()
	b.SmallStream = small.Stream()
	return nil
}
