package natsutil

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// WrapStream returns stream with retries for purges, and with reads that come only from its
// current leader.
func (c *Client) WrapStream(stream jetstream.Stream) jetstream.Stream {
	return retryingStream{Stream: stream, client: c, reader: c.newLeaderReader(stream)}
}

type retryingStream struct {
	jetstream.Stream
	client *Client
	reader *leaderReader
}

func (s retryingStream) GetMsg(
	ctx context.Context,
	seq uint64,
	opts ...jetstream.GetMsgOpt,
) (*jetstream.RawStreamMsg, error) {
	return s.reader.readFromLeader(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.Stream.GetMsg(ctx, seq, opts...)
	})
}

func (s retryingStream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return s.reader.readFromLeader(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.Stream.GetLastMsgForSubject(ctx, subject)
	})
}

func (s retryingStream) Purge(ctx context.Context, opts ...jetstream.StreamPurgeOpt) error {
	return s.client.retryWithoutReply(ctx, func(ctx context.Context) error { return s.Stream.Purge(ctx, opts...) })
}

// ErrSubjectChanged is the error of StoreAfter for a subject whose last sequence is not the expected one.
var ErrSubjectChanged = errors.New("the subject's last sequence has changed")

// StoreAfter stores msg if the last sequence on its subject is lastSequence, which is 0 for none, and returns the
// sequence of msg. After a retry, ErrSubjectChanged may be due to msg itself.
func (c *Client) StoreAfter(ctx context.Context, msg *nats.Msg, lastSequence uint64) (uint64, error) {
	ack, err := c.RetryTransient(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		return c.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(lastSequence))
	})
	if hasErrorCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
		return 0, ErrSubjectChanged
	} else if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// StoreOnce stores msg unless its subject already has a message, which is not an error.
func (c *Client) StoreOnce(ctx context.Context, msg *nats.Msg) error {
	if _, err := c.StoreAfter(ctx, msg, 0); !errors.Is(err, ErrSubjectChanged) {
		return err
	}
	return nil
}

// CountBySubject returns how many messages stream holds on each subject that filter matches.
func (c *Client) CountBySubject(
	ctx context.Context,
	stream jetstream.Stream,
	filter string,
) (map[string]uint64, error) {
	info, err := c.StreamInfo(ctx, stream, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// StreamInfo requests the state of stream from its leader. Unlike Stream.Info, which writes to
// the handle, it is safe for concurrent use.
func (c *Client) StreamInfo(
	ctx context.Context,
	stream jetstream.Stream,
	opts ...jetstream.StreamInfoOpt,
) (*jetstream.StreamInfo, error) {
	return c.RetryTransient(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		handle, err := c.JS.Stream(ctx, stream.CachedInfo().Config.Name)
		if err != nil {
			return nil, err
		}
		info := handle.CachedInfo()
		if len(opts) > 0 {
			if info, err = handle.Info(ctx, opts...); err != nil {
				return nil, err
			}
		}
		if IsLeaderless(info) {
			return nil, errNoLeader
		}
		return info, nil
	})
}
