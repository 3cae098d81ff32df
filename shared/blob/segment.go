package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
)

// Segment identifies one segment of a blob.
type Segment struct {
	BlobID string
	Index  int64
}

func formatSmallSubject(id string) string { return bus.SmallSubjectPrefix + id }

// formatSegmentFilter matches the segments of the blob id, which may be "*".
func formatSegmentFilter(id string) string { return bus.SegmentSubjectPrefix + id + ".*" }

func (s Segment) formatSubject() string {
	return bus.SegmentSubjectPrefix + s.BlobID + "." + strconv.FormatInt(s.Index, 10)
}

// String returns the name of s in errors.
func (s Segment) String() string { return s.BlobID + "/" + strconv.FormatInt(s.Index, 10) }

// ParseSubject returns the segment that is stored under subject. A small blob has only segment 0.
func ParseSubject(subject string) (Segment, error) {
	if id, isSmallBlob := strings.CutPrefix(subject, bus.SmallSubjectPrefix); isSmallBlob {
		return Segment{BlobID: id}, nil
	}
	id, number, _ := strings.CutLast(strings.TrimPrefix(subject, bus.SegmentSubjectPrefix), ".")
	index, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return Segment{}, fmt.Errorf("the subject %s names no segment: %w", subject, err)
	}
	return Segment{BlobID: id, Index: index}, nil
}

// PutSegment stores a compressed segment of a blob that is not small. It is idempotent.
func (s *Store) PutSegment(ctx context.Context, segment Segment, compressed []byte) error {
	return s.bus.StoreOnce(ctx, &nats.Msg{Subject: bus.SubjectPrefix + segment.formatSubject(), Data: compressed})
}

// getMessage returns the data of the one message on subject. NATS reports a
// message that fails its checksum as not found, but still lists its subject.
func (s *Store) getMessage(ctx context.Context, stream jetstream.Stream, subject string) ([]byte, error) {
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		counts, listErr := s.bus.CountBySubject(ctx, stream, subject)
		if listErr != nil || counts[subject] == 0 {
			return nil, cmp.Or(listErr, err)
		}
		msg, err = stream.GetLastMsgForSubject(ctx, subject) // it may have been stored since the first request
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, fmt.Errorf("%w: NATS lists %s but cannot read it", ErrDamaged, subject)
		}
	}
	if err != nil {
		return nil, err
	}
	return msg.Data, nil
}
