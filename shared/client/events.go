package client

import "context"

// Event says that a batch was queued or has ended. It is also the body of a
// message on barge.v1.events.BATCH.TYPE.
type Event struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"` // such as "batch.completed"
	CreatedAt int64     `json:"created_at"`
	Data      EventData `json:"data"`
}

// EventData summarizes the batch at the time of the event.
type EventData struct {
	Summary
	IdempotencyKey string `json:"idempotency_key"` // of a rejected submit
}

// EventPage is a page of the workspace's events, oldest first.
type EventPage struct {
	Data       []Event `json:"data"`
	NextCursor string  `json:"next_cursor"` // the cursor of the next page, also if HasMore is false
	HasMore    bool    `json:"has_more"`
}

type eventsRequest struct {
	Cursor string `json:"cursor"`
}

// Events returns the stored events after cursor. An empty one starts at the oldest.
func (c *Client) Events(ctx context.Context, cursor string) (*EventPage, error) {
	return c.requestJSON[EventPage](ctx, "batches.events", nil, eventsRequest{Cursor: cursor})
}
