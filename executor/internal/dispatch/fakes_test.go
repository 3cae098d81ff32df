package dispatch

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/syncutil"
)

// fakeMessage records how it was acknowledged. Its embedded interface is nil.
type fakeMessage struct {
	jetstream.Msg
	subject       string
	data          []byte
	header        nats.Header
	deliveryCount uint64

	mu              sync.Mutex
	acks            []string
	inProgressCount int
}

func (m *fakeMessage) Subject() string                 { return m.subject }
func (m *fakeMessage) Data() []byte                    { return m.data }
func (m *fakeMessage) Headers() nats.Header            { return m.header }
func (m *fakeMessage) Ack() error                      { return m.recordAck("ack") }
func (m *fakeMessage) DoubleAck(context.Context) error { return m.recordAck("requeue") }
func (m *fakeMessage) Nak() error                      { return m.recordAck("nak") }
func (m *fakeMessage) Term() error                     { return m.recordAck("term") }

func (m *fakeMessage) Metadata() (*jetstream.MsgMetadata, error) {
	return &jetstream.MsgMetadata{NumDelivered: m.deliveryCount}, nil
}

func (m *fakeMessage) InProgress() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inProgressCount++
	return nil
}

func (m *fakeMessage) recordAck(action string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.acks = append(m.acks, action)
	return nil
}

type fakeMessageBatch chan jetstream.Msg

func (b fakeMessageBatch) Messages() <-chan jetstream.Msg { return b }
func (fakeMessageBatch) Error() error                     { return nil }

// fakeRowSource has one queue, for the upstream "main". It delivers each message once.
type fakeRowSource struct {
	messages chan jetstream.Msg
	requeues chan bus.Requeue
}

func (s *fakeRowSource) OpenConsumer(_ context.Context, upstreamName string, _ time.Duration) (FetchFunc, error) {
	var messages chan jetstream.Msg
	if upstreamName == "main" {
		messages = s.messages
	}
	return func(ctx context.Context, maxMessages int) (jetstream.MessageBatch, error) {
		fetched := make(fakeMessageBatch, maxMessages)
		defer close(fetched)
		select {
		case first := <-messages:
			fetched <- first
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		for len(fetched) < maxMessages && len(messages) > 0 {
			fetched <- <-messages
		}
		return fetched, nil
	}, nil
}

func (*fakeRowSource) ReadLine(context.Context, batch.BlobRef, int64, int) ([]byte, error) {
	return nil, errInjected
}

func (*fakeRowSource) PublishDemand(bus.Demand)             {}
func (s *fakeRowSource) PublishRequeue(requeue bus.Requeue) { s.requeues <- requeue }

// fakeResultStore holds the results of one batch.
type fakeResultStore struct {
	mu      sync.Mutex
	results []result.Result
	// beforeWrite, if set, can delay a write or make it fail.
	beforeWrite func(context.Context) error
}

func (s *fakeResultStore) setBeforeWrite(beforeWrite func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beforeWrite = beforeWrite
}

func (s *fakeResultStore) StoreResults(ctx context.Context, _ string, _ []int, group []byte) error {
	s.mu.Lock()
	beforeWrite := s.beforeWrite
	s.mu.Unlock()
	if beforeWrite != nil {
		if err := beforeWrite(ctx); err != nil {
			return err
		}
	}
	return new(result.Group).Each(group, func(r *result.Result, _ []byte) error {
		if _, isCharge := r.AsCharge(); isCharge {
			return nil
		}
		r.Line = bytes.Clone(r.Line)
		s.add(*r)
		return nil
	})
}

func (*fakeResultStore) OffloadLine(context.Context, string, *result.Result) error {
	return errInjected
}

func (s *fakeResultStore) add(r result.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = append(s.results, r)
}

func (s *fakeResultStore) list() []result.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.results)
}

func (s *fakeResultStore) scanRows(_ context.Context, _ string, after uint64, visit func(int)) (uint64, error) {
	results := s.list()
	for _, r := range results[after:] {
		visit(r.Row)
	}
	return uint64(len(results)), nil
}

// fakeCatalog has one batch.
type fakeCatalog struct {
	changed syncutil.Signal

	mu     sync.Mutex
	record *batch.Record
}

func (c *fakeCatalog) Active(batchID string) *batch.Record {
	if record := c.AllActive()[0]; record.ID == batchID {
		return record
	}
	return nil
}

func (c *fakeCatalog) AllActive() []*batch.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return []*batch.Record{c.record}
}

func (c *fakeCatalog) Revision() uint64         { return c.AllActive()[0].Revision }
func (*fakeCatalog) Sync(context.Context) error { return nil }

func (c *fakeCatalog) Subscribe() RecordSubscription {
	return RecordSubscription{Ready: c.changed, Take: c.AllActive, Close: func() {}}
}

func (c *fakeCatalog) updateRecord(change func(*batch.Record) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Notify()
	c.record = new(*c.record)
	c.record.Revision++
	return change(c.record)
}

// fakePeers has the latest heartbeat of each executor, including the one under test.
type fakePeers struct {
	received syncutil.Broadcast

	mu         sync.Mutex
	heartbeats map[string]membership.Heartbeat
}

func (p *fakePeers) LiveExecutors() []membership.Heartbeat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.heartbeats))
}

func (p *fakePeers) getHeartbeat(executorID string) membership.Heartbeat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heartbeats[executorID]
}

func (p *fakePeers) PublishHeartbeat(heartbeat membership.Heartbeat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heartbeats[heartbeat.Executor] = heartbeat
	p.received.Notify()
}

func (p *fakePeers) IsInFlightElsewhere(_, batchID string) func(int) bool {
	rowNumbers := p.getHeartbeat(peerID).InFlightRows[batchID]
	return func(number int) bool { return slices.Contains(rowNumbers, number) }
}

func (p *fakePeers) HeartbeatReceived() <-chan struct{}              { return p.received.Next() }
func (*fakePeers) RequestHeartbeats()                                {}
func (*fakePeers) SubscribeHeartbeatRequests(func()) (func(), error) { return func() {}, nil }
