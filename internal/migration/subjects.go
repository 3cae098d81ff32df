package migration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/events"
)

// prefixSubjects changes the subjects that the streams capture. Their messages stay as they are: see
// bus.SetStoredSubjects.
func prefixSubjects(ctx context.Context, b *bus.Bus) error {
	// The producer publishes the rows again.
	if err := deleteStream(ctx, b, bus.RowsStreamName); err != nil {
		return err
	}
	lister := b.JS.StreamNames(ctx)
	var names []string
	for name := range lister.Name() {
		if bus.IsDurable(name) {
			names = append(names, name)
		}
	}
	if err := lister.Err(); err != nil {
		return err
	}
	for _, name := range names {
		if err := upgradeStream(ctx, b, name); err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
	}
	return nil
}

// upgradeStream keeps the settings that it does not name, which an operator may have changed.
func upgradeStream(ctx context.Context, b *bus.Bus, name string) error {
	stream, err := b.JS.Stream(ctx, name)
	if err != nil {
		return err
	}
	cfg := stream.CachedInfo().Config
	if bus.GetFormat(cfg.Metadata) >= bus.FormatVersion {
		return nil
	}
	bus.SetFormat(&cfg)
	cfg.Duplicates = bus.DuplicateWindow
	if !slices.ContainsFunc(cfg.Subjects, isBucketSubject) {
		bus.SetStoredSubjects(&cfg, cfg.Subjects...)
	}
	if name == events.StreamName {
		cfg.RePublish = nil // the notifier publishes the live events
		cfg.Metadata[events.GroupedSinceKey] = time.Now().Format(time.RFC3339Nano)
	}
	if cfg.Retention == jetstream.WorkQueuePolicy {
		if err := deleteConsumers(ctx, stream); err != nil {
			return err
		}
	}
	_, err = b.JS.UpdateStream(ctx, cfg)
	return err
}

// isBucketSubject reports whether subject is a KV bucket's or an Object Store's, which has the bucket's name.
func isBucketSubject(subject string) bool { return subject[0] == '$' }

// deleteConsumers removes the consumers of a stream of submits, which deliver to a subject without the prefix. A work
// queue keeps the messages that they have not acknowledged.
func deleteConsumers(ctx context.Context, stream jetstream.Stream) error {
	consumers := stream.ConsumerNames(ctx)
	var err error
	for name := range consumers.Name() {
		err = errors.Join(err, stream.DeleteConsumer(ctx, name))
	}
	return errors.Join(err, consumers.Err())
}

func deleteStream(ctx context.Context, b *bus.Bus, name string) error {
	if err := b.JS.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete the stream %s: %w", name, err)
	}
	return nil
}
