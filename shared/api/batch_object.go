package api

import (
	"cmp"
	"time"

	"github.com/barge/barge/shared/batch"
)

// Batch is OpenAI's batch object, with Barge's fields after it.
type Batch struct {
	ID               string             `json:"id"`
	Object           string             `json:"object"`
	Endpoint         string             `json:"endpoint"`
	Model            *string            `json:"model"` // null when rows name several
	InputFileID      string             `json:"input_file_id"`
	CompletionWindow string             `json:"completion_window"` // empty when it does not expire
	Status           batch.Status       `json:"status"`
	OutputFileID     *string            `json:"output_file_id"`
	ErrorFileID      *string            `json:"error_file_id"`
	Errors           *BatchErrors       `json:"errors"`
	Metadata         *map[string]string `json:"metadata"`
	RequestCounts    RequestCounts      `json:"request_counts"`
	Usage            Usage              `json:"usage"`
	CreatedAt        int64              `json:"created_at"`
	InProgressAt     *int64             `json:"in_progress_at"`
	ExpiresAt        *int64             `json:"expires_at"`
	FinalizingAt     *int64             `json:"finalizing_at"`
	CompletedAt      *int64             `json:"completed_at"`
	FailedAt         *int64             `json:"failed_at"`
	ExpiredAt        *int64             `json:"expired_at"`
	CancellingAt     *int64             `json:"cancelling_at"`
	CancelledAt      *int64             `json:"cancelled_at"`

	Workspace       string                `json:"workspace"`
	KeyName         string                `json:"key_name"`
	Priority        int                   `json:"priority"`
	Paused          bool                  `json:"paused"`
	PauseReason     *string               `json:"pause_reason"` // set when Barge paused it
	Fallback        bool                  `json:"fallback"`
	ExecutionMode   string                `json:"execution_mode"`
	ProviderBatches []batch.ProviderBatch `json:"provider_batches"`
	CostUSD         float64               `json:"cost_usd"`
	Savings         Savings               `json:"savings"`
	ErrorSummary    []batch.ErrorCount    `json:"error_summary"`
	FallbackCount   int                   `json:"fallback_count"`
	// TruncatedPromptCount counts the completed rows whose prompt the upstream has probably truncated.
	TruncatedPromptCount int `json:"truncated_prompt_count"`
	// NotRunCount counts the failed rows that a cancel or the deadline prevented from running.
	NotRunCount      int                    `json:"not_run_count"`
	SkippedCount     int                    `json:"skipped_count"`     // the failed rows whose prompt values were empty
	IncompleteCounts batch.IncompleteCounts `json:"incomplete_counts"` // among the completed rows
	ReusedCount      int                    `json:"reused_count"`      // the completed rows that made no call
	InFlight         int                    `json:"in_flight"`
	LastProgressAt   *int64                 `json:"last_progress_at"`
	Waiting          *Waiting               `json:"waiting"`
	RetryOf          *string                `json:"retry_of"`
	Dedupe           batch.Dedupe           `json:"dedupe"`
	ReuseBatchIDs    []string               `json:"reuse_batch_ids"`
	ReusePreviousRun bool                   `json:"reuse_previous_run"`
	WebhookURL       *string                `json:"webhook_url"`
	TemplateID       *string                `json:"template_id"`
	Cron             *string                `json:"cron"`
	Timezone         *string                `json:"timezone"`
	SkipIfRunning    bool                   `json:"skip_if_running"`
	NextRunAt        *int64                 `json:"next_run_at"`

	ByModel       []ModelCounts `json:"by_model"`
	InputFilename *string       `json:"input_filename"`
	InputBatchID  *string       `json:"input_batch_id"`
	Pilot         *Pilot        `json:"pilot"`
	PausedSeconds float64       `json:"paused_seconds"` // without the current pause
}

// RequestCounts counts rows. Completed and Failed are the line counts of the output and error files.
type RequestCounts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
}

// BatchErrors says why a batch failed as a whole.
type BatchErrors struct {
	Object string       `json:"object"`
	Data   []BatchError `json:"data"`
}

// BatchError is one of BatchErrors.
type BatchError struct {
	Code    string  `json:"code"`
	Message string  `json:"message"`
	Param   *string `json:"param"`
	Line    *int    `json:"line"`
}

// Usage is OpenAI's form of batch.Usage.
type Usage struct {
	InputTokens        int64 `json:"input_tokens"`
	InputTokensDetails struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputTokens        int64 `json:"output_tokens"`
	OutputTokensDetails struct {
		ReasoningTokens int64 `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	TotalTokens int64 `json:"total_tokens"`
}

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.InputTokens += other.InputTokens
	u.InputTokensDetails.CachedTokens += other.InputTokensDetails.CachedTokens
	u.OutputTokens += other.OutputTokens
	u.OutputTokensDetails.ReasoningTokens += other.OutputTokensDetails.ReasoningTokens
	u.TotalTokens += other.TotalTokens
}

// NewUsage converts token counts to OpenAI's form.
func NewUsage(u batch.Usage) Usage {
	usage := Usage{InputTokens: u.Input, OutputTokens: u.Output, TotalTokens: u.Input + u.Output}
	usage.InputTokensDetails.CachedTokens = u.Cached
	usage.OutputTokensDetails.ReasoningTokens = u.Reasoning
	return usage
}

// NewBatch converts a record to the API object. InFlight and Waiting are not
// stored, so ingest sets them.
func NewBatch(r *batch.Record) *Batch {
	usage, cost := r.TotalUsage()
	unixIf := func(condition bool, t time.Time) *int64 {
		if !condition {
			return nil
		}
		return Unix(t)
	}
	failedCount := r.DeadLetters + r.NotRun + r.Skipped
	b := &Batch{
		ID:               r.ID,
		Object:           "batch",
		Endpoint:         r.Endpoint,
		InputFileID:      r.InputFileID,
		CompletionWindow: r.CompletionWindow,
		Status:           r.Status,
		OutputFileID:     OrNull(r.OutputFileID),
		ErrorFileID:      OrNull(r.ErrorFileID),
		RequestCounts:    RequestCounts{Total: r.Total, Completed: r.Succeeded, Failed: failedCount},
		Usage:            NewUsage(usage),
		CreatedAt:        r.CreatedAt.Unix(),
		InProgressAt:     unixIf(r.Schedule == nil, r.GetStartTime()),
		ExpiresAt:        Unix(r.ExpiresAt),
		FinalizingAt:     Unix(r.FinalizingAt),
		CompletedAt:      unixIf(r.Status == batch.Completed, r.EndedAt),
		FailedAt:         unixIf(r.Status == batch.Failed, r.EndedAt),
		ExpiredAt:        unixIf(r.Status == batch.Expired, r.EndedAt),
		CancellingAt:     unixIf(r.FinalStatus == batch.Cancelled, r.StoppedAt),
		CancelledAt:      unixIf(r.Status == batch.Cancelled, r.EndedAt),

		Workspace:        r.Workspace,
		KeyName:          r.Key,
		Priority:         r.Priority,
		Paused:           r.IsPaused(),
		Fallback:         !r.NoFallback,
		ExecutionMode:    r.ExecutionMode(),
		CostUSD:          cost.USD(),
		Savings:          NewSavings(r.Savings, usage.Cached),
		ErrorSummary:     r.Errors,
		FallbackCount:    r.Fallbacks,
		NotRunCount:      r.NotRun,
		LastProgressAt:   Unix(r.LastProgressAt),
		RetryOf:          OrNull(r.RetryOf),
		Dedupe:           cmp.Or(r.Dedupe, batch.DedupeAuto),
		ReuseBatchIDs:    r.Reuse.BatchIDs,
		ReusePreviousRun: r.Reuse.PreviousRun,
		WebhookURL:       OrNull(r.WebhookURL),
		TemplateID:       OrNull(r.TemplateID),
		ReusedCount:      r.CountReusedRows(),
		SkippedCount:     r.Skipped,
		IncompleteCounts: r.Incomplete,
		PauseReason:      OrNull(r.PauseReason),
	}
	b.TruncatedPromptCount = r.TruncatedPrompts
	b.ByModel = listModelCounts(r)
	b.InputFilename = OrNull(r.InputFilename)
	b.InputBatchID = OrNull(r.InputBatchID)
	b.Pilot = newPilot(r)
	b.PausedSeconds = r.PausedSeconds
	if len(r.Models) == 1 {
		b.Model = OrNull(r.Models[0].Name)
	}
	if r.Native != nil {
		b.ProviderBatches = r.Native.Batches
	}
	if r.Metadata != nil {
		b.Metadata = &r.Metadata
	}
	if r.Status == batch.Failed {
		b.Errors = &BatchErrors{Object: "list", Data: []BatchError{{Code: "batch_failed", Message: r.Failure}}}
	}
	if s := r.Schedule; s != nil {
		b.Cron = &s.Cron
		b.Timezone = &s.Timezone
		b.SkipIfRunning = s.SkipIfRunning
		b.NextRunAt = Unix(r.NextTick())
	}
	return b
}
