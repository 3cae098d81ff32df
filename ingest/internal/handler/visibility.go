package handler

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

// redactedValue replaces a code or status that an admin may not read.
const redactedValue = "other"

// publicErrorCodes are the row error codes that an admin may read. An upstream
// chooses its codes, and can quote a request in one, so no pattern is safe.
var publicErrorCodes = []string{
	// Barge's own.
	result.CodeCancelled, result.CodeExpired, result.CodeFailed, result.CodeSkipped,
	"answer_cut_off", "answer_refused", "connection_failed", "connection_lost", "invalid_response",
	"provider_cancelled", "provider_expired", "provider_failed", "provider_lost", "rate_limited", "request_timeout",
	"response_too_large", "result_lost", "schema_too_complex",
	"schema_mismatch", "unfinished_response", "untranslatable_request", "untranslatable_response", "upstream_auth",
	"upstream_billing", "upstream_down",
	// Those of OpenAI, Azure and Anthropic.
	"api_error", "authentication_error", "billing_error", "billing_hard_limit_reached", "content_filter",
	"content_policy_violation", "context_length_exceeded", "insufficient_quota", "invalid_api_key", "invalid_prompt",
	"invalid_request_error", "invalid_type", "invalid_value", "missing_required_parameter", "model_not_found",
	"not_found_error", "overloaded_error", "permission_error", "rate_limit_error", "rate_limit_exceeded",
	"request_too_large", "server_error", "string_above_max_length", "timeout_error", "token_limit_exceeded",
	"unknown_parameter", "unsupported_parameter", "unsupported_value",
}

// httpStatusCode matches an HTTP status that is used as an error code.
var httpStatusCode = regexp.MustCompile(`^(http_)?[1-5]\d\d$`)

// publicProviderStatuses are the statuses of providers' batches that an admin may read.
var publicProviderStatuses = []string{
	"submitting", "validating", "in_progress", "finalizing", "completed", "failed", "expired", "cancelling",
	"cancelled", "canceling", "ended",
}

// canReadContent reports whether caller may read text that can quote workspace's prompts or responses, which
// includes all text that an upstream chose. An admin may not.
func canReadContent(caller api.Caller, workspace string) bool {
	return !caller.Admin && caller.Workspace == workspace
}

// toAPIWaiting returns cause as caller may see it, or nil if cause is nil. An upstream's text goes only to the
// workspace whose row caused it; any other caller gets Barge's own message.
func toAPIWaiting(caller api.Caller, cause *waitCause) *api.Waiting {
	if cause == nil {
		return nil
	}
	message := cause.Message
	if canReadContent(caller, cause.Workspace) {
		message = cmp.Or(cause.Detail, message)
	}
	waiting := &api.Waiting{
		Reason:   cause.Reason,
		Scope:    cmp.Or(cause.Scope, batch.ScopeUpstream),
		Message:  message,
		Upstream: api.OrNull(cause.upstream),
		Model:    api.OrNull(cause.Model),
		Since:    cause.Since.Unix(),
	}
	if !cause.NextAttemptAt.IsZero() { // a time that has passed since the last heartbeat means now
		waiting.NextAttemptAt = new(max(cause.NextAttemptAt.Unix(), time.Now().Unix()))
	}
	return waiting
}

// redactBatch removes from object the stored text that an upstream chose, and the webhook URL, which may contain a
// token.
func redactBatch(object *api.Batch) {
	object.WebhookURL = nil
	if object.InputBatchID != nil && object.Errors != nil { // the rejection of its rows may quote them
		object.Errors.Data[0].Message = ""
	}
	// The slices are cloned because they belong to a record that the catalog shares.
	object.ErrorSummary = slices.Clone(object.ErrorSummary)
	for i := range object.ErrorSummary {
		entry := &object.ErrorSummary[i]
		entry.Message = ""
		if !slices.Contains(publicErrorCodes, entry.Code) && !httpStatusCode.MatchString(entry.Code) {
			entry.Code = redactedValue
		}
	}
	object.ProviderBatches = slices.Clone(object.ProviderBatches)
	for i, part := range object.ProviderBatches {
		if !slices.Contains(publicProviderStatuses, part.Status) {
			object.ProviderBatches[i].Status = redactedValue
		}
	}
}
