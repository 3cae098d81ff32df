// Package backup copies Barge's durable streams to one file and back, while they are being written to.
//
// A backup holds every stream as it was at one instant, so it is a state that a crash could have left. The file is a
// zip archive of the streams' messages with their sequences, on which revisions, stored offsets and clients' cursors
// rely. The package depends on no stream's content.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/natsutil"
)

// ErrChanged means that the data changed in a way that left no consistent state to copy.
var ErrChanged = errors.New("the data changed while it was being copied: try again")

// Contents describes a backup.
type Contents struct {
	TakenAt time.Time `json:"taken_at"`
	Streams []Stream  `json:"streams"`
	// Key is the API key that was generated in the data directory, or empty.
	Key string `json:"key,omitzero"`
}

// Stream describes one stream of a backup. State.LastSeq is exact, and its other fields are from about that time.
type Stream struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}

// Write writes a backup of every durable stream to destination. It holds every write that was acknowledged before the
// call. If Write returns an error, the output is invalid.
func Write(ctx context.Context, conn *nats.Conn, destination io.Writer, key string) (*Contents, error) {
	client, err := newClient(conn)
	if err != nil {
		return nil, err
	}
	before, err := listStreams(ctx, client)
	switch {
	case err != nil:
		return nil, err
	case before[bus.RestoreMarker] != nil:
		return nil, bus.ErrRestoring
	case len(before) == 0:
		return nil, errors.New("there is no data of Barge's here")
	}
	for _, stream := range before {
		client.Replicas = max(client.Replicas, stream.CachedInfo().Config.Replicas)
	}
	archive := newArchiveWriter(destination)
	contents := &Contents{Key: key}
	var copiers []*streamCopier
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if !isWorkQueue(before[name]) {
			copiers = append(copiers, newStreamCopier(client, before[name], archive))
			continue
		}
		info := before[name].CachedInfo()
		if err := copyWorkQueue(ctx, client, info, archive); err != nil {
			return nil, fmt.Errorf("copy %s: %w", name, err)
		}
		contents.Streams = append(contents.Streams, Stream{Config: info.Config, State: info.State})
	}
	if contents.TakenAt, err = copyToCut(ctx, conn, copiers); err != nil {
		return nil, err
	}
	if err := checkSameStreams(ctx, client, before); err != nil {
		return nil, err
	}
	for _, copier := range copiers {
		stream, err := copier.finish()
		if err != nil {
			return nil, err
		}
		contents.Streams = append(contents.Streams, stream)
	}
	return contents, archive.close(contents)
}

// copyToCut runs copiers until each has a cut, and returns the time of that cut.
func copyToCut(ctx context.Context, conn *nats.Conn, copiers []*streamCopier) (takenAt time.Time, _ error) {
	purges, err := watchPurges(conn)
	if err != nil {
		return takenAt, err
	}
	defer purges.close()
	group, ctx := errgroup.WithContext(ctx)
	followContext, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	for _, copier := range copiers {
		group.Go(func() error { return copier.follow(followContext) })
	}
	group.Go(func() (err error) {
		defer stopFollowing()
		takenAt, err = cutFinder{copiers: copiers, purges: purges}.findCut(ctx)
		return err
	})
	err = group.Wait()
	return takenAt, err
}

// checkSameStreams returns ErrChanged if a stream was created, deleted or migrated since before was listed.
func checkSameStreams(ctx context.Context, client *natsutil.Client, before map[string]jetstream.Stream) error {
	after, err := listStreams(ctx, client)
	if err != nil {
		return err
	}
	// The work queue of a new workspace holds only what was acknowledged after the backup began.
	maps.DeleteFunc(after, func(name string, s jetstream.Stream) bool { return before[name] == nil && isWorkQueue(s) })
	hasSameFormat := func(a, b jetstream.Stream) bool {
		return bus.GetFormat(a.CachedInfo().Config.Metadata) == bus.GetFormat(b.CachedInfo().Config.Metadata)
	}
	if !maps.EqualFunc(before, after, hasSameFormat) {
		return fmt.Errorf("a stream was created, deleted or migrated: %w", ErrChanged)
	}
	return nil
}

func newClient(conn *nats.Conn) (*natsutil.Client, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(replyTimeout))
	return &natsutil.Client{Conn: conn, JS: js, Log: slog.New(slog.DiscardHandler), Replicas: 1}, err
}

// listStreams returns the durable streams and the restore marker, by name. Their cached state is the leaders'.
func listStreams(ctx context.Context, client *natsutil.Client) (map[string]jetstream.Stream, error) {
	names := client.JS.StreamNames(ctx)
	streams := map[string]jetstream.Stream{}
	for name := range names.Name() {
		if bus.IsDurable(name) || name == bus.RestoreMarker {
			streams[name] = nil
		}
	}
	if err := names.Err(); err != nil {
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	for name := range streams {
		stream, err := client.RetryTransient(ctx, func(ctx context.Context) (jetstream.Stream, error) {
			stream, err := client.JS.Stream(ctx, name)
			if err == nil && natsutil.IsLeaderless(stream.CachedInfo()) {
				err = fmt.Errorf("it has no leader: %w", jetstream.ErrNoStreamResponse)
			}
			return stream, err
		})
		if err != nil {
			return nil, fmt.Errorf("stream %s: %w", name, err)
		}
		streams[name] = stream
	}
	return streams, nil
}
