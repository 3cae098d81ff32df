package producer

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
)

// maxPendingBytes bounds the undelivered rows of one upstream, because ROWS is stored in memory.
const maxPendingBytes = 16 << 20

// publisher writes one upstream's messages to ROWS in bursts. Only the last
// message of a burst requests an ack, which confirms the whole burst and detects
// a lost stream. Each message is therefore deferred until its successor is added.
type publisher struct {
	bus      *bus.Bus
	consumer jetstream.Consumer

	pendingCount     int // upper bound on the consumer's undelivered messages
	meanMessageBytes int // of the last burst

	burstCapacity int // in messages
	burstCount    int
	burstBytes    int
	current       nats.Msg // being filled
	deferred      nats.Msg // added, but not yet published
}

func newPublisher(streams *bus.Bus, consumer jetstream.Consumer) *publisher {
	return &publisher{
		bus:              streams,
		consumer:         consumer,
		pendingCount:     int(consumer.CachedInfo().NumPending),
		meanMessageBytes: 1,
	}
}

// resetPendingCount records that all messages were delivered, which saves the next burst a request to the server.
func (p *publisher) resetPendingCount() { p.pendingCount = 0 }

// beginBurst sizes a burst so that targetCount messages are undelivered after it.
// It queries the server only if pendingCount exceeds a quarter of targetCount.
func (p *publisher) beginBurst(ctx context.Context, targetCount int) error {
	targetCount = max(min(targetCount, maxPendingBytes/p.meanMessageBytes), 1)
	if p.pendingCount > targetCount/4 {
		info, err := p.consumer.Info(ctx)
		if err != nil {
			return err
		}
		p.pendingCount = int(info.NumPending)
	}
	p.burstCapacity = targetCount - p.pendingCount
	p.burstCount = 0
	p.burstBytes = 0
	return nil
}

func (p *publisher) isBurstFull() bool {
	return p.burstCount >= p.burstCapacity || p.burstBytes > maxPendingBytes
}

// resetMessage returns an empty message for the caller to fill before addMessage.
func (p *publisher) resetMessage() *nats.Msg {
	p.current.Data = p.current.Data[:0]
	return &p.current
}

// addMessage adds the message from resetMessage to the burst, unless it is empty.
func (p *publisher) addMessage() error {
	if len(p.current.Data) == 0 {
		return nil
	}
	if p.burstCount > 0 {
		if err := p.bus.PublishRows(&p.deferred); err != nil {
			return err
		}
	}
	p.deferred, p.current = p.current, p.deferred
	p.burstCount++
	p.burstBytes += len(p.deferred.Data)
	return nil
}

// finishBurst publishes the last message and waits for its ack.
func (p *publisher) finishBurst(ctx context.Context) error {
	if p.burstCount == 0 {
		return nil
	}
	p.pendingCount += p.burstCount
	p.meanMessageBytes = p.burstBytes / p.burstCount
	_, err := p.bus.JS.PublishMsg(ctx, &p.deferred)
	return err
}
