// Package batch defines the stored records of batches and files, and the one
// state machine through which a batch changes.
package batch

import (
	"time"
)

// Record is a batch as it is stored. A Record that came from the catalog is
// shared, and must not be changed.
type Record struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Key       string `json:"key,omitzero"` // the name of the key that created it
	Status    Status `json:"status"`
	// FinalStatus is the final status of a batch that stopped early, from the
	// moment that it stopped.
	FinalStatus Status `json:"ending,omitzero"`
	// Forced means that calls in flight are aborted, not awaited.
	Forced bool `json:"forced,omitzero"`
	// PauseReason is set when Barge, not a caller, paused the record.
	PauseReason string `json:"pause_reason,omitzero"`
	// Deleted marks the tombstone of a deleted batch, which retains its spend until that is archived.
	Deleted bool `json:"deleted,omitzero"`
	// HasNoIdempotencyKey means that no request can repeat the create, so that the tombstone need not outlive a key.
	HasNoIdempotencyKey bool `json:"no_idempotency_key,omitzero"`
	// Revision is set on records from the catalog.
	Revision uint64 `json:"-"`

	Input
	Settings
	Totals
	// Native is nil unless rows go through a provider's batch API.
	Native *Native `json:"native,omitzero"`

	Reuse       Reuse       `json:"reuse,omitzero"`
	Preparation Preparation `json:"preparation,omitzero"`

	Schedule    *Schedule `json:"schedule,omitzero"` // of a template
	TemplateID  string    `json:"template_id,omitzero"`
	RetryOf     string    `json:"retry_of,omitzero"`
	Fingerprint string    `json:"fingerprint,omitzero"` // of the create request, to detect a replay
	Trace       string    `json:"trace,omitzero"`       // its span, from telemetry.EncodeContext
	Failure     string    `json:"failure,omitzero"`     // why it failed as a whole

	// InputBatchID is the batch whose results are this one's input. PendingInput is set until that has ended.
	InputBatchID string        `json:"input_batch_id,omitzero"`
	PendingInput *PendingInput `json:"pending_input,omitzero"`
	// Pilot is set if the rows are a sample of the input.
	Pilot *Pilot `json:"pilot,omitzero"`
	RetrySelection

	OutputFileID string `json:"output_file_id,omitzero"`
	ErrorFileID  string `json:"error_file_id,omitzero"`

	CreatedAt    time.Time `json:"created_at"`
	InputReadAt  time.Time `json:"input_read_at,omitzero"` // of a batch that waited for its input
	ExpiresAt    time.Time `json:"expires_at,omitzero"`
	PausedAt     time.Time `json:"paused_at,omitzero"` // zero unless it is paused now
	StoppedAt    time.Time `json:"stopped_at,omitzero"`
	FinalizingAt time.Time `json:"finalizing_at,omitzero"`
	EndedAt      time.Time `json:"ended_at,omitzero"`
	// PausedSeconds is the sum of the finished pauses of a batch that had rows.
	PausedSeconds float64 `json:"paused_seconds,omitzero"`
}

// RetrySelection selects the rows of its parent that a retry consists of.
type RetrySelection struct {
	// RetryInclude adds these kinds of incomplete rows to the failed ones.
	RetryInclude        []IncompleteKind `json:"retry_include,omitzero"`
	RetryExcludesFailed bool             `json:"retry_excludes_failed,omitzero"`
}

// GetIdleSince returns the time of the batch's last progress, or else of its creation.
func (r *Record) GetIdleSince() time.Time {
	if r.LastProgressAt.After(r.CreatedAt) {
		return r.LastProgressAt
	}
	return r.CreatedAt
}

// CountPendingRows returns how many of the rows that request Models[modelIndex] have no result.
func (r *Record) CountPendingRows(modelIndex int) int {
	rowCount := r.Models[modelIndex].Rows
	if modelIndex < len(r.ByModel) {
		rowCount -= r.ByModel[modelIndex].DoneCount
	}
	return min(rowCount, r.Total-r.DoneCount())
}

// Input is a batch's rows.
type Input struct {
	InputFileID   string `json:"input_file_id,omitzero"`
	InputFilename string `json:"input_filename,omitzero"` // empty unless the caller uploaded the file
	// OwnsInputFile means that Barge created the file, and deletes it with the batch.
	OwnsInputFile bool       `json:"owns_input_file,omitzero"`
	Lines         BlobRef    `json:"lines,omitzero"` // one OpenAI batch line for each row
	Total         int        `json:"total,omitzero"`
	Endpoint      string     `json:"endpoint,omitzero"`
	Models        []ModelUse `json:"models,omitzero"`
	Columns       []string   `json:"columns,omitzero"`
	// Options is the JSON of the rows.Options that made Lines. It is empty for a retry, and if it would be large.
	Options string `json:"options,omitzero"`
	// ColumnPrefix replaces "barge_" in the names of the result columns.
	ColumnPrefix string `json:"column_prefix,omitzero"`
	// ColumnTypes and Delimited are those of the InputSummary.
	ColumnTypes ColumnTypes `json:"column_types,omitzero"`
	Delimited   bool        `json:"delimited,omitzero"`
}

// Settings holds the caller's options. A retry and a template's run inherit them.
type Settings struct {
	Priority         int               `json:"priority,omitzero"`
	CompletionWindow string            `json:"completion_window,omitzero"`
	NoFallback       bool              `json:"no_fallback,omitzero"`
	Proxy            bool              `json:"proxy,omitzero"`          // proxy mode, even on a native upstream
	AllowedModels    []string          `json:"allowed_models,omitzero"` // the key's list, which also limits fallbacks
	Dedupe           Dedupe            `json:"dedupe,omitzero"`
	Metadata         map[string]string `json:"metadata,omitzero"`
	WebhookURL       string            `json:"webhook_url,omitzero"`
	OutputTTLSeconds int64             `json:"output_life_secs,omitzero"`
	AnthropicVersion string            `json:"anthropic_version,omitzero"`
	AnthropicBeta    string            `json:"anthropic_beta,omitzero"`
}
