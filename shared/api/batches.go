package api

import (
	"encoding/json/jsontext"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/rows"
)

// The operations on batches, served by ingest. Package export reads their results.
var (
	// CreateBatch's body is the caller's unmodified JSON: BatchFields, and
	// optionally `requests`.
	CreateBatch = Op[CreateBatchRequest, Batch]{Name: "batches.create"}
	GetBatch    = Op[ByID, Batch]{Name: "batches.get"}
	ListBatches = Op[ListBatchesRequest, List[Batch]]{Name: "batches.list"}
	CancelBatch = Op[CancelBatchRequest, Batch]{Name: "batches.cancel"}
	PauseBatch  = Op[ByID, Batch]{Name: "batches.pause"}
	ResumeBatch = Op[ByID, Batch]{Name: "batches.resume"}
	RetryBatch  = Op[RetryBatchRequest, Batch]{Name: "batches.retry"}
	RunTemplate = Op[RunTemplateRequest, Batch]{Name: "batches.run"}
	FindBatch   = Op[FindBatchRequest, Batch]{Name: "batches.find"}
	ChangeBatch = Op[ChangeBatchRequest, Batch]{Name: "batches.change"}
	DeleteBatch = Op[ByID, Deleted]{Name: "batches.delete"}

	ListUpstreams = Op[struct{}, List[Upstream]]{Name: "upstreams.list"} // for an admin
)

// ReadResults returns the stored results of an unended batch. The notifier serves
// it, to package export alone.
var ReadResults = Op[ReadResultsRequest, ResultPage]{Name: "results.read"}

// CreateBatchRequest holds the parameters of a create that are not in its body.
type CreateBatchRequest struct {
	Idempotency
	// Anthropic is set when the body is that of Anthropic's Message Batches API.
	Anthropic *AnthropicHeaders `json:"anthropic,omitzero"`
}

// AnthropicHeaders are stored with a batch and sent with its calls.
type AnthropicHeaders struct {
	Version string `json:"version"`
	Beta    string `json:"beta,omitzero"`
}

// BatchFields is a create's body without `requests`.
type BatchFields struct {
	rows.Options
	InputFileID        string            `json:"input_file_id,omitzero"`
	InputBatchID       string            `json:"input_batch_id,omitzero"`  // its results, as a table
	Pilot              int               `json:"pilot,omitzero"`           // runs a sample of this many rows
	CopyInputFile      bool              `json:"copy_input_file,omitzero"` // the copy is deleted with the batch
	CompletionWindow   string            `json:"completion_window,omitzero"`
	Metadata           map[string]string `json:"metadata,omitzero"`
	OutputExpiresAfter *ExpiresAfter     `json:"output_expires_after,omitzero"`
	Priority           int               `json:"priority,omitzero"`
	Fallback           *bool             `json:"fallback,omitzero"`
	WebhookURL         string            `json:"webhook_url,omitzero"`
	WebhookURLCamel    string            `json:"webhookUrl,omitzero"`
	Cron               string            `json:"cron,omitzero"`
	Timezone           string            `json:"timezone,omitzero"`
	SkipIfRunning      bool              `json:"skip_if_running,omitzero"`
	ExecutionMode      string            `json:"execution_mode,omitzero"` // "proxy" disables native mode
	Dedupe             batch.Dedupe      `json:"dedupe,omitzero"`
	ReuseBatchIDs      []string          `json:"reuse_batch_ids,omitzero"`
	ReusePreviousRun   bool              `json:"reuse_previous_run,omitzero"` // of a template
}

// ListBatchesRequest holds the query. Pages run from newest to oldest: After
// asks for older batches, Before for the newer ones next to it.
type ListBatchesRequest struct {
	After      string       `json:"after,omitzero"`
	Before     string       `json:"before,omitzero"`
	Limit      *int         `json:"limit,omitzero"` // default 20, at most 1,000
	Status     batch.Status `json:"status,omitzero"`
	Endpoint   string       `json:"endpoint,omitzero"`
	TemplateID string       `json:"template_id,omitzero"`
	RetryOf    string       `json:"retry_of,omitzero"`
	Workspace  string       `json:"workspace,omitzero"` // narrows an admin's list
	KeyName    string       `json:"key_name,omitzero"`
	// TemplatesOnly selects templates, including cancelled ones.
	TemplatesOnly bool `json:"templates_only,omitzero"`
	// Search selects the batches whose id, input file name or metadata contains each of its words, in any letter case.
	Search string `json:"search,omitzero"`
	// Metadata selects the batches that have every one of these pairs.
	Metadata map[string]string `json:"metadata,omitzero"`
}

// CancelBatchRequest names the batch to cancel.
type CancelBatchRequest struct {
	ID string `json:"id"`
	// Force aborts the calls in flight, which otherwise finish and are stored.
	Force bool `json:"force,omitzero"`
}

// FindBatchRequest names a batch by the key under which its workspace created it.
type FindBatchRequest struct {
	IdempotencyKey string `json:"idempotency_key"`
}

// RetryBatchRequest names the ended batch whose rows are to run again.
type RetryBatchRequest struct {
	Idempotency
	RetryOptions
	ID string `json:"id"`
}

// RetryOptions is the optional JSON of POST /v1/batches/{id}/retry.
type RetryOptions struct {
	// Include adds the rows whose response is incomplete in one of these ways to those that did not succeed.
	Include []batch.IncompleteKind `json:"include,omitzero"`
	// ExcludeFailed leaves out the rows that did not succeed, as when an earlier retry has them.
	ExcludeFailed bool `json:"exclude_failed,omitzero"`
	// Params replaces fields of each request body. null removes a field.
	Params jsontext.Value `json:"params,omitzero"`
}

// RunTemplateRequest names the template that is to run now.
type RunTemplateRequest struct {
	Idempotency
	ID string `json:"id"`
}

// ChangeBatchRequest names the batch to change.
type ChangeBatchRequest struct {
	BatchChange
	ID string `json:"id"`
}

// BatchChange is the JSON of PATCH /v1/batches/{id}.
type BatchChange struct {
	Priority         *int    `json:"priority,omitzero"`
	CompletionWindow *string `json:"completion_window,omitzero"`
}

// ReadResultsRequest asks for the results of the rows from From on.
type ReadResultsRequest struct {
	ID         string `json:"id"`
	From       int    `json:"from"`
	FailedOnly bool   `json:"failed_only,omitzero"`
}

// ResultPage holds the next results, in input order, with gaps for unfinished rows.
type ResultPage struct {
	Group []byte `json:"group,omitzero"` // an encoded result.Group
	More  bool   `json:"more,omitzero"`
	Ended bool   `json:"ended,omitzero"` // read the batch's files instead
}

// Waiting says why rows are not progressing.
type Waiting struct {
	Reason        batch.WaitReason `json:"reason"`
	Scope         batch.WaitScope  `json:"scope"`
	Message       string           `json:"message"`
	Upstream      *string          `json:"upstream"`
	Model         *string          `json:"model"`
	Since         int64            `json:"since"`
	NextAttemptAt *int64           `json:"next_attempt_at"`
}
