package natsapi

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/bus"
)

const (
	consumerName = "ingest"
	// maxConcurrentSubmits is how many of a workspace's submits are in progress across
	// all ingest processes. It bounds their memory.
	maxConcurrentSubmits = 32
)

var errMaxAckPendingExceeded = &jetstream.APIError{ErrorCode: 10121}

// consumeSubmits consumes the submits of the configured workspaces until ctx ends.
// Once a workspace has been removed, its keys are unknown, so its submits are rejected.
func (s *server) consumeSubmits(ctx context.Context) {
	subscriptions := map[string]*nats.Subscription{}
	defer func() {
		for _, subscription := range subscriptions {
			_ = subscription.Unsubscribe() // it fails only on a closed connection
		}
	}()
	for {
		reloaded := s.config.Reloaded()
		var retryTimer <-chan time.Time
		for workspace := range s.config.Get().Workspaces {
			if subscriptions[workspace] != nil {
				continue
			}
			subscription, err := s.subscribeToSubmits(ctx, workspace)
			switch {
			case err == nil:
				subscriptions[workspace] = subscription
			case errors.Is(err, jetstream.ErrStreamNotFound): // the server has no accounts for callers
			case ctx.Err() == nil:
				s.log.Warn("cannot consume durable submits; will retry", "workspace", workspace, "error", err)
				retryTimer = time.After(time.Second)
			}
		}
		select {
		case <-reloaded:
		case <-retryTimer:
		case <-ctx.Done():
			return
		}
	}
}

// subscribeToSubmits uses a push consumer and a plain subscription. The jetstream
// package would treat a caller's empty message with a "Status" header as a status
// message from the server, and never deliver it to be rejected.
func (s *server) subscribeToSubmits(ctx context.Context, workspace string) (*nats.Subscription, error) {
	stream, err := s.bus.JS.Stream(ctx, accounts.SubmitStream(workspace))
	if err != nil {
		return nil, err
	}
	if err := s.setDuplicateWindow(ctx, stream); err != nil {
		return nil, err
	}
	if s.bus.Embedded { // redeliver a killed process's unacknowledged submits without waiting for AckWait
		if err := stream.DeleteConsumer(ctx, consumerName); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
	}
	subject := bus.SubjectPrefix + "deliver.submits." + workspace
	consumerConfig := jetstream.ConsumerConfig{
		Durable: consumerName, DeliverSubject: subject, DeliverGroup: bus.QueueGroup,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: s.config.Get().Execution.AckWait,
		MaxAckPending: maxConcurrentSubmits,
	}
	_, err = stream.CreateOrUpdatePushConsumer(ctx, consumerConfig)
	if errors.Is(err, errMaxAckPendingExceeded) {
		consumerConfig.MaxAckPending = 0 // the server then applies its lower limit
		_, err = stream.CreateOrUpdatePushConsumer(ctx, consumerConfig)
	}
	if err != nil {
		return nil, err
	}
	return s.bus.Conn.QueueSubscribe(subject, bus.QueueGroup, func(msg *nats.Msg) {
		if !s.startTask(func(ctx context.Context) { s.handleSubmit(ctx, msg) }) {
			_ = msg.Nak() // for another process, which otherwise gets it after AckWait
		}
	})
}
