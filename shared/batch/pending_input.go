package batch

import (
	"cmp"
	"encoding/json/jsontext"
	"time"
)

// PendingInput is what a batch needs to make its rows from the results of its input batch, once that has ended.
type PendingInput struct {
	Options jsontext.Value `json:"options"` // a rows.Options
	Pilot   int            `json:"pilot,omitzero"`
	// SchemaFields are the fields of the options' schema, which are among the batch's own result columns.
	SchemaFields []string `json:"schema_fields,omitzero"`
}

// IsWaitingForInput reports whether the batch has no rows yet, and will get them from its input batch.
func (r *Record) IsWaitingForInput() bool { return r.Status == Validating }

// StartWithInput ends the wait for input. prepared is a copy of r that has rows and was admitted.
func (r *Record) StartWithInput(prepared *Record, now time.Time) error {
	if !r.IsWaitingForInput() {
		return &StateError{Action: "start", Status: r.Status}
	}
	r.Status = InProgress
	r.PendingInput = nil
	r.Input = prepared.Input
	r.InputReadAt = now
	r.Preparation = prepared.Preparation
	r.Pilot = prepared.Pilot
	r.Native = prepared.Native
	r.AllowedModels = prepared.AllowedModels
	return nil
}

// GetStartTime returns when the batch got its rows, or zero if it has none.
func (r *Record) GetStartTime() time.Time {
	if r.Total == 0 {
		return time.Time{}
	}
	return cmp.Or(r.InputReadAt, r.CreatedAt)
}
