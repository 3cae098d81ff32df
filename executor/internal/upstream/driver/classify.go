package driver

import (
	"net/http"
	"slices"
	"strings"

	"github.com/barge/barge/shared/protocol"
)

// Failure is a response whose status is not 2xx.
type Failure struct {
	Status int
	Header http.Header
	Error  protocol.UpstreamError // parsed from the body
	Model  string                 // the upstream model that was requested
}

// ClassifyFailure implements Protocol. It recognizes the errors of every
// provider, because a gateway in one dialect relays errors from the others.
func (*Base) ClassifyFailure(failure Failure) Kind {
	kind := failure.classify()
	switch shouldRetry := GetHeader(failure.Header, "X-Should-Retry"); {
	case shouldRetry == "false" && kind == ServerError:
		return Rejected
	case shouldRetry == "true" && kind == Rejected:
		return ServerError
	default:
		return kind
	}
}

func (f *Failure) classify() Kind {
	if f.Status == http.StatusPaymentRequired || f.Status/100 == 4 && f.isBillingError() {
		return OutOfCredit
	}
	switch f.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		if f.isModelAccessError() {
			return Rejected
		}
		if f.Status == http.StatusForbidden {
			return Forbidden
		}
		return Unauthorized
	case http.StatusTooManyRequests:
		// OpenAI's error for a single row that exceeds the tokens-per-minute limit.
		if containsAny(f.Error.Message, "request too large") {
			return Rejected
		}
		return RateLimited
	case http.StatusServiceUnavailable, protocol.StatusOverloaded:
		return Overloaded
	case http.StatusBadGateway, http.StatusGatewayTimeout, 520, 521, 522, 523, 524: // 52x are Cloudflare's
		return ConnectionLost
	case http.StatusRequestTimeout, http.StatusConflict:
		return ServerError
	case http.StatusBadRequest:
		if f.Error.Code == "invalid_api_key" || containsAny(f.messagePrefix(), "api key not valid", "incorrect api key") {
			return Unauthorized
		}
	}
	if f.Status >= http.StatusInternalServerError && f.Status != http.StatusNotImplemented {
		return ServerError
	}
	return Rejected
}

var (
	billingCodes = []string{
		"insufficient_quota", "credit_balance_exhausted", "billing_error", "billing_hard_limit_reached",
		"billing_not_active", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
		"organization_usage_limit_exceeded", "enforced_spend_limit_reached", "contract_spend_limit_reached",
		"budget_exceeded",
	}
	billingPhrases = []string{
		"specified api usage limits", "workspace api usage limits", "credit balance is too low", "billing hard limit",
	}
)

func (f *Failure) isBillingError() bool {
	return slices.Contains(billingCodes, f.Error.Code) || slices.Contains(billingCodes, f.Error.Type) ||
		containsAny(f.messagePrefix(), billingPhrases...)
}

// isModelAccessError reports whether the API key is valid but has no access to f.Model.
func (f *Failure) isModelAccessError() bool {
	message := f.Error.Message
	if f.Error.Code == "model_not_found" || containsAny(message, "access to model", "access model") {
		return true
	}
	// A gateway appends the model's name to any error, also to that of a rejected key.
	return f.Status == http.StatusForbidden && containsAny(f.messagePrefix(), "model") && f.namesModel()
}

func (f *Failure) namesModel() bool {
	words := strings.FieldsFunc(f.Error.Message, func(r rune) bool { return strings.ContainsRune(" `'\",=", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.TrimPrefix(strings.TrimRight(word, "."), "models/") == f.Model
	})
}

// messagePrefix returns the start of the error message. The remainder may quote the row.
func (f *Failure) messagePrefix() string {
	const prefixBytes = 64
	return f.Error.Message[:min(len(f.Error.Message), prefixBytes)]
}

// containsAny reports whether text, in any letter case, contains one of the lower-case phrases.
func containsAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
