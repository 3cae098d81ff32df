package natsutil

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/syncutil"
)

// idleTimeout is the time without a message after which the leader is asked whether the stream
// has more.
const idleTimeout = time.Second

// maxFiniteReads bounds the consumers that a process creates for finite ranges, whatever the number of batches. A
// stream allows 1,000 by default.
const maxFiniteReads = 32

var errConsumerStalled = errors.New("consumer stalled")

// StreamRange selects the messages that match Filter and have a sequence above After.
type StreamRange struct {
	Filter      string
	After       uint64
	HeadersOnly bool
	// IsFinite ends the range when the stream's leader has no more messages in it. Its handler must not
	// read another finite range, which could wait for its slot.
	IsFinite bool
}

// Follow calls handle with each message of streamRange, once and in order, until handle
// returns false or an error.
//
// A consumer runs on any one replica, which may fail, freeze or lag. Only the leader can
// therefore confirm the end of the range, and a consumer that does not deliver a message that
// the leader has is replaced.
func (c *Client) Follow(
	ctx context.Context,
	stream jetstream.Stream,
	streamRange StreamRange,
	handle func(seq uint64, msg *nats.Msg) (more bool, err error),
) error {
	consumer := &orderedConsumer{StreamRange: streamRange, client: c, stream: stream, handle: handle}
	if streamRange.IsFinite {
		if hasMore, err := consumer.hasMoreMessages(ctx); err != nil || !hasMore {
			return err
		}
		c.initReadSlots.Do(func() { c.readSlots = make(chan struct{}, maxFiniteReads) })
		select {
		case c.readSlots <- struct{}{}:
			defer func() { <-c.readSlots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for {
		sub, err := c.RetryTransient(ctx, consumer.subscribe)
		if err != nil {
			return fmt.Errorf("read %s: %w", streamRange.Filter, err)
		}
		err = consumer.consume(ctx, sub)
		if c.Embedded {
			_ = sub.Unsubscribe()
		} else {
			go func() { _ = sub.Unsubscribe() }() // it waits for the consumer's server, which may be gone
		}
		if !errors.Is(err, errConsumerStalled) {
			return err
		}
		c.Log.Debug("replacing a stalled consumer", "filter", streamRange.Filter, "error", err)
		if err := syncutil.Sleep(ctx, maxRetryDelay); err != nil {
			return err
		}
	}
}

// orderedConsumer is the state of one Follow call. After advances with each message.
type orderedConsumer struct {
	StreamRange
	client *Client
	stream jetstream.Stream
	handle func(seq uint64, msg *nats.Msg) (more bool, err error)
}

// subscribe uses the legacy API, whose ordered consumer is push-based with flow control, and
// so is bounded in bytes. The newer API pulls, and can stall under saturation.
func (c *orderedConsumer) subscribe(attemptCtx context.Context) (*nats.Subscription, error) {
	timeout := RetryTimeout
	if deadline, hasDeadline := attemptCtx.Deadline(); hasDeadline {
		timeout = max(time.Until(deadline), time.Millisecond)
	}
	js, err := c.client.Conn.JetStream(nats.MaxWait(timeout))
	if err != nil {
		return nil, err
	}
	opts := []nats.SubOpt{
		nats.BindStream(c.stream.CachedInfo().Config.Name),
		nats.OrderedConsumer(),
		nats.StartSequence(c.After + 1),
	}
	if c.HeadersOnly {
		opts = append(opts, nats.HeadersOnly())
	}
	return js.SubscribeSync(c.Filter, opts...)
}

// hasMoreMessages asks the leader whether the range has a message after c.After.
func (c *orderedConsumer) hasMoreMessages(ctx context.Context) (bool, error) {
	_, err := c.stream.GetMsg(ctx, c.After+1, jetstream.WithGetMsgSubject(c.Filter))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil, err
}

// consume returns nil when the range ends or handle returns false. It returns
// errConsumerStalled if the leader has a message that sub does not deliver within idleTimeout.
func (c *orderedConsumer) consume(ctx context.Context, sub *nats.Subscription) error {
	for isLagging := false; ; {
		previousSequence := c.After
		if isDone, err := c.receiveUntilTimeout(ctx, sub); isDone || err != nil {
			return err
		}
		if c.After > previousSequence {
			isLagging = false
			continue
		}
		if isLagging {
			return fmt.Errorf("%w: no message after sequence %d within %s", errConsumerStalled, c.After, idleTimeout)
		}
		var err error
		if isLagging, err = c.hasMoreMessages(ctx); err != nil || !isLagging && c.IsFinite {
			return err
		}
	}
}

// receiveUntilTimeout handles messages for idleTimeout. An infinite range on an embedded
// server, which cannot stall, has no timeout.
func (c *orderedConsumer) receiveUntilTimeout(ctx context.Context, sub *nats.Subscription) (isDone bool, err error) {
	receiveCtx := ctx
	if c.IsFinite || !c.client.Embedded {
		var cancel context.CancelFunc
		receiveCtx, cancel = context.WithTimeout(ctx, idleTimeout)
		defer cancel()
	}
	for {
		msg, err := sub.NextMsgWithContext(receiveCtx)
		if err != nil && receiveCtx.Err() != nil {
			return false, ctx.Err()
		} else if err != nil {
			return false, errors.Join(errConsumerStalled, err)
		}
		metadata, err := msg.Metadata()
		if err != nil {
			return false, err
		}
		if metadata.Sequence.Stream <= c.After { // a lagging replica starts before the requested sequence
			continue
		}
		c.After = metadata.Sequence.Stream
		more, err := c.handle(c.After, msg)
		if more && err == nil && c.IsFinite && metadata.NumPending == 0 {
			more, err = c.hasMoreMessages(ctx)
		}
		if !more || err != nil {
			return true, err
		}
	}
}
