package driver

import (
	"net/http"
	"slices"
)

// These functions read the error response to a control request. It cannot quote a row, so all its text counts. They
// only refine what the failure of a control request shows, and an error that none of them recognizes is an outage.

// NamesTokenLimit reports whether message is about the field that limits the output.
func NamesTokenLimit(message string) bool {
	return containsAny(message, "max_tokens", "max_completion_tokens")
}

// MentionsBilling reports whether the message has a billing error anywhere, as when a gateway relays one.
func (f *Failure) MentionsBilling() bool {
	return containsAny(f.Error.Message, billingPhrases...) || containsAny(f.Error.Message, billingCodes...)
}

// IsModelNotServed reports whether the server does not know f.Model, or does not offer it on this endpoint.
func (f *Failure) IsModelNotServed() bool {
	switch {
	case f.Status == http.StatusNotImplemented, f.Status == http.StatusMethodNotAllowed:
		return true
	case f.Error.Code == "DeploymentNotFound", f.isModelAccessError():
		return true
	case f.Status == http.StatusNotFound && f.namesModel():
		return true
	}
	return containsAny(f.Error.Message, "model") && containsAny(f.Error.Message,
		"not found", "not exist", "invalid model", "unknown model", "valid model", "not support", "no such model")
}

// IsAboutContent reports whether the server rejected the request for its fields.
func (f *Failure) IsAboutContent() bool {
	contentCodes := []string{
		"context_length_exceeded", "content_filter", "content_policy_violation", "invalid_prompt", "invalid_type",
		"invalid_value", "missing_required_parameter", "unknown_parameter", "unsupported_parameter", "unsupported_value",
	}
	return slices.Contains(contentCodes, f.Error.Code)
}
