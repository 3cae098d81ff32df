package events

import (
	"context"
	"fmt"

	"github.com/barge/barge/shared/batch"
)

// redactedHeader marks an event that replaces an earlier one with the same id.
const redactedHeader = "Barge-Redacted"

// IsRedacted reports whether Redact stored the event.
func (s Stored) IsRedacted() bool { return s.header.Get(redactedHeader) != "" }

// Redact replaces the last event of an ended batch with a copy whose error
// summary has no messages. A stream cannot change a message, so readers get the
// copy as a repeat with the same id. It is idempotent.
func (s *Stream) Redact(ctx context.Context, r *batch.Record) error {
	eventID := formatEventID(r.ID, GetEndedType(r))
	g := s.lockGroup(r.Workspace, r.ID, GetEndedType(r))
	defer g.mu.Unlock()
	event, err := g.findEvent(ctx, eventID)
	if event == nil || err != nil {
		return err
	}
	if batch.RedactMessages(event.Data.ErrorSummary) {
		msg, err := s.prepareMessage(event)
		if err != nil {
			return err
		}
		msg.Header.Set(redactedHeader, "true")
		if err := g.store(ctx, eventID, g.getSequences(eventID).latest, msg); err != nil {
			return fmt.Errorf("store the redacted copy of %s: %w", eventID, err)
		}
	}
	// The original is deleted last, so that a crash loses no event.
	stored := g.getSequences(eventID)
	if stored.original == stored.latest {
		return nil
	}
	if original, err := g.readMessage(ctx, stored.original); original == nil {
		return err
	}
	defer s.bus.RequestErasure()
	return s.stream.DeleteMsg(ctx, stored.original)
}
