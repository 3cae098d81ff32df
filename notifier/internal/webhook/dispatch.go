package webhook

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/offsetstore"
	"github.com/barge/barge/shared/store"
)

type dispatcher struct {
	bus        *bus.Bus
	deliveries store.Table[delivery]
	config     *config.Live
	log        *slog.Logger
}

// RunDispatcher stores the deliveries of each event, until ctx is done or a NATS operation fails.
func RunDispatcher(ctx context.Context, b *bus.Bus, stream *events.Stream, cfg *config.Live, log *slog.Logger) error {
	cursor, err := offsetstore.Open(ctx, b, "dispatcher")
	if err != nil {
		return err
	}
	d := &dispatcher{bus: b, deliveries: newDeliveryTable(b), config: cfg, log: log}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return cursor.RunAutoCommit(ctx) })
	group.Go(func() error {
		return stream.Follow(ctx, cursor.Initial.Sequence, func(stored events.Stored) error {
			err := d.dispatchEvent(ctx, stored)
			if err == nil {
				cursor.Advance(stored.Sequence)
			}
			return err
		})
	})
	return group.Wait()
}

func (d *dispatcher) dispatchEvent(ctx context.Context, stored events.Stored) error {
	globalURLs := d.config.Get().Webhooks.URLs
	if len(globalURLs) == 0 && !stored.HasWebhook() {
		return nil
	}
	event, err := stored.Decode()
	if err != nil {
		d.log.Error("skipping an undecodable event", "sequence", stored.Sequence, "error", err)
		return nil
	}
	// The original event's deliveries may have been stored after the event publisher redacted them.
	if stored.IsRedacted() {
		if err := RedactDeliveries(ctx, d.bus, event.Data.ID); err != nil {
			return err
		}
	}
	createDelivery := func(batchURL, globalURLHash string) error {
		record := &delivery{
			ID:            deliveryIDKind.New(),
			BatchID:       event.Data.ID,
			Workspace:     event.Data.Workspace,
			EventID:       event.ID,
			Type:          event.Type,
			Body:          string(stored.Body),
			Trace:         event.Trace,
			BatchURL:      batchURL,
			GlobalURLHash: globalURLHash,
			CreatedAt:     time.Now(),
		}
		record.beginRound(record.CreatedAt)
		if err := d.deliveries.Create(ctx, record.key(), record); !errors.Is(err, store.ErrExists) {
			return err
		}
		return nil
	}
	// The default workspace shares the operator's secret, so the two requests would be identical.
	isDuplicate := event.Data.Workspace == config.DefaultWorkspace && slices.Contains(globalURLs, event.WebhookURL)
	if event.WebhookURL != "" && !isDuplicate {
		if err := createDelivery(event.WebhookURL, ""); err != nil {
			return err
		}
	}
	for _, globalURL := range globalURLs {
		if err := createDelivery("", hashURL(globalURL)); err != nil {
			return err
		}
	}
	return nil
}
