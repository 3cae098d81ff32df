package client

import "encoding/json/jsontext"

// JSON is a value that is passed on unmodified.
type JSON = jsontext.Value

// NewBatch describes a batch to create. Give one of Requests, InputFileID and InputBatchID.
type NewBatch struct {
	// IdempotencyKey makes a repeat of the same NewBatch find the first one's
	// batch, and lets Find look it up.
	IdempotencyKey string `json:"-"`

	Requests    []Request `json:"requests,omitzero"`
	InputFileID string    `json:"input_file_id,omitzero"`
	// InputBatchID makes the rows from that batch's results, once it has ended. It needs Template or PromptColumn.
	InputBatchID string `json:"input_batch_id,omitzero"`
	// Pilot runs only a sample of this many rows, and projects the whole in Batch.Pilot.
	Pilot int `json:"pilot,omitzero"`

	// These are defaults for the rows that lack their own.
	Model    string `json:"model,omitzero"`
	Endpoint string `json:"endpoint,omitzero"`
	System   string `json:"system,omitzero"`
	Params   JSON   `json:"params,omitzero"` // fields of the body, such as {"max_tokens":100}
	Schema   JSON   `json:"schema,omitzero"` // a JSON Schema that responses must match

	// Each row runs Samples times on each of Models, which excludes Model.
	Models  []string `json:"models,omitzero"`
	Samples int      `json:"samples,omitzero"`
	// ColumnPrefix replaces "barge_" in the names of the result columns.
	ColumnPrefix string `json:"column_prefix,omitzero"`

	// These convert an uploaded table to rows.
	PromptColumn string `json:"prompt_column,omitzero"`
	IDColumn     string `json:"id_column,omitzero"`
	Template     string `json:"template,omitzero"`
	NoHeader     bool   `json:"no_header,omitzero"` // the columns are column_1, column_2 and so on
	Sheet        string `json:"sheet,omitzero"`     // of a workbook
	// SendExtraFields sends the fields of a file's rows that are not known request parameters.
	SendExtraFields bool `json:"send_extra_fields,omitzero"`

	Priority         int               `json:"priority,omitzero"`
	CompletionWindow string            `json:"completion_window,omitzero"`
	Fallback         *bool             `json:"fallback,omitzero"`
	Metadata         map[string]string `json:"metadata,omitzero"`
	WebhookURL       string            `json:"webhook_url,omitzero"`
	ExecutionMode    string            `json:"execution_mode,omitzero"` // "proxy" disables providers' batch APIs

	// Dedupe selects the identical requests that share one call: "auto" (deterministic ones; the default), "all" or "off".
	Dedupe string `json:"dedupe,omitzero"`
	// ReuseBatchIDs names earlier batches. A row makes no call if one of them has a result for its request.
	ReuseBatchIDs []string `json:"reuse_batch_ids,omitzero"`

	// These make it a template.
	Cron          string `json:"cron,omitzero"`
	Timezone      string `json:"timezone,omitzero"`
	SkipIfRunning bool   `json:"skip_if_running,omitzero"`
	// ReusePreviousRun makes each run reuse the results of the one before it.
	ReusePreviousRun bool `json:"reuse_previous_run,omitzero"`
}

// Request is one row. Give one of Prompt, Messages and Body.
type Request struct {
	CustomID string    `json:"custom_id,omitzero"` // default: row-N
	Prompt   string    `json:"prompt,omitzero"`
	Messages []Message `json:"messages,omitzero"`
	Body     JSON      `json:"body,omitzero"` // the whole request, as the endpoint takes it
}

// Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Status is a batch's state. Besides these there are OpenAI's transient ones,
// such as "in_progress", and "scheduled" for a template.
type Status string

// The states in which a batch has ended.
const (
	Completed Status = "completed" // every row has a result, though some may have failed
	Failed    Status = "failed"    // also a durable submit that was rejected
	Cancelled Status = "cancelled"
	Expired   Status = "expired"
)

// Ended reports whether the batch will never change again.
func (s Status) Ended() bool { return s == Completed || s == Failed || s == Cancelled || s == Expired }

// Summary holds the fields that a batch and its events share.
type Summary struct {
	ID            string            `json:"id"`
	Status        Status            `json:"status"`
	Workspace     string            `json:"workspace"`
	RequestCounts RequestCounts     `json:"request_counts"`
	Usage         Usage             `json:"usage"`
	CostUSD       float64           `json:"cost_usd"`
	ErrorSummary  []ErrorCount      `json:"error_summary"`
	Errors        *Errors           `json:"errors"` // why it failed as a whole
	Metadata      map[string]string `json:"metadata"`
	OutputFileID  string            `json:"output_file_id"`
	ErrorFileID   string            `json:"error_file_id"`
	TemplateID    string            `json:"template_id"`

	SkippedCount     int              `json:"skipped_count"`     // the failed rows whose prompt values were empty
	ReusedCount      int              `json:"reused_count"`      // the completed rows that made no call
	IncompleteCounts IncompleteCounts `json:"incomplete_counts"` // among the completed rows
}

// Batch is a batch at the time of the request. Times are Unix seconds, or 0.
type Batch struct {
	Summary
	Endpoint    string `json:"endpoint"`
	Model       string `json:"model"` // empty when rows name several
	InputFileID string `json:"input_file_id"`
	KeyName     string `json:"key_name"`
	Priority    int    `json:"priority"`
	Paused      bool   `json:"paused"`
	PauseReason string `json:"pause_reason"` // set when Barge paused it
	// PausedSeconds is the time for which the batch was paused, without the current pause.
	PausedSeconds float64  `json:"paused_seconds"`
	InFlight      int      `json:"in_flight"`
	Waiting       *Waiting `json:"waiting"` // nil while rows are progressing
	RetryOf       string   `json:"retry_of"`

	ExecutionMode   string          `json:"execution_mode"` // "proxy", "native" or "mixed"
	ProviderBatches []ProviderBatch `json:"provider_batches"`
	Savings         Savings         `json:"savings"`
	FallbackCount   int             `json:"fallback_count"`
	NotRunCount     int             `json:"not_run_count"` // failed rows that a cancel or the deadline left unrun
	// TruncatedPromptCount counts the completed rows whose Generation has PromptTruncated.
	TruncatedPromptCount int `json:"truncated_prompt_count"`

	CreatedAt      int64 `json:"created_at"`
	LastProgressAt int64 `json:"last_progress_at"`
	ExpiresAt      int64 `json:"expires_at"`
	CompletedAt    int64 `json:"completed_at"`
	NextRunAt      int64 `json:"next_run_at"`

	ByModel      []ModelCounts `json:"by_model"`
	InputBatchID string        `json:"input_batch_id"`
	Pilot        *Pilot        `json:"pilot"` // nil unless the batch runs a sample
}

// Pilot describes the whole input of a batch that runs only a sample of it.
type Pilot struct {
	TotalRows  int         `json:"total_rows"`
	Projection *Projection `json:"projection"` // nil until the batch is completed
}

// Projection estimates a run of a pilot's whole input.
type Projection struct {
	Usage
	CostUSD         *float64 `json:"cost_usd"` // nil if a model has no price
	DurationSeconds float64  `json:"duration_seconds"`
	FailedShare     float64  `json:"failed_share"`
	TruncatedShare  float64  `json:"truncated_share"`
}

// ModelCounts summarizes the rows that request one model, even if a fallback served them.
type ModelCounts struct {
	Model            string           `json:"model"`
	RequestCounts    RequestCounts    `json:"request_counts"`
	IncompleteCounts IncompleteCounts `json:"incomplete_counts"`
	Usage            Usage            `json:"usage"`
	CostUSD          float64          `json:"cost_usd"`
}

// ProviderBatch is some of a batch's rows, as one batch of a provider's own.
type ProviderBatch struct {
	ID        string `json:"id"` // the provider's; empty until it is known
	Upstream  string `json:"upstream"`
	Model     string `json:"model"`
	Status    string `json:"status"` // the provider's
	Rows      int    `json:"rows"`
	CreatedAt int64  `json:"created_at"`
}

// RequestCounts counts rows.
type RequestCounts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
}

// IncompleteCounts counts the successful rows of each IncompleteKind.
type IncompleteCounts struct {
	Truncated int `json:"truncated"`
	Empty     int `json:"empty"`
	Refused   int `json:"refused"`
	Filtered  int `json:"filtered"`
}

// Usage counts tokens.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

// ErrorCount says how many rows failed in one way.
type ErrorCount struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Count   int    `json:"count"`
}

// Errors lists why a batch failed as a whole.
type Errors struct {
	Data []Problem `json:"data"`
}

// Waiting says why rows are not progressing.
type Waiting struct {
	Reason        string `json:"reason"`
	Scope         string `json:"scope"` // batch, workspace, replica, model, upstream or server
	Message       string `json:"message"`
	Upstream      string `json:"upstream"`
	Model         string `json:"model"`
	Since         int64  `json:"since"`
	NextAttemptAt int64  `json:"next_attempt_at"` // 0 if it is not known
}
