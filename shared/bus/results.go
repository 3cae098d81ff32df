package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/natsutil"
)

const rowsHeader = "Barge-Rows"

// MaxGroupRows bounds a group, so that its header of row numbers fits JetStream's limit of 64
// KiB.
const MaxGroupRows = 4096

// ResultSubject returns the stored subject of a batch's results. batchID may be "*".
func ResultSubject(batchID string) string { return "results." + batchID }

// ParseBatchID returns the batch of a subject in ROWS or RESULTS.
func ParseBatchID(subject string) string { return lastToken(subject) }

// StoreResults appends an encoded group of results, and returns once it is
// synced. Storing a group twice is harmless, since a row's first result wins.
func (b *Bus) StoreResults(ctx context.Context, batchID string, rows []int, group []byte) error {
	_, err := b.AppendResults(ctx, batchID, rows, group)
	return err
}

// AppendResults is StoreResults that also returns the group's sequence.
func (b *Bus) AppendResults(ctx context.Context, batchID string, rows []int, group []byte) (uint64, error) {
	if err := b.Disk.Check(disk.Results); err != nil {
		return 0, err
	}
	rowNumbers := make([]byte, 0, 8*len(rows))
	for _, row := range rows {
		rowNumbers = append(strconv.AppendInt(rowNumbers, int64(row), 10), ' ')
	}
	ack, err := b.JS.PublishMsg(ctx, &nats.Msg{
		Subject: SubjectPrefix + ResultSubject(batchID),
		Header:  nats.Header{rowsHeader: {string(rowNumbers)}},
		Data:    group,
	})
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// LastResultSequence returns the sequence of the batch's latest group, or 0 if it has none.
func (b *Bus) LastResultSequence(ctx context.Context, batchID string) (uint64, error) {
	msg, err := b.ResultStream.GetLastMsgForSubject(ctx, ResultSubject(batchID))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return msg.Sequence, nil
}

// ScanStoredRows calls visit with each row of the batch that has a result in a group with a
// sequence above after. It returns the value of after for the next call.
func (b *Bus) ScanStoredRows(ctx context.Context, batchID string, after uint64, visit func(row int)) (uint64, error) {
	return b.ScanStoredRowsByBatch(ctx, batchID, after, func(_ string, row int) { visit(row) })
}

// ScanStoredRowsByBatch is like ScanStoredRows, but batchID may be "*". One scan of all batches reads each block of
// the stream once, whereas a scan for each may read it as often as it has batches.
func (b *Bus) ScanStoredRowsByBatch(
	ctx context.Context, batchID string, after uint64, visit func(batchID string, row int),
) (uint64, error) {
	lastSequence, err := b.LastResultSequence(ctx, batchID)
	if err != nil || lastSequence <= after {
		return after, err
	}
	err = b.FollowResults(ctx, batchID, after, true, func(seq uint64, msg *nats.Msg) (bool, error) {
		for number := range strings.FieldsSeq(msg.Header.Get(rowsHeader)) {
			row, err := strconv.Atoi(number)
			if err != nil {
				return false, fmt.Errorf("result group %d: %w", seq, err)
			}
			visit(ParseBatchID(msg.Subject), row)
		}
		return seq < lastSequence, nil
	})
	return lastSequence, err
}

// FollowResults calls handle with each group of the batch that has a sequence above after, in
// order, until handle returns false. If headersOnly is true, it omits the bodies and returns
// after the last stored group.
func (b *Bus) FollowResults(ctx context.Context, batchID string, after uint64, headersOnly bool,
	handle func(seq uint64, msg *nats.Msg) (more bool, err error),
) error {
	streamRange := natsutil.StreamRange{
		Filter:      ResultSubject(batchID),
		After:       after,
		HeadersOnly: headersOnly,
		IsFinite:    headersOnly,
	}
	return b.Follow(ctx, b.ResultStream, streamRange, handle)
}
