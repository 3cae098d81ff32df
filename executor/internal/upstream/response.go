package upstream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/translate"
)

const (
	codeInvalidResponse        = "invalid_response"
	codeUnfinished             = "unfinished_response"
	codeUntranslatable         = "untranslatable_request"
	codeUntranslatableResponse = "untranslatable_response"
)

// invalidOutputCodes are Groq's errors for a sample that fails its own check of JSON output or of a tool call.
var invalidOutputCodes = []string{"json_validate_failed", "tool_use_failed", "output_parse_failed"}

func (c *Client) parseHTTPResponse(row *Request, response *http.Response, body []byte) Outcome {
	header := response.Header
	now := time.Now()
	requestID := cmp.Or(
		driver.GetHeader(header, "X-Request-Id"),
		driver.GetHeader(header, "Request-Id"),
		driver.GetHeader(header, "Apim-Request-Id"),
	)
	outcome := Outcome{
		Response: result.Response{
			Status:    response.StatusCode,
			RequestID: string(c.redact([]byte(requestID), minSecretLengthInID)),
		},
		Quotas: c.protocol.ReadQuotas(header, now),
	}
	if response.StatusCode/100 == 2 {
		c.parseSuccess(&outcome, row, body, now)
		if outcome.Kind != ServerError {
			return outcome
		}
		// A gateway that sent its status before the call failed reports the true one in the body.
		status, envelope := findEmbeddedFailure(body)
		if status == 0 {
			return outcome
		}
		outcome.Response.Status = status
		body = envelope
	}
	c.parseFailure(&outcome, row, header, c.redact(body, minSecretLengthInError))
	outcome.RetryAfter = driver.ReadRetryAfter(header, now)
	return outcome
}

// findEmbeddedFailure returns the HTTP status that the body of an unfinished 2xx response reports, or 0, and
// the body that would have come with that status.
func findEmbeddedFailure(body []byte) (status int, envelope []byte) {
	object := protocol.ParseContainer(string(body))
	if object.IsArray() { // as Gemini wraps its errors
		object = object.Get("0")
	}
	reported := protocol.FindError(object)
	status = protocol.InferStatus(reported, object)
	if reported.Exists() && reported.Raw != object.Raw && !protocol.HoldsError(object.Get("error")) {
		return status, []byte(`{"error":` + reported.Raw + `}`) // a choice's
	}
	return status, body
}

// parseSuccess fills outcome from the body of a 2xx response. A finished response
// is never redacted. Any other is an error message, from which secrets are removed.
func (c *Client) parseSuccess(outcome *Outcome, row *Request, body []byte, now time.Time) {
	summary, isObject := summarizeResponse(body)
	outcome.setUsage(summary, row.Body)
	if !isObject {
		c.failInvalidResponse(outcome, "is not a JSON object", body)
		return
	}
	if summary.hasError {
		c.failInvalidResponse(outcome, "holds an error", body)
		return
	}
	var err error
	outcome.Incomplete, err = c.protocol.InspectResponse(*row, body)
	if err != nil {
		outcome.Fail(ServerError, codeUnfinished, err)
		outcome.Cause.Message = string(c.redact([]byte(outcome.Cause.Message), minSecretLengthInError))
		outcome.Response.Body = c.redact(body, minSecretLengthInError)
		if !protocol.IsJSON(outcome.Response.Body) { // a secret matched text outside a string
			outcome.Response.Body = []byte("{}")
		}
		outcome.IsBodyVerbatim = bytes.Equal(outcome.Response.Body, body)
		return
	}
	outcome.Response.Body = body
	outcome.isDeterministic = outcome.Incomplete == batch.IncompleteTruncated && c.hasZeroTemperature(row)
	if c.isTranslated(row) {
		outcome.translateResponse(row, c.dialect(), now)
	}
}

// hasZeroTemperature reads the body as it is sent, since extra_body and translation may change the row's value.
func (c *Client) hasZeroTemperature(row *Request) bool {
	_, body, _ := c.protocol.BuildBody(*row, *c.target.Load()) // it has been built once without an error
	temperature := gjson.GetBytes(body, "temperature")
	return temperature.Type == gjson.Number && temperature.Num == 0
}

// failInvalidResponse records a 2xx response that is treated as no response, with status 0.
func (c *Client) failInvalidResponse(outcome *Outcome, problem string, body []byte) {
	detail := "it is empty"
	if len(bytes.TrimSpace(body)) > 0 {
		detail = protocol.ParseError(http.StatusBadGateway, c.redact(body, minSecretLengthInError)).Message
	}
	err := fmt.Errorf("the upstream's %d response %s: %s", outcome.Response.Status, problem, detail)
	outcome.Fail(ServerError, codeInvalidResponse, err)
	outcome.Response.Status = 0
}

// translateResponse rewrites the response body from upstreamDialect to the dialect of row.
func (o *Outcome) translateResponse(row *Request, upstreamDialect protocol.Dialect, now time.Time) {
	translated, err := translate.Response(row.Endpoint, upstreamDialect, o.Response.Body, now)
	if err == nil {
		err = translate.CheckResponse(row.Endpoint, row.Body, translated)
	}
	if err != nil {
		const advice = "change the request, or use an upstream of the row's own dialect"
		o.Fail(Unusable, codeUntranslatableResponse, fmt.Errorf("%w; %s", err, advice))
		o.isSchemaIgnored = errors.Is(err, translate.ErrSchemaIgnored)
	}
	if err != nil && !o.isSchemaIgnored {
		return
	}
	o.Response.Body = translated
	if o.Incomplete == batch.IncompleteRefused || o.Incomplete == batch.IncompleteFiltered {
		// The dialects distinguish these two differently, and counts must agree with the stored body.
		kind, _ := protocol.Inspect(row.Endpoint, translated)
		o.Incomplete = cmp.Or(kind, o.Incomplete)
	}
}

// parseFailure fills outcome from the redacted body of a response that is not
// 2xx. The stored body is an error envelope in the dialect of row.
func (c *Client) parseFailure(outcome *Outcome, row *Request, header http.Header, body []byte) {
	status := outcome.Response.Status
	if status/100 == 3 {
		const message = "the upstream redirects, which Barge does not follow: correct its base_url"
		body = protocol.NewErrorEnvelope(c.dialect(), status, "", message)
	}
	upstreamError := protocol.ParseError(status, body)
	if _, isObject := summarizeResponse(body); !isObject || c.isTranslated(row) {
		body = protocol.ConvertError(protocol.DialectOf(row.Endpoint), status, body, outcome.Response.RequestID)
	}
	failure := driver.Failure{Status: status, Header: header, Error: upstreamError, Model: row.UpstreamModel}
	outcome.Kind = c.protocol.ClassifyFailure(failure)
	if slices.Contains(invalidOutputCodes, upstreamError.Code) {
		outcome.Kind = InvalidOutput
	}
	outcome.Response.Body = body
	outcome.Cause = result.Error{
		Code:    cmp.Or(upstreamError.Code, "http_"+strconv.Itoa(status)),
		Message: upstreamError.Message,
	}
}
