// Package eventpublisher derives events from the records of batches.
//
// The stream deduplicates events, so a new leader publishes the events of every record that
// changed after the stored offset. No other work waits for it.
package eventpublisher

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/offsetstore"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/store"
)

const (
	maxConcurrentBatches = 16
	// dedupWindow is the age up to which an event is certain to be in the stream, which then
	// deduplicates it.
	dedupWindow = events.TTL - time.Hour
)

type publisher struct {
	bus            *bus.Bus
	store          *store.Store
	stream         *events.Stream
	cursor         *offsetstore.Cursor
	hasQueuedEvent map[string]bool // the active batches whose first event is published
}

// Run publishes events until ctx is done or a NATS operation fails.
func Run(ctx context.Context, b *bus.Bus, records *store.Store, stream *events.Stream) error {
	cursor, err := offsetstore.Open(ctx, b, offsetstore.EventPublisher)
	if err != nil {
		return err
	}
	p := &publisher{bus: b, store: records, stream: stream, cursor: cursor, hasQueuedEvent: map[string]bool{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return cursor.RunAutoCommit(ctx) })
	group.Go(func() error { return p.followBatches(ctx) })
	return group.Wait()
}

func (p *publisher) followBatches(ctx context.Context) error {
	changes := p.store.Catalog.Subscribe()
	defer changes.Close()
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changes.Ready:
		}
		revision := p.store.Catalog.Revision()
		records := changes.Take()
		if err := p.publishChanges(ctx, records); err != nil {
			return err
		}
		for _, record := range records {
			if err := p.redactEvent(ctx, record); err != nil {
				return err
			}
		}
		p.cursor.Advance(revision)
	}
}

// catchUp publishes the events of the batches that ended after the stored offset, which a
// subscription omits. It reads no other records.
func (p *publisher) catchUp(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentBatches)
	for entry := range p.store.Catalog.Batches(store.OldestFirst, "") {
		if entry.Revision > p.cursor.Initial.Sequence && entry.Status.HasEnded() {
			group.Go(func() error {
				record, err := p.store.Batches.Get(ctx, entry.ID)
				if err != nil || record.Schedule != nil {
					return err
				}
				if err := p.publishEvents(ctx, record, false); err != nil {
					return err
				}
				return p.redactEvent(ctx, record)
			})
		}
	}
	return group.Wait()
}

func (p *publisher) publishChanges(ctx context.Context, changes []*batch.Record) error {
	// Only the latest revision of each batch is published, except that an ended revision takes
	// precedence over its tombstone.
	latest := map[string]*batch.Record{}
	for _, r := range changes {
		if previous := latest[r.ID]; previous == nil || !r.Deleted || !previous.Status.HasEnded() {
			latest[r.ID] = r
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentBatches)
	for _, r := range changes {
		if latest[r.ID] != r || r.Schedule != nil {
			continue
		}
		hasQueuedEvent := p.hasQueuedEvent[r.ID] || r.Revision <= p.cursor.Initial.Sequence
		p.hasQueuedEvent[r.ID] = true
		if r.Status.HasEnded() {
			delete(p.hasQueuedEvent, r.ID)
		}
		if !hasQueuedEvent || r.Status.HasEnded() {
			group.Go(func() error { return p.publishEvents(ctx, r, hasQueuedEvent) })
		}
	}
	return group.Wait()
}

func (p *publisher) publishEvents(ctx context.Context, r *batch.Record, hasQueuedEvent bool) (err error) {
	defer panics.Recover(&err)
	if r.Deleted {
		return p.publishDeleted(ctx, r)
	}
	if isPublished, err := p.isPublishedBeforeRedaction(ctx, r); isPublished || err != nil {
		return err
	}
	// A long batch's first event may have expired from the stream. A leader that committed an
	// offset after the batch was created has published it.
	isExpired := time.Since(r.CreatedAt) > dedupWindow && r.CreatedAt.Before(p.cursor.Initial.SavedAt)
	if !hasQueuedEvent && !isExpired {
		if err := p.stream.Publish(ctx, events.NewQueued(r)); err != nil {
			return err
		}
	}
	if !r.Status.HasEnded() {
		return nil
	}
	return p.stream.Publish(ctx, events.NewEnded(r))
}

// publishDeleted publishes the events of a batch that was deleted before its last event was
// published. Its first event, if published, has the fields that the tombstone r lacks.
func (p *publisher) publishDeleted(ctx context.Context, r *batch.Record) error {
	if time.Since(r.EndedAt) > dedupWindow {
		return nil
	}
	queuedEvent, err := p.stream.Find(ctx, r.Workspace, r.ID, events.Queued)
	if err != nil {
		return err
	}
	endedEvent := events.NewEnded(r)
	switch {
	case queuedEvent != nil:
		endedEvent.WebhookURL = queuedEvent.WebhookURL
		endedEvent.Trace = queuedEvent.Trace
		endedEvent.Data.Metadata = queuedEvent.Data.Metadata
		endedEvent.Data.TemplateID = queuedEvent.Data.TemplateID
	case r.Status == batch.Cancelled: // indistinguishable from the tombstone of a template
		return nil
	case time.Since(r.CreatedAt) < dedupWindow:
		if err := p.stream.Publish(ctx, events.NewQueued(r)); err != nil {
			return err
		}
	}
	return p.stream.Publish(ctx, endedEvent)
}
