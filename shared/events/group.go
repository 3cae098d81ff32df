package events

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/natsutil"
)

// GroupedSinceKey is the key, in the stream's metadata, of the time at which the stream was migrated from format 1.
// Each event of an older batch has a subject of its own.
const GroupedSinceKey = "barge.grouped_since"

const (
	// groupSeconds is the period of creation whose batches share a subject. NATS holds every subject in memory, and
	// reads them all after a crash. TTL then allows a workspace about 23,000, however many batches it has.
	groupSeconds    = 30
	maxCachedGroups = 32
)

// group indexes the events on one subject. A compare-and-set on the subject keeps each event unique.
type group struct {
	bus     *bus.Bus
	stream  jetstream.Stream
	subject string

	mu           sync.Mutex
	sequences    map[uint64]sequences // by the hash of the event's id
	lastSequence uint64
}

// sequences locates an event. They differ if Redact has stored a copy.
type sequences struct{ original, latest uint64 }

// lockGroup returns the group of an event, whose mutex the caller must unlock.
func (s *Stream) lockGroup(workspace, batchID string, eventType Type) *group {
	createdAt, _ := ids.Batch.Time(batchID)
	subject := storedPrefix + workspace + "." + strconv.FormatInt(createdAt.Unix()/groupSeconds, 10)
	if createdAt.Before(s.groupedSince) {
		subject = storedPrefix + formatEventPath(workspace, batchID, eventType)
	}
	g, isCached := s.groups.Get(subject)
	if !isCached {
		g = &group{bus: s.bus, stream: s.stream, subject: subject, sequences: map[uint64]sequences{}}
		if concurrent, exists, _ := s.groups.PeekOrAdd(subject, g); exists {
			g = concurrent
		}
	}
	g.mu.Lock()
	return g
}

func parseGroupedSince(stream jetstream.Stream) (time.Time, error) {
	text, isMigrated := stream.CachedInfo().Config.Metadata[GroupedSinceKey]
	if !isMigrated {
		return time.Time{}, nil
	}
	return time.Parse(time.RFC3339Nano, text)
}

func (g *group) getSequences(eventID string) sequences { return g.sequences[xxh3.HashString(eventID)] }

func (g *group) addEvent(eventID string, sequence uint64) {
	entry := g.getSequences(eventID)
	if entry.original == 0 {
		entry.original = sequence
	}
	entry.latest = sequence
	g.sequences[xxh3.HashString(eventID)] = entry
	g.lastSequence = sequence
}

// refresh adds the events that were stored after lastSequence.
func (g *group) refresh(ctx context.Context) error {
	for {
		msg, err := g.stream.GetMsg(ctx, g.lastSequence+1, jetstream.WithGetMsgSubject(g.subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read %s: %w", g.subject, err)
		}
		g.addEvent(gjson.GetBytes(msg.Data, "id").Str, msg.Sequence)
	}
}

// store appends msg, unless the latest sequence of its event is not replacedSequence, which is 0 for a new event.
func (g *group) store(ctx context.Context, eventID string, replacedSequence uint64, msg *nats.Msg) error {
	msg.Subject = bus.SubjectPrefix + g.subject
	for g.getSequences(eventID).latest == replacedSequence {
		expectedSequence := g.lastSequence
		sequence, err := g.bus.StoreAfter(ctx, msg, expectedSequence)
		if err == nil {
			g.addEvent(eventID, sequence)
			return nil
		} else if !errors.Is(err, natsutil.ErrSubjectChanged) {
			return err
		}
		if err := g.resolveConflict(ctx, expectedSequence); err != nil {
			return err
		}
	}
	return nil
}

// resolveConflict updates g once expectedSequence has turned out not to be the subject's last.
func (g *group) resolveConflict(ctx context.Context, expectedSequence uint64) error {
	if err := g.refresh(ctx); err != nil || g.lastSequence != expectedSequence {
		return err
	}
	// The subject's events have expired.
	clear(g.sequences)
	g.lastSequence = 0
	if err := g.refresh(ctx); err != nil || g.lastSequence != expectedSequence {
		return err
	}
	return fmt.Errorf("NATS has a message on %s after sequence %d, but cannot read it", g.subject, expectedSequence)
}

// readMessage returns nil if the event at sequence has expired, or if sequence is 0.
func (g *group) readMessage(ctx context.Context, sequence uint64) (*jetstream.RawStreamMsg, error) {
	if sequence == 0 {
		return nil, nil //nolint:nilnil // absence is no failure
	}
	msg, err := g.stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil //nolint:nilnil // absence is no failure
	} else if err != nil {
		return nil, fmt.Errorf("read sequence %d of %s: %w", sequence, g.subject, err)
	}
	return msg, nil
}

// findEvent returns the latest copy of an event, or nil.
func (g *group) findEvent(ctx context.Context, eventID string) (*Event, error) {
	if err := g.refresh(ctx); err != nil {
		return nil, err
	}
	msg, err := g.readMessage(ctx, g.getSequences(eventID).latest)
	if msg == nil {
		return nil, err
	}
	return decodeEvent(msg.Header, msg.Data)
}
