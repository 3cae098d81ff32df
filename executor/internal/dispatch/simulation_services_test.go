package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/syncutil"
)

// hugeRowBytes is the size that a huge row claims to have.
const hugeRowBytes = 12 << 20

// simulatedServices stands in for the producer, the catalog and the notifier of a scenario's batches.
type simulatedServices struct {
	*scenario
	startedAt time.Time
	changed   syncutil.Broadcast

	mu          sync.Mutex
	records     []*batch.Record
	unpublished [][]int // row numbers, by batch
	lastBatch   int     // of the latest published row
	blocked     bus.RowSet
	results     map[rowID]result.Result
	endedAfter  []time.Duration // from each batch's start to its latest result
}

func newSimulatedServices(s *scenario) *simulatedServices {
	services := &simulatedServices{scenario: s, startedAt: time.Now(), results: map[rowID]result.Result{}}
	services.endedAfter = make([]time.Duration, len(s.batches))
	for index, b := range s.batches {
		record := &batch.Record{ID: strconv.Itoa(index), Workspace: b.workspace, Total: len(b.rows), CreatedAt: time.Now()}
		record.Models = []rows.ModelUse{{Name: b.model}}
		record.Endpoint = endpoint.Chat
		if b.isEmbeddings {
			record.Endpoint = endpoint.Embeddings
		}
		record.Start(time.Now())
		services.records = append(services.records, record)
		var numbers []int
		for number := range len(b.rows) {
			numbers = append(numbers, number+1)
		}
		services.unpublished = append(services.unpublished, numbers)
		time.AfterFunc(b.startsAt, services.changed.Notify)
	}
	return services
}

// simulatedMessage returns its row to the producer when it is requeued.
type simulatedMessage struct {
	*fakeMessage
	requeue func()
}

func (m simulatedMessage) DoubleAck(context.Context) error {
	m.requeue()
	return nil
}

func (s *simulatedServices) OpenConsumer(_ context.Context, upstreamName string, _ time.Duration) (FetchFunc, error) {
	return func(ctx context.Context, maxMessages int) (jetstream.MessageBatch, error) {
		fetched := make(fakeMessageBatch, maxMessages)
		defer close(fetched)
		changed := s.changed.Next()
		for upstreamName == "main" && len(fetched) < maxMessages {
			message := s.takeMessage()
			if message == nil {
				break
			}
			fetched <- message
		}
		if len(fetched) > 0 {
			return fetched, syncutil.Sleep(ctx, networkLatency)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		return fetched, nil
	}, nil
}

// takeMessage returns a row of the next batch that has started and is not blocked, or nil.
func (s *simulatedServices) takeMessage() jetstream.Msg {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range s.batches {
		s.lastBatch = (s.lastBatch + 1) % len(s.batches)
		index := s.lastBatch
		b := s.batches[index]
		batchID := s.records[index].ID
		isBlocked := s.blocked.Contains(batchID, b.model, s.records[index].Endpoint)
		if isBlocked || len(s.unpublished[index]) == 0 || time.Since(s.startedAt) < b.startsAt {
			continue
		}
		number := s.unpublished[index][0]
		s.unpublished[index] = s.unpublished[index][1:]
		line := s.formatLine(index, number)
		published := bus.Row{Number: number, Offset: int64(index<<20 + number), Size: len(line), Line: line}
		if b.rows[number-1].isHuge {
			published.Size = hugeRowBytes
		}
		message := &fakeMessage{subject: bus.RowSubject(0, "main", batchID), data: published.Append(nil), deliveryCount: 1}
		return simulatedMessage{fakeMessage: message, requeue: func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.unpublished[index] = append(s.unpublished[index], number)
		}}
	}
	return nil
}

func (s *simulatedServices) formatLine(index, number int) []byte {
	const format = `{"custom_id":"r%d","body":{"model":%q,"batch":%d,"row":%[1]d}}`
	if s.batches[index].isEmbeddings {
		const format = `{"custom_id":"r%d","body":{"model":%q,"input":"%d %[1]d"}}`
		return fmt.Appendf(nil, format, number, s.batches[index].model, index)
	}
	return fmt.Appendf(nil, format, number, s.batches[index].model, index)
}

func (s *simulatedServices) ReadLine(_ context.Context, _ batch.BlobRef, offset int64, _ int) ([]byte, error) {
	return s.formatLine(int(offset>>20), int(offset%(1<<20))), nil
}

func (s *simulatedServices) PublishDemand(demand bus.Demand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if demand.Upstream == "main" && len(demand.Blocked)+len(s.blocked) > 0 {
		isUnchanged := len(demand.Blocked) == len(s.blocked) &&
			!slices.ContainsFunc(demand.Blocked, func(selector bus.RowSelector) bool { return !s.blocked[selector] })
		if !isUnchanged {
			s.blocked = bus.NewRowSet(demand.Blocked)
			s.changed.Notify()
		}
	}
}

func (s *simulatedServices) PublishRequeue(bus.Requeue) { s.changed.Notify() }

func (s *simulatedServices) StoreResults(_ context.Context, batchID string, _ []int, group []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	index, _ := strconv.Atoi(batchID)
	s.endedAfter[index] = time.Since(s.startedAt) - s.batches[index].startsAt
	return new(result.Group).Each(group, func(r *result.Result, _ []byte) error {
		if _, isCharge := r.AsCharge(); isCharge {
			return nil
		}
		stored := result.Result{Failed: r.Failed, Cause: result.Error{Code: strings.Clone(r.Cause.Code)}}
		s.results[rowID{batch: index, number: r.Row}] = stored
		return nil
	})
}

func (*simulatedServices) OffloadLine(context.Context, string, *result.Result) error {
	return errInjected
}

func (s *simulatedServices) hasAllResults() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	rowCount := 0
	for _, b := range s.batches {
		rowCount += len(b.rows)
	}
	return len(s.results) == rowCount
}

func (s *simulatedServices) Active(batchID string) *batch.Record {
	index, _ := strconv.Atoi(batchID)
	return s.records[index]
}

func (s *simulatedServices) AllActive() []*batch.Record { return s.records }
func (*simulatedServices) Revision() uint64             { return 0 }
func (*simulatedServices) Sync(context.Context) error   { return nil }

func (*simulatedServices) Subscribe() RecordSubscription {
	return RecordSubscription{Take: func() []*batch.Record { return nil }, Close: func() {}}
}
