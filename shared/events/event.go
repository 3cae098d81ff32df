// Package events defines the events of a batch, the stream that stores them, and the addresses
// to which they may be delivered.
package events

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

// Type is the type of an event.
type Type string

// The types of event. A batch has Queued and then one of the others.
const (
	Queued    Type = "batch.queued"
	Completed Type = "batch.completed"
	Failed    Type = "batch.failed"
	Cancelled Type = "batch.cancelled"
	Expired   Type = "batch.expired"
)

// Event is OpenAI's webhook envelope.
type Event struct {
	ID        string `json:"id"` // derived from the batch id and Type
	Object    string `json:"object"`
	Type      Type   `json:"type"`
	CreatedAt int64  `json:"created_at"`
	Data      Data   `json:"data"`

	// WebhookURL and Trace are stored in the message's headers, not in its body.
	WebhookURL string `json:"-"`
	Trace      string `json:"-"` // the batch's span, from telemetry.EncodeContext
}

// Data summarizes the batch at the time of the event.
type Data struct {
	ID            string             `json:"id"`
	Status        batch.Status       `json:"status"`
	RequestCounts api.RequestCounts  `json:"request_counts"`
	Usage         api.Usage          `json:"usage"`
	OutputFileID  *string            `json:"output_file_id"`
	ErrorFileID   *string            `json:"error_file_id"`
	ErrorSummary  []batch.ErrorCount `json:"error_summary"`
	Metadata      *map[string]string `json:"metadata"`
	Workspace     string             `json:"workspace"`
	CostUSD       float64            `json:"cost_usd"`
	TemplateID    *string            `json:"template_id"`
	Errors        *api.BatchErrors   `json:"errors"` // batch-level errors

	SkippedCount     int                    `json:"skipped_count"`
	ReusedCount      int                    `json:"reused_count"`
	IncompleteCounts batch.IncompleteCounts `json:"incomplete_counts"`

	// IdempotencyKey is set for a rejected submit, whose ID identifies no stored batch.
	IdempotencyKey string `json:"idempotency_key,omitzero"`
	// Deleted is true if the batch and its files were deleted before the event was published.
	Deleted bool `json:"deleted,omitzero"`
}

// NewQueued returns the first event of the batch r. It does not depend on the progress of r.
func NewQueued(r *batch.Record) *Event {
	initial := *r
	initial.Status = batch.InProgress
	initial.Totals = batch.Totals{}
	initial.OutputFileID = ""
	initial.ErrorFileID = ""
	return newEvent(Queued, &initial, r.CreatedAt)
}

// NewEnded returns the last event of the batch r, which must have ended.
func NewEnded(r *batch.Record) *Event { return newEvent(GetEndedType(r), r, r.EndedAt) }

// GetEndedType returns the type of the last event of a batch, which must have ended.
func GetEndedType(r *batch.Record) Type { return Type("batch." + r.Status) }

// NewRejected returns the only event of a durable submit that created no batch. Each
// redelivery of the submit must pass the same batchID, so that the event is deduplicated.
func NewRejected(workspace, batchID, idempotencyKey string, reason *api.Error, now time.Time) *Event {
	event := NewEnded(&batch.Record{ID: batchID, Workspace: workspace, Status: batch.Failed, EndedAt: now})
	event.Data.IdempotencyKey = idempotencyKey
	event.Data.Errors.Data[0] = api.BatchError{Code: reason.Code, Message: reason.Message, Param: api.OrNull(reason.Param)}
	if len(reason.Problems) > 0 {
		event.Data.Errors.Data[0].Line = api.OrNull(reason.Problems[0].Line)
	}
	return event
}

func formatEventID(batchID string, eventType Type) string {
	sum := sha256.Sum256([]byte(batchID + " " + string(eventType)))
	return "evt_" + hex.EncodeToString(sum[:16])
}

func newEvent(eventType Type, r *batch.Record, createdAt time.Time) *Event {
	b := api.NewBatch(r)
	return &Event{
		ID:        formatEventID(r.ID, eventType),
		Object:    "event",
		Type:      eventType,
		CreatedAt: createdAt.Unix(),
		Data: Data{
			ID:               b.ID,
			Status:           b.Status,
			RequestCounts:    b.RequestCounts,
			Usage:            b.Usage,
			OutputFileID:     b.OutputFileID,
			ErrorFileID:      b.ErrorFileID,
			ErrorSummary:     b.ErrorSummary,
			Metadata:         b.Metadata,
			Workspace:        b.Workspace,
			CostUSD:          b.CostUSD,
			TemplateID:       b.TemplateID,
			Errors:           b.Errors,
			Deleted:          r.Deleted,
			ReusedCount:      b.ReusedCount,
			SkippedCount:     b.SkippedCount,
			IncompleteCounts: b.IncompleteCounts,
		},
		WebhookURL: r.WebhookURL,
		Trace:      r.Trace,
	}
}
