package eventpublisher

import (
	"context"
	"time"

	"github.com/barge/barge/notifier/internal/webhook"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/events"
)

// redactEvent removes the error messages that r no longer holds from its last
// event and that event's deliveries. Only a dead letter's message can quote a row.
func (p *publisher) redactEvent(ctx context.Context, r *batch.Record) error {
	if r.DeadLetters == 0 || !r.HasRedactedErrors() {
		return nil
	}
	if err := p.stream.Redact(ctx, r); err != nil {
		return err
	}
	return webhook.RedactDeliveries(ctx, p.bus, r.ID) // a delivery can outlive its event
}

// isPublishedBeforeRedaction reports whether r changed only by the deletion of
// its error file. The batch's events may have expired since, and must not be
// published again.
func (p *publisher) isPublishedBeforeRedaction(ctx context.Context, r *batch.Record) (bool, error) {
	if !r.HasRedactedErrors() {
		return false, nil
	}
	if time.Since(r.EndedAt) > dedupWindow {
		return true, nil
	}
	event, err := p.stream.Find(ctx, r.Workspace, r.ID, events.GetEndedType(r))
	return event != nil, err
}
