package events

import (
	"context"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/natsutil"
)

// Stored is an encoded event in the stream.
type Stored struct {
	Sequence uint64
	Body     []byte
	header   nats.Header
}

// HasWebhook reports whether the batch has a webhook_url.
func (s Stored) HasWebhook() bool { return s.header.Get(webhookHeader) != "" }

// Decode parses the event.
func (s Stored) Decode() (*Event, error) { return decodeEvent(s.header, s.Body) }

// Follow calls handle with the events of all workspaces that have a sequence above after, in
// order, until ctx is done or handle returns an error.
func (s *Stream) Follow(ctx context.Context, after uint64, handle func(Stored) error) error {
	streamRange := natsutil.StreamRange{Filter: storedPrefix + ">", After: after}
	return s.bus.Follow(ctx, s.stream, streamRange, func(seq uint64, msg *nats.Msg) (bool, error) {
		return true, handle(Stored{Sequence: seq, Body: msg.Data, header: msg.Header})
	})
}

// PublishLive sends an event to the current subscribers of its workspace, with its sequence as their cursor.
func (s *Stream) PublishLive(stored Stored) error {
	fields := gjson.GetManyBytes(stored.Body, "data.workspace", "data.id", "type")
	header := nats.Header{nats.JSSequence: {strconv.FormatUint(stored.Sequence, 10)}}
	maps.Copy(header, stored.header)
	header.Del(nats.ExpectedLastSubjSeqHdr) // a subscriber's own stream would reject the event
	subject := livePrefix + formatEventPath(fields[0].Str, fields[1].Str, Type(fields[2].Str))
	return s.bus.Conn.PublishMsg(&nats.Msg{Subject: subject, Header: header, Data: stored.Body})
}
