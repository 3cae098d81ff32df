package webhook

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/store"
)

// RedactDeliveries removes the messages of the error summary from the bodies of
// a batch's deliveries. Those that are pending stay so. It is idempotent.
func RedactDeliveries(ctx context.Context, b *bus.Bus, batchID string) error {
	table := newDeliveryTable(b)
	deliveries, err := table.List(ctx, batchID+".>")
	if err != nil {
		return err
	}
	defer b.RequestErasure()
	for _, d := range deliveries {
		_, err := table.Update(ctx, d.key(), (*delivery).redactBody)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("redact delivery %s: %w", d.ID, err)
		}
	}
	return nil
}

func (d *delivery) redactBody() error {
	var event events.Event
	if err := json.Unmarshal([]byte(d.Body), &event); err != nil {
		return err
	}
	if !batch.RedactMessages(event.Data.ErrorSummary) {
		return nil
	}
	body, err := natsutil.Encode(&event)
	d.Body = string(body)
	return err
}
