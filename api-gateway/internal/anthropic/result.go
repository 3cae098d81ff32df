package anthropic

import (
	"encoding/json/jsontext"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
)

// MessageResult is the schema of the lines that ConvertResults yields.
type MessageResult struct {
	CustomID string `json:"custom_id"`
	Result   struct {
		Type    string         `json:"type"`
		Message jsontext.Value `json:"message,omitzero"`
		Error   *MessageError  `json:"error,omitzero"`
		// Incomplete is Barge's own: the kind of an incomplete message.
		Incomplete string `json:"incomplete,omitzero"`
	} `json:"result"`
}

// MessageError is the schema of Anthropic's error envelope.
type MessageError struct {
	Type  string `json:"type"`
	Error struct {
		Type    string `json:"type"`
		Message string `json:"message"`
		Details struct {
			ErrorCode string `json:"error_code"`
		} `json:"details,omitzero"`
	} `json:"error"`
	RequestID *string `json:"request_id"`
}

// ConvertResults yields stored result lines in Anthropic's format.
func ConvertResults(lines export.Lines) export.Lines {
	return func(yield func(export.Line, error) bool) {
		var converted []byte
		for line, err := range lines {
			if err == nil {
				converted = AppendResult(converted[:0], line.JSON, line.Failed)
				line.JSON = converted
			}
			if !yield(line, err) {
				return
			}
		}
	}
}

// AppendResult appends line, a stored result, to dst as a MessageResult.
func AppendResult(dst, line []byte, failed bool) []byte {
	dst = append(append(dst, `{"custom_id":`...), gjson.GetBytes(line, "custom_id").Raw...)
	dst = append(dst, `,"result":{"type":`...)
	if !failed {
		dst = append(append(dst, `"succeeded","message":`...), gjson.GetBytes(line, "response.body").Raw...)
		if kind := gjson.GetBytes(line, "generation.incomplete"); kind.Str != "" {
			dst = append(append(dst, `,"incomplete":`...), kind.Raw...)
		}
		return append(dst, "}}"...)
	}
	switch cause := gjson.GetBytes(line, "error"); cause.Get("code").Str {
	case result.CodeCancelled:
		dst = append(dst, `"canceled"`...)
	case result.CodeExpired:
		dst = append(dst, `"expired"`...)
	default:
		dst = append(append(dst, `"errored","error":`...), buildErrorEnvelope(gjson.GetBytes(line, "response"), cause)...)
	}
	return append(dst, "}}"...)
}

// buildErrorEnvelope returns the upstream's error if response has one, and otherwise Barge's cause.
func buildErrorEnvelope(response, cause gjson.Result) []byte {
	status := int(response.Get("status_code").Int())
	body := response.Get("body")
	requestID := response.Get("request_id").Str
	switch isHTTPError := status >= http.StatusMultipleChoices; {
	case isHTTPError && body.Get("type").Str == "error" && body.Get("request_id").Exists():
		return []byte(body.Raw)
	case isHTTPError:
		return protocol.ConvertError(protocol.Anthropic, status, []byte(body.Raw), requestID)
	case cause.Get("code").Str == result.CodeSkipped: // clients retry the default, api_error
		return protocol.ConvertError(protocol.Anthropic, http.StatusBadRequest, []byte(cause.Raw), requestID)
	case cause.Get("code").Str == "request_timeout":
		return protocol.ConvertError(protocol.Anthropic, http.StatusGatewayTimeout, []byte(cause.Raw), requestID)
	}
	return protocol.ConvertError(protocol.Anthropic, http.StatusInternalServerError, []byte(cause.Raw), requestID)
}
