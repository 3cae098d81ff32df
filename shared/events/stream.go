package events

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/telemetry"
)

// TTL is the retention time of an event.
const TTL = bus.RecentTTL

// StreamName names the stream of events.
const StreamName = "BARGE_EVENTS"

const (
	storedPrefix  = "events."
	livePrefix    = bus.SubjectPrefix + "announced."
	webhookHeader = "Barge-Webhook"
)

// LiveSubject returns the subject filter on which PublishLive sends the events of workspace.
// BATCH.TYPE follows the workspace.
func LiveSubject(workspace string) string { return livePrefix + workspace + ".>" }

func formatEventPath(workspace, batchID string, eventType Type) string {
	return workspace + "." + batchID + "." + string(eventType)
}

// Stream holds the events of every workspace.
type Stream struct {
	bus          *bus.Bus
	stream       jetstream.Stream
	groups       *lru.Cache[string, *group] // by subject
	groupedSince time.Time
}

// Open creates the stream if it is missing.
func Open(ctx context.Context, b *bus.Bus) (*Stream, error) {
	cfg := jetstream.StreamConfig{Name: StreamName, MaxAge: TTL}
	bus.SetStoredSubjects(&cfg, storedPrefix+">")
	stream, err := b.EnsureStream(ctx, cfg)
	if err != nil {
		return nil, err
	}
	groupedSince, err := parseGroupedSince(stream)
	if err != nil {
		return nil, fmt.Errorf("read %s of %s: %w", GroupedSinceKey, StreamName, err)
	}
	groups, err := lru.New[string, *group](maxCachedGroups)
	return &Stream{bus: b, stream: stream, groups: groups, groupedSince: groupedSince}, err
}

// GetSequenceAtOpen returns the stream's last sequence at the time of Open.
func (s *Stream) GetSequenceAtOpen() uint64 { return s.stream.CachedInfo().State.LastSeq }

// Publish stores event and returns once it is synced. It does nothing if the stream already
// has an event of the same batch and type.
func (s *Stream) Publish(ctx context.Context, event *Event) error {
	msg, err := s.prepareMessage(event)
	if err != nil {
		return err
	}
	g := s.lockGroup(event.Data.Workspace, event.Data.ID, event.Type)
	defer g.mu.Unlock()
	if err := g.store(ctx, event.ID, 0, msg); err != nil {
		return fmt.Errorf("publish %s of %s: %w", event.Type, event.Data.ID, err)
	}
	return nil
}

// prepareMessage encodes event, or returns an error if the disk has no space for it.
func (s *Stream) prepareMessage(event *Event) (*nats.Msg, error) {
	if err := s.bus.Disk.Check(disk.Records); err != nil {
		return nil, err
	}
	body, err := natsutil.Encode(event)
	if err != nil {
		return nil, err
	}
	msg := &nats.Msg{Header: nats.Header{}, Data: body}
	if event.WebhookURL != "" {
		msg.Header.Set(webhookHeader, url.QueryEscape(event.WebhookURL))
	}
	telemetry.Inject(event.Trace, msg.Header.Set)
	return msg, nil
}

// Find returns one event of a batch, or nil if the stream does not hold it.
func (s *Stream) Find(ctx context.Context, workspace, batchID string, eventType Type) (*Event, error) {
	g := s.lockGroup(workspace, batchID, eventType)
	defer g.mu.Unlock()
	return g.findEvent(ctx, formatEventID(batchID, eventType))
}

func decodeEvent(header nats.Header, body []byte) (event *Event, err error) {
	event = &Event{Trace: telemetry.Extract(header.Get)}
	event.WebhookURL, err = url.QueryUnescape(header.Get(webhookHeader))
	return event, errors.Join(err, json.Unmarshal(body, event))
}

// Page is a page of one workspace's events, oldest first.
type Page struct {
	Events  []jsontext.Value
	Cursor  uint64 // the cursor of the next Read
	HasMore bool
}

// Read returns the events of workspace after cursor; 0 starts at the oldest. Their bodies
// total at most maxBytes, except that the first event is always included.
func (s *Stream) Read(ctx context.Context, workspace string, cursor uint64, maxBytes int) (Page, error) {
	page := Page{Cursor: cursor}
	filter := jetstream.WithGetMsgSubject(storedPrefix + workspace + ".>")
	for {
		msg, err := s.stream.GetMsg(ctx, page.Cursor+1, filter)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return page, nil
		} else if err != nil {
			return Page{}, fmt.Errorf("read events: %w", err)
		}
		maxBytes -= len(msg.Data)
		if maxBytes < 0 && len(page.Events) > 0 {
			page.HasMore = true
			return page, nil
		}
		page.Events = append(page.Events, msg.Data)
		page.Cursor = msg.Sequence
	}
}
