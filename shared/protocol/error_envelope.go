package protocol

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// StatusOverloaded is the status of Anthropic's overloaded_error.
const StatusOverloaded = 529

// UpstreamError is the content of an error body, in any envelope.
type UpstreamError struct {
	Message    string // never empty if it was parsed
	Type, Code string // empty if the body has none

	status           int
	param, requestID string
	hasAnthropicCode bool // Code came from details.error_code in Anthropic's envelope
}

// ConvertError returns any upstream error body as the envelope of dialect.
// requestID is used if the body has none.
func ConvertError(dialect Dialect, status int, body []byte, requestID string) []byte {
	e := ParseError(status, body)
	e.requestID = cmp.Or(e.requestID, requestID)
	return e.encodeEnvelope(dialect)
}

// NewErrorEnvelope returns an error that Barge raises as the envelope of dialect.
// Its type is derived from status.
func NewErrorEnvelope(dialect Dialect, status int, code, message string) []byte {
	return UpstreamError{status: status, Code: code, Message: message}.encodeEnvelope(dialect)
}

var (
	htmlTitlePattern = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
	htmlTagPattern   = regexp.MustCompile(`<[^>]*>`)
)

// ParseError parses the body of an error response: JSON in any known envelope, an HTML page or
// plain text. Message and Code are valid UTF-8.
func ParseError(status int, body []byte) UpstreamError {
	e := UpstreamError{status: status}
	text := strings.TrimSpace(string(body))
	switch {
	case IsJSON(body):
		e.readJSON(gjson.Parse(text))
	case strings.HasPrefix(text, "<"): // a proxy's HTML error page
		if title := htmlTitlePattern.FindStringSubmatch(text); title != nil {
			text = title[1]
		}
		text = strings.Join(strings.Fields(html.UnescapeString(htmlTagPattern.ReplaceAllString(text, " "))), " ")
	}
	if e.Message == "" {
		e.Message = cmp.Or(Truncate(text), strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))))
	}
	e.Message = replaceInvalidUTF8(e.Message)
	e.Code = replaceInvalidUTF8(e.Code)
	return e
}

// readJSON reads only string values, so it ignores the numeric code in which vLLM and llama.cpp
// repeat the status.
func (e *UpstreamError) readJSON(root gjson.Result) {
	if root.IsArray() {
		root = root.Get("0")
	}
	inner := root.Get("error")
	e.Message = cmp.Or(inner.Get("message").Str, root.Get("message").Str, inner.Str, root.Get("detail").Str, root.Str)
	if !inner.IsObject() {
		inner = root
	}
	e.Type = inner.Get("type").Str
	e.param = inner.Get("param").Str
	e.Code = inner.Get("code").Str
	if code := inner.Get("details.error_code").Str; code != "" {
		e.Code = code
		e.hasAnthropicCode = true
	}
	e.requestID = root.Get("request_id").Str
}

func (e UpstreamError) encodeEnvelope(dialect Dialect) []byte {
	switch dialect {
	case OpenAI:
		return e.encodeOpenAIEnvelope()
	case Anthropic:
		return e.encodeAnthropicEnvelope()
	default:
		panic(fmt.Sprintf("protocol: no error envelope for dialect %q", dialect))
	}
}

func (e UpstreamError) encodeOpenAIEnvelope() []byte {
	errorType := cmp.Or(e.Type, getOpenAIErrorType(e.status))
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%s,"param":%s,"code":%s}}`,
		Quote(e.Message), Quote(errorType), quoteOrNull(e.param), quoteOrNull(e.Code))
}

func (e UpstreamError) encodeAnthropicEnvelope() []byte {
	message := e.Message
	details := ""
	if e.hasAnthropicCode {
		details = `,"details":{"error_code":` + Quote(e.Code) + `}`
	} else if e.Code != "" {
		// Anthropic's SDKs declare error_code as an enum, so other codes go in the message.
		message += " (" + e.Code + ")"
	}
	return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s%s},"request_id":%s}`,
		e.anthropicErrorType(), Quote(message), details, quoteOrNull(e.requestID))
}

func getOpenAIErrorType(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status >= 400 && status < 500:
		return "invalid_request_error"
	default:
		return "server_error"
	}
}

// anthropicErrorType is derived from the status, because OpenAI gives an invalid key and an
// unknown model the same type as an invalid request.
func (e UpstreamError) anthropicErrorType() string {
	if e.Type == "insufficient_quota" || e.Code == "insufficient_quota" || e.Type == "billing_error" {
		return "billing_error"
	}
	switch e.status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusPaymentRequired:
		return "billing_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusConflict:
		return "conflict_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return "timeout_error"
	case http.StatusServiceUnavailable, StatusOverloaded:
		return "overloaded_error"
	}
	if e.status >= 400 && e.status < 500 {
		return "invalid_request_error"
	}
	return "api_error"
}
