package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/syncutil"
)

const (
	// restoreKey, in the metadata of the marker and of each restored stream, identifies the streams that an unfinished
	// restore created. No other stream is ever deleted.
	restoreKey = "barge.restore"
	// runningSubject has a responder for as long as a restore runs.
	runningSubject = bus.SubjectPrefix + "restore.running"
)

// Restore creates the streams, with the given number of replicas, on a server that has no Barge data. If it is
// interrupted, no service starts on that server until it has been repeated.
func (a *Archive) Restore(ctx context.Context, conn *nats.Conn, replicas int) error {
	client, err := newClient(conn)
	if err != nil {
		return err
	}
	js := client.JS
	if _, err := requestAPI(ctx, conn, runningSubject, nil); !errors.Is(err, nats.ErrNoResponders) {
		return errors.Join(errors.New("another restore is under way"), err)
	}
	subscription, err := conn.Subscribe(runningSubject, func(msg *nats.Msg) { _ = msg.Respond(nil) })
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	if err := removeUnfinishedRestore(ctx, client); err != nil {
		return err
	}

	restoreMetadata := map[string]string{restoreKey: rand.Text()}
	markerConfig := jetstream.StreamConfig{Name: bus.RestoreMarker, Replicas: replicas, Metadata: restoreMetadata}
	if _, err := js.CreateStream(ctx, markerConfig); err != nil {
		return fmt.Errorf("begin the restore: %w", err)
	}
	for _, stream := range a.Streams {
		name := stream.Config.Name
		stream.Config = adaptConfig(stream.Config, replicas, restoreMetadata)
		err := uploadSnapshot(ctx, conn, stream, func(w io.Writer) error { return a.writeSnapshot(w, stream) })
		if err == nil {
			err = waitForReplicas(ctx, js, name)
		}
		if err != nil {
			return fmt.Errorf("restore %s: %w", name, err)
		}
	}
	return js.DeleteStream(ctx, bus.RestoreMarker)
}

// adaptConfig returns cfg without the settings that its server added, which another may reject.
func adaptConfig(cfg jetstream.StreamConfig, replicas int, restoreMetadata map[string]string) jetstream.StreamConfig {
	metadata := maps.Clone(restoreMetadata)
	for key, value := range cfg.Metadata {
		if key != restoreKey && !strings.HasPrefix(key, "_nats.") {
			metadata[key] = value
		}
	}
	cfg.Metadata = metadata
	cfg.Duplicates = 0 // the server's default, which respects its duplicate_window
	bus.SetReplicas(&cfg, replicas)
	return cfg
}

func getRestoreID(stream jetstream.Stream) string {
	return stream.CachedInfo().Config.Metadata[restoreKey]
}

// removeUnfinishedRestore deletes the streams of an unfinished restore. It fails if there is any other.
func removeUnfinishedRestore(ctx context.Context, client *natsutil.Client) error {
	streams, err := listStreams(ctx, client)
	if err != nil || len(streams) == 0 {
		return err
	}
	marker := streams[bus.RestoreMarker]
	delete(streams, bus.RestoreMarker)
	names := slices.Sorted(maps.Keys(streams))
	for _, name := range names {
		if marker == nil || getRestoreID(streams[name]) != getRestoreID(marker) {
			return fmt.Errorf("there is data of Barge's here already (the stream %s), and a restore overwrites none: "+
				"restore into an empty data directory or cluster, before any service has started there", name)
		}
	}
	for _, name := range append(names, bus.RestoreMarker) {
		if err := client.JS.DeleteStream(ctx, name); err != nil {
			return fmt.Errorf("remove %s of an unfinished restore: %w", name, err)
		}
	}
	return nil
}

// waitForReplicas waits until every replica is current, since a snapshot is uploaded to only one node.
func waitForReplicas(ctx context.Context, js jetstream.JetStream, name string) error {
	for {
		attemptContext, cancel := context.WithTimeout(ctx, 2*time.Second)
		stream, err := js.Stream(attemptContext, name)
		cancel()
		if err == nil && isReplicated(stream.CachedInfo()) || err != nil && !natsutil.IsTransient(err) {
			return err
		}
		if err := syncutil.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func isReplicated(info *jetstream.StreamInfo) bool {
	if info.Config.Replicas == 1 {
		return true
	}
	isLagging := func(peer *jetstream.PeerInfo) bool { return !peer.Current || peer.Lag > 0 }
	return !natsutil.IsLeaderless(info) && len(info.Cluster.Replicas) == info.Config.Replicas-1 &&
		!slices.ContainsFunc(info.Cluster.Replicas, isLagging)
}
