package eventpublisher

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/offsetstore"
)

// RunLive sends each stored event to NATS subscribers, in order, until ctx is done or a NATS operation fails.
// After a crash on an external server, the next leader repeats the events since the last committed offset.
func RunLive(ctx context.Context, b *bus.Bus, stream *events.Stream) error {
	cursor, err := offsetstore.Open(ctx, b, "live-events")
	if err != nil {
		return err
	}
	after := cursor.Initial.Sequence
	if b.Embedded || after == 0 { // no subscriber of an embedded server is older than this process
		after = max(after, stream.GetSequenceAtOpen())
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return cursor.RunAutoCommit(ctx) })
	group.Go(func() error {
		return stream.Follow(ctx, after, func(stored events.Stored) error {
			err := stream.PublishLive(stored)
			if err == nil {
				cursor.Advance(stored.Sequence)
			}
			return err
		})
	})
	return group.Wait()
}
