package executor

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/executor/internal/dispatch"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/store"
)

// pullTTL is short, because a NATS server that restarts loses its open pulls.
const pullTTL = time.Second

// natsRowSource implements dispatch.RowSource on the ROWS stream.
type natsRowSource struct {
	bus   *bus.Bus
	blobs *blob.Store
}

func (s natsRowSource) OpenConsumer(
	ctx context.Context,
	upstreamName string,
	ackWait time.Duration,
) (dispatch.FetchFunc, error) {
	consumer, err := s.bus.RowConsumer(ctx, upstreamName, ackWait)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, maxMessages int) (jetstream.MessageBatch, error) {
		if limit := consumer.CachedInfo().Config.MaxRequestBatch; limit > 0 { // the server's max_request_batch
			maxMessages = min(maxMessages, limit)
		}
		return consumer.Fetch(maxMessages, jetstream.FetchContext(softDeadlineContext{Context: ctx}))
	}, nil
}

func (s natsRowSource) ReadLine(ctx context.Context, input batch.BlobRef, offset int64, size int) ([]byte, error) {
	return s.blobs.ReadRange(ctx, input, offset, size)
}

func (s natsRowSource) PublishDemand(demand bus.Demand) { bus.Demands.Publish(s.bus.Client, demand) }

func (s natsRowSource) PublishRequeue(requeue bus.Requeue) {
	bus.Requeues.Publish(s.bus.Client, requeue)
}

// softDeadlineContext reports a deadline that it does not enforce. The server ends the pull after about pullTTL, and
// the client waits one second longer. With a real deadline a busy client would have a margin of only pullTTL/10, and
// the rows in transit at the deadline would be lost until ack_wait.
type softDeadlineContext struct{ context.Context }

func (softDeadlineContext) Deadline() (time.Time, bool) { return time.Now().Add(pullTTL), true }

// storeCatalog implements dispatch.Catalog.
type storeCatalog struct{ *store.Catalog }

func (c storeCatalog) Subscribe() dispatch.RecordSubscription {
	subscription := c.Catalog.Subscribe()
	return dispatch.RecordSubscription{Ready: subscription.Ready, Take: subscription.Take, Close: subscription.Close}
}

// natsPeers implements dispatch.Peers.
type natsPeers struct {
	*membership.Tracker
	client *natsutil.Client
}

func (p natsPeers) PublishHeartbeat(heartbeat membership.Heartbeat) {
	membership.Heartbeats.Publish(p.client, heartbeat)
}

func (p natsPeers) RequestHeartbeats() { membership.HeartbeatRequests.Publish(p.client, struct{}{}) }

func (p natsPeers) SubscribeHeartbeatRequests(handle func()) (unsubscribe func(), err error) {
	return membership.HeartbeatRequests.Subscribe(p.client, func(struct{}) { handle() })
}
