package accounts

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
)

// maxBacklogBytes bounds a workspace's pending submits, which the disk guard does not check. Above it, JetStream
// rejects new ones.
const maxBacklogBytes = 128 << 20

// DuplicateWindow is how long JetStream drops a submit that repeats a
// Nats-Msg-Id, whatever its body. That would lose a corrected submit, and the
// idempotency key already covers true repeats. JetStream allows no less.
const DuplicateWindow = 100 * time.Millisecond

// SubmitStream names the stream in which a workspace's durable submits wait.
//
// Each workspace has its own, because callers choose their headers: Nats-Msg-Id
// deduplicates across a whole stream, and Nats-Expected-* reveals its state. The
// headers that delete or move messages need features that these streams lack.
func SubmitStream(workspace string) string { return "BARGE_SUBMITS_" + workspace }

// EnsureSubmitStreams creates the submit stream of each workspace in cfg, if it is missing. Every process calls it,
// since submits must be accepted while no ingest service runs.
func EnsureSubmitStreams(ctx context.Context, b *bus.Bus, cfg *config.Config) error {
	for workspace := range cfg.Workspaces {
		streamConfig := jetstream.StreamConfig{
			Name:       SubmitStream(workspace),
			Retention:  jetstream.WorkQueuePolicy,
			MaxBytes:   maxBacklogBytes,
			Discard:    jetstream.DiscardNew,
			Duplicates: DuplicateWindow,
		}
		bus.SetStoredSubjects(&streamConfig, submitPrefix+workspace+".*")
		if _, err := b.EnsureStream(ctx, streamConfig); err != nil {
			return err
		}
	}
	return nil
}
