package producer_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service/servicetest"
)

const plannedRowCount = 16

// blockingStream blocks each read until its context ends.
type blockingStream struct {
	jetstream.Stream
	blockedCount atomic.Int32
}

func (s *blockingStream) GetLastMsgForSubject(ctx context.Context, _ string) (*jetstream.RawStreamMsg, error) {
	s.blockedCount.Add(1)
	defer s.blockedCount.Add(-1)
	<-ctx.Done()
	return nil, ctx.Err()
}

// startBlockedBuilds creates paused batches of inputBytes each, whose plans never finish.
func (f *fixture) startBlockedBuilds(batchCount int, inputBytes int64) *blockingStream {
	stream := &blockingStream{Stream: f.env.Bus.SegmentStream}
	f.env.Bus.SegmentStream = stream
	f.startProducer()
	for index := range batchCount {
		f.createBatch(fmt.Sprint("blocked", index), strings.Repeat("m", plannedRowCount), func(record *batch.Record) {
			record.Lines = batch.BlobRef{ID: ids.Blob.New(), Bytes: inputBytes}
			record.Lines.MaxLineBytes = 1000
			record.PausedAt = time.Now()
		})
	}
	return stream
}

// createGroupedBatch creates the batch "u", whose odd rows share one prefix and whose even rows share another.
func (f *fixture) createGroupedBatch(changes ...func(*batch.Record)) {
	var input []byte
	for index := range plannedRowCount {
		prefix := strings.Repeat(fmt.Sprint(index%2), 1000)
		input = fmt.Appendf(input, `{"custom_id":"%d","body":{"model":"m","prompt":"%s"}}`+"\n", index, prefix)
	}
	lines, err := f.env.Store.Blobs.Put(f.t.Context(), ids.Blob.New(), input, disk.Input)
	servicetest.Must(f.t, err)
	lines.MaxLineBytes = 1100
	f.createBatch("u", strings.Repeat("m", plannedRowCount), append(changes, func(record *batch.Record) {
		record.Lines = lines
		record.Priority = 5
	})...)
}

func TestPreparedRowsAreNeitherPublishedNorGrouped(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.createGroupedBatch(func(record *batch.Record) { record.Preparation = batch.PreparationPending })
		f.sendDemand("e", 3, 1)
		f.expectRows("")
		servicetest.Must(f.t, f.env.Bus.StoreResults(f.t.Context(), "u", []int{3, 5, 7, 9, 11, 13, 15}, nil))
		f.updateRecord("u", func(record *batch.Record) { record.Preparation = batch.PreparationDone })
		f.expectRows("u1 u2+u4+u6+u8+u10+u12+u14+u16")
		published, err := bus.ParseRows(f.messages["u1"].Data())
		if err != nil || published[0].PrefixKey != 0 {
			f.t.Errorf("row 1 has the prefix key %d, expected none; error %v", published[0].PrefixKey, err)
		}
	})
}

func TestSmallBatchIsPlannedWhileHugeBatchesAre(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startBlockedBuilds(3, 1<<30)
		f.createGroupedBatch()
		f.sendDemand("e", 3, 1)
		f.expectRows("u1+u3+u5+u7+u9+u11+u13+u15 u2+u4+u6+u8+u10+u12+u14+u16") // each group shares a message
	})
}

func TestBatchDoesNotWaitForQueuedPlan(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startBlockedBuilds(8, 60<<20)
		f.createGroupedBatch()
		f.sendDemand("e", 3, 1)
		f.expectRows("u1 u2 u3")
	})
}

func TestCancelStopsPlan(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		stream := f.startBlockedBuilds(3, 1<<30)
		// The first cancel lets the third build start.
		for index, expected := range []int32{2, 1, 0} {
			f.updateRecord(fmt.Sprint("blocked", index), func(record *batch.Record) {
				servicetest.Must(f.t, record.Cancel(time.Now()))
			})
			if actual := stream.blockedCount.Load(); actual != expected {
				f.t.Fatalf("%d builds run after %d cancels, expected %d", actual, index+1, expected)
			}
		}
	})
}
