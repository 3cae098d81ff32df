package native

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/protocol"
)

// contentStatuses are those with which HTTP blames the content of a request.
var contentStatuses = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

// signature identifies failures that are the same but for their numbers and IDs. Zero is no failure.
type signature uint64

func computeSignature(failure *upstream.Outcome) signature {
	hasDigit := func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) }
	words := slices.DeleteFunc(strings.Fields(failure.Cause.Message), hasDigit)
	words = append(words, strconv.Itoa(failure.Response.Status), failure.Cause.Code)
	return signature(xxh3.HashString(strings.Join(words, " ")))
}

// attribution is the cause to which a row's failure is attributed.
type attribution uint8

const (
	undecided     attribution = iota // the row is sent again, with a control row
	rowFault                         // the failure counts, and may be the row's result
	providerFault                    // the failure does not count
)

// evidence is what one part's results show about the provider.
type evidence struct {
	model         string            // as the provider names it
	isModelKnown  bool              // it has responded before
	successCount  int               // of rows to which the model responded
	control       *upstream.Outcome // of the control row; nil if there is none
	failureCounts map[signature]int
}

// isResponse reports whether outcome shows that the model works.
func isResponse(outcome *upstream.Outcome) bool {
	return outcome.Kind == upstream.Succeeded || outcome.Kind == upstream.InvalidOutput ||
		outcome.Kind == upstream.Unusable
}

// attribute judges a row's failure. isRepeated means that the row failed in the same way in its previous part.
func (e *evidence) attribute(failure *upstream.Outcome, isRepeated bool) attribution {
	isRejected := failure.Kind == upstream.Rejected
	switch {
	case isRejected && e.isAboutRow(failure):
		return rowFault
	case e.control == nil && !retrypolicy.Native.CountsAsAttempt(failure.Kind), e.isSharedByControl(failure):
		return providerFault
	case e.control == nil && e.successCount == 0:
		return undecided
	case isRejected && (e.control == nil || !isRepeated): // the provider may have begun to fail while the part ran
		return undecided
	}
	return rowFault
}

// isAboutRow reports whether a rejection needs no second part to confirm it.
func (e *evidence) isAboutRow(failure *upstream.Outcome) bool {
	if isUnknownModel(failure, e.model) && !e.isModelKnown && e.successCount == 0 {
		return true
	}
	if !slices.Contains(contentStatuses, failure.Response.Status) {
		return false
	}
	isAlone := e.successCount > 0 && e.failureCounts[computeSignature(failure)] == 1
	return (isAlone || namesParam(failure)) && !e.isSharedByControl(failure)
}

// isSharedByControl reports whether the control row failed for the same cause as the row. A model may
// reject the control row for a reason of its own, such as an unsupported input type.
func (e *evidence) isSharedByControl(failure *upstream.Outcome) bool {
	if e.control == nil || isResponse(e.control) {
		return false
	}
	switch {
	case e.control.Kind != upstream.Rejected:
		return true
	case namesParam(e.control), toDriverFailure(e.control, e.model).IsAboutContent():
		return false
	case failure.Kind == upstream.Rejected, e.successCount > 0:
		return computeSignature(e.control) == computeSignature(failure)
	}
	return true
}

// isUnknownModel reports whether failure says that the provider does not serve model.
func isUnknownModel(failure *upstream.Outcome, model string) bool {
	return failure.Kind == upstream.Rejected && toDriverFailure(failure, model).IsModelNotServed()
}

// namesParam reports whether failure blames a field of the request, other than its model.
func namesParam(failure *upstream.Outcome) bool {
	param := gjson.GetBytes(failure.Response.Body, "error.param").Str
	return param != "" && param != "model"
}

func toDriverFailure(failure *upstream.Outcome, model string) *driver.Failure {
	cause := protocol.UpstreamError{Code: failure.Cause.Code, Message: failure.Cause.Message}
	return &driver.Failure{Status: failure.Response.Status, Error: cause, Model: model}
}
