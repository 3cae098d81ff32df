package native

import (
	"net/http"
	"slices"
	"strings"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/result"
)

// rowOutcome is the outcome of one row of a part.
type rowOutcome struct {
	outcome  upstream.Outcome
	isNotRun bool // the row is not the cause, so no attempt is counted
	isProven bool // the attempt counts, whatever the part's other results show
}

// The statuses of a provider batch that explain why a row did not run.
const (
	statusExpired   = "expired"
	statusCancelled = "cancelled"
)

// transientCodeWords occur in the codes of errors that a retry may not repeat.
var transientCodeWords = []string{
	"failed",
	"server",
	"internal",
	"timeout",
	"unavailable",
	"overloaded",
	"rate_limit",
	"connection",
	"upstream",
	"unknown_error",
	"invalid_response",
}

func newServerError(code, message string) upstream.Outcome {
	return upstream.Outcome{Kind: upstream.ServerError, Cause: result.Error{Code: code, Message: message}}
}

func newLostOutcome() upstream.Outcome {
	return newServerError("provider_lost", "The provider returned no result for this row.")
}

// newUnfinishedOutcome is for a row without a response in a batch that ended with
// providerStatus. It counts as an attempt unless Barge requested a cancel.
func newUnfinishedOutcome(providerStatus string, isCancelRequested bool) rowOutcome {
	outcome := newLostOutcome()
	switch providerStatus {
	case statusExpired:
		outcome = newServerError("provider_expired", "The provider's batch expired before this row ran.")
	case statusCancelled:
		outcome = newServerError("provider_cancelled", "The provider's batch was cancelled before this row ran.")
	}
	mayBeBilled := providerStatus != statusExpired && providerStatus != statusCancelled
	if mayBeBilled {
		outcome.UnansweredCount = 1
	}
	return rowOutcome{outcome: outcome, isNotRun: isCancelRequested, isProven: mayBeBilled}
}

// parseErrorEnvelope classifies an error that has no HTTP status by its code.
func parseErrorEnvelope(client *upstream.Client, request *upstream.Request, envelope []byte) upstream.Outcome {
	outcome := client.ParseResponse(request, http.StatusBadRequest, "", envelope)
	if outcome.Cause.Code == "http_400" { // the envelope has no code
		outcome.Cause.Code = "provider_failed"
	}
	isInCode := func(word string) bool { return strings.Contains(outcome.Cause.Code, word) }
	if outcome.Kind == upstream.Rejected && slices.ContainsFunc(transientCodeWords, isInCode) {
		return newServerError(outcome.Cause.Code, outcome.Cause.Message)
	}
	return outcome
}
