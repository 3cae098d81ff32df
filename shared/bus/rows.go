package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/natsutil"
)

// MaxInlineRow is the maximum size in bytes of a line that is included in its row's message.
const MaxInlineRow = 128 << 10

// Row is a queued row. A message of ROWS contains one, or for a fast upstream or a prefix group several of one
// batch, and is acked once all of them have results.
type Row struct {
	Number int // from 1
	// PrefixKey is the same for rows of a batch that share a prefix and should run on one replica. 0 is no group.
	PrefixKey uint32
	// CachePrefixes are those that the row shares with others, for a provider's prompt cache. See promptcache.Prefix.
	CachePrefixes []uint64
	// Offset and Size locate the row's line in the batch's input.
	Offset int64
	Size   int
	// Line is empty when Size is above MaxInlineRow: read it from the input.
	Line []byte
}

const rowPrefix = SubjectPrefix + "rows."

// RowSubject returns the subject of a batch's rows for upstream at priority.
func RowSubject(priority int, upstream, batchID string) string {
	return rowPrefix + strconv.Itoa(priority) + "." + upstream + "." + batchID
}

// RowFilter matches rows at every priority. Either argument may be "*".
func RowFilter(upstream, batchID string) string { return rowPrefix + "*." + upstream + "." + batchID }

// sizeBits is the part of a 64-bit field that holds Row.Size. The rest holds the number of Row.CachePrefixes.
const sizeBits = 56

// Append appends the encoded row to buffer. The message's subject identifies its batch.
func (r Row) Append(buffer []byte) []byte {
	buffer = binary.BigEndian.AppendUint32(buffer, r.PrefixKey)
	buffer = binary.BigEndian.AppendUint32(buffer, uint32(r.Number))
	buffer = binary.BigEndian.AppendUint64(buffer, uint64(r.Offset))
	buffer = binary.BigEndian.AppendUint64(buffer, uint64(len(r.CachePrefixes))<<sizeBits|uint64(r.Size))
	for _, prefix := range r.CachePrefixes {
		buffer = binary.BigEndian.AppendUint64(buffer, prefix)
	}
	if r.Size > MaxInlineRow {
		return buffer
	}
	return append(buffer, r.Line...)
}

var errMalformedRows = errors.New("malformed message in BARGE_ROWS")

// ParseRows decodes a message of ROWS. The lines share data's memory.
func ParseRows(data []byte) (rows []Row, err error) {
	const headerBytes, prefixBytes = 24, 8
	for len(data) >= headerBytes {
		sizeField := binary.BigEndian.Uint64(data[16:])
		row := Row{
			PrefixKey: binary.BigEndian.Uint32(data),
			Number:    int(binary.BigEndian.Uint32(data[4:])),
			Offset:    int64(binary.BigEndian.Uint64(data[8:])),
			Size:      int(sizeField & (1<<sizeBits - 1)),
		}
		data = data[headerBytes:]
		for range sizeField >> sizeBits {
			if len(data) < prefixBytes {
				return nil, errMalformedRows
			}
			row.CachePrefixes = append(row.CachePrefixes, binary.BigEndian.Uint64(data))
			data = data[prefixBytes:]
		}
		if row.Size <= MaxInlineRow {
			if row.Size > len(data) {
				return nil, errMalformedRows
			}
			row.Line = data[:row.Size:row.Size]
			data = data[row.Size:]
		}
		rows = append(rows, row)
	}
	if len(data) > 0 || len(rows) == 0 {
		return nil, errMalformedRows
	}
	return rows, nil
}

func lastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// RowConsumer returns the consumer of upstream, which all executors share. ROWS has memory
// storage, so call RowConsumer again after any error: it recreates the stream and the consumer
// after a server restart.
func (b *Bus) RowConsumer(ctx context.Context, upstream string, ackWait time.Duration) (jetstream.Consumer, error) {
	stream, err := b.EnsureStream(ctx, newRowsStreamConfig())
	if err != nil {
		return nil, err
	}
	return b.RetryTransient(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable:       upstream,
			FilterSubject: RowFilter(upstream, "*"),
			AckPolicy:     jetstream.AckExplicitPolicy,
			AckWait:       ackWait,
			MaxAckPending: -1, // executors bound their buffered rows
		})
	})
}

// Demand tells the producer how many messages an executor needs. It is sent before each pull,
// and when the executor can pull no more.
type Demand struct {
	Executor string `json:"executor"`
	Upstream string `json:"upstream"`
	// Messages is the number of messages that should be queued for the executor: its next pull,
	// plus what it completes in about 100 ms.
	Messages       int `json:"messages"`
	RowsPerMessage int `json:"rows_each"` // at most
	// Blocked selects the rows of which the executor already has more than it can run.
	Blocked []RowSelector `json:"blocked,omitzero"`
}

// Requeue tells the producer that an executor removed rows from ROWS without a result, as it
// does for a paused batch. It is sent after the server confirms those acks, and the producer
// then republishes the missing rows.
type Requeue struct {
	Batch string `json:"batch"`
}

// The topics to which the producer subscribes.
var (
	Demands  = natsutil.Topic[Demand]{Subject: SubjectPrefix + "feeder.demand"}
	Requeues = natsutil.Topic[Requeue]{Subject: SubjectPrefix + "feeder.returned"}
)

// FindQueuedBatches returns the ids of the batches that have a row in the queue of upstream. batchID may be "*".
func (b *Bus) FindQueuedBatches(ctx context.Context, upstream, batchID string) (map[string]bool, error) {
	counts, err := b.CountBySubject(ctx, b.RowStream, RowFilter(upstream, batchID))
	isQueued := map[string]bool{}
	for subject := range counts {
		isQueued[ParseBatchID(subject)] = true
	}
	return isQueued, err
}

// ScanQueuedRows calls visit with each row of a batch that is in ROWS, delivered or not. batchID may be "*".
func (b *Bus) ScanQueuedRows(ctx context.Context, batchID string, visit func(batchID string, row int)) error {
	for seq := uint64(1); ; {
		msg, err := b.RowStream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(RowFilter("*", batchID)))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		rows, _ := ParseRows(msg.Data) // the rows of a malformed message count as missing
		for _, row := range rows {
			visit(ParseBatchID(msg.Subject), row.Number)
		}
		seq = msg.Sequence + 1
	}
}

// PublishRows publishes a message of rows without waiting for an ack. The producer detects and
// republishes lost rows. It fails if the lease of ProducerRole has expired.
func (b *Bus) PublishRows(rows *nats.Msg) error {
	if err := b.Elector.CheckLease(ProducerRole); err != nil { // the next leader may have published these rows
		return err
	}
	return b.Conn.PublishMsg(rows)
}
