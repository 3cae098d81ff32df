package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/barge/barge/executor/internal/upstream/stream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
)

// Outcome is the classified result of one call.
type Outcome struct {
	Kind Kind
	// Response has status 0 if none was received. Its body is JSON.
	Response result.Response
	// Cause is set unless Kind is Succeeded.
	Cause result.Error
	Usage batch.Usage
	// IsUsageShare is set if Usage is one row's share, perhaps zero, of what a call with several rows has reported.
	IsUsageShare bool
	// IsBodyVerbatim is set for an unfinished 2xx response whose body had no secret to redact.
	IsBodyVerbatim bool
	// Tier is the service tier that the response reports.
	Tier batch.Tier
	// UnansweredCount counts the requests of the call that got no whole response, and that the upstream may bill.
	UnansweredCount int
	// IsUnmarked is set if the upstream caches only marked prefixes, and the request went without its markers.
	IsUnmarked bool
	// Incomplete is set for a finished response whose output is truncated, empty, refused or filtered.
	Incomplete batch.IncompleteKind
	// RetryAfter is the retry delay that the upstream requested, or 0.
	RetryAfter time.Duration
	Quotas     Quotas

	// isDeterministic is set for a truncated response to a request with temperature 0.
	isDeterministic bool
	// isSchemaIgnored is set for an Unusable response whose only fault is that its text is not bare JSON.
	isSchemaIgnored bool
}

// NewInvalidOutcome returns the outcome of a row that Barge rejects without a call.
func NewInvalidOutcome(endpoint, code, message string) Outcome {
	body := protocol.NewErrorEnvelope(protocol.DialectOf(endpoint), http.StatusBadRequest, code, message)
	return Outcome{
		Kind:     Unsent,
		Response: result.Response{Status: http.StatusBadRequest, Body: body},
		Cause:    result.Error{Code: code, Message: message},
	}
}

// newLocalOutcome returns the outcome of a body from a driver.Responder.
func newLocalOutcome(body []byte) Outcome {
	summary, _ := summarizeResponse(body)
	return Outcome{Response: result.Response{Status: http.StatusOK, Body: body}, Usage: summary.usage.Usage}
}

// NewTooLargeOutcome returns the outcome of a row whose response exceeds limits.response_bytes.
func (c *Client) NewTooLargeOutcome() Outcome {
	limit := humanize.IBytes(uint64(c.maxResponseBytes))
	message := fmt.Sprintf("the response is larger than %s (limits.response_bytes)", limit)
	return Outcome{Kind: Unusable, UnansweredCount: 1, Cause: result.Error{Code: "response_too_large", Message: message}}
}

// Fail turns a success into a failure. Response and Usage are retained, because the call was billed.
func (o *Outcome) Fail(kind Kind, code string, err error) {
	o.Kind = kind
	o.Cause = result.Error{Code: code, Message: err.Error()}
	o.isSchemaIgnored = false
}

// classifyTransportError returns the outcome of a call with ctx that ended without a complete response.
func (c *Client) classifyTransportError(ctx context.Context, err error) Outcome {
	kind := ConnectionLost
	code := "connection_lost"
	message := "the connection was lost before the response: " + DescribeTransportError(err)
	switch {
	case errors.Is(err, stream.ErrTooLarge):
		return c.NewTooLargeOutcome()
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		kind = TimedOut
		code = "request_timeout"
		message = fmt.Sprintf("no response within %s", c.timeout)
	case ctx.Err() != nil:
		kind = Aborted
	case errors.Is(err, stream.ErrMalformed):
		kind = ServerError
		code = codeInvalidResponse
		message = err.Error()
	case errors.Is(err, stream.ErrEndedEarly):
		message = err.Error()
	case isConnectError(err):
		kind = Unreachable
		code = "connection_failed"
		message = "cannot connect: " + err.Error()
	}
	message = string(c.redact([]byte(message), minSecretLengthInError))
	return Outcome{Kind: kind, Cause: result.Error{Code: code, Message: message}}
}

// isConnectError reports whether err arose before any of the request was sent.
func isConnectError(err error) bool {
	if opError, ok := errors.AsType[*net.OpError](err); ok && (opError.Op == "dial" || opError.Op == "proxyconnect") {
		return true
	}
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError))
}

// DescribeTransportError returns the text of err without the bytes that
// net/http quotes from a malformed response. On a reused connection those may
// be the end of the response to another workspace's row.
func DescribeTransportError(err error) string {
	text, _, _ := strings.Cut(err.Error(), `"`)
	return strings.TrimRight(text, " :=")
}
