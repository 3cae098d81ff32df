package protocol

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// outputSummary records what a model generated, excluding reasoning.
type outputSummary struct {
	hasContent bool // text, a tool call or another medium
	hasRefusal bool
}

// addContent takes a string, or a list of content parts in either dialect.
func (o *outputSummary) addContent(content gjson.Result) {
	if !content.IsArray() {
		o.hasContent = o.hasContent || strings.TrimSpace(content.Str) != ""
		return
	}
	for _, part := range content.ForEach {
		partType := part.Get("type").Str
		if isTextPartType(partType) {
			o.addContent(part.Get("text"))
			continue
		}
		switch partType {
		case "message":
			o.addContent(part.Get("content"))
		case "refusal":
			o.hasRefusal = true
		case "thinking", "redacted_thinking", "reasoning":
		default:
			o.hasContent = true
		}
	}
}

func (o *outputSummary) addMessage(message gjson.Result) {
	for name, value := range message.ForEach {
		switch name.Str {
		case "content":
			o.addContent(value)
		case "refusal":
			o.hasRefusal = o.hasRefusal || value.Str != ""
		case "tool_calls", "images":
			o.hasContent = o.hasContent || value.Get("0").Exists()
		case "function_call", "audio":
			o.hasContent = o.hasContent || value.IsObject()
		}
	}
}

// classify combines the output with the reason for which generation ended.
func (o *outputSummary) classify(reason string) (batch.IncompleteKind, error) {
	class := ClassifyFinishReason(reason)
	switch {
	case class == FinishAbort:
		return batch.IncompleteNone, newUnfinishedError("generation ended with the reason %.60q", reason)
	case class == FinishFilter:
		return batch.IncompleteFiltered, nil
	case class == FinishDeclined || o.hasRefusal:
		return batch.IncompleteRefused, nil
	case class == FinishLimit:
		return batch.IncompleteTruncated, nil
	case class == FinishStop && !o.hasContent:
		return batch.IncompleteEmpty, nil
	case !o.hasContent:
		return batch.IncompleteNone, newUnfinishedError("it has no output, and the finish reason is %.60q", reason)
	case class == FinishUnknown:
		// The output may be incomplete, but a retry would probably end with the same reason.
		return batch.IncompleteTruncated, nil
	default:
		return batch.IncompleteNone, nil
	}
}

// inspectCompletion reads a choice of a chat or text completion.
func inspectCompletion(endpointPath string, choice gjson.Result) (batch.IncompleteKind, error) {
	var generated outputSummary
	var reason string
	hasPayload := false
	for name, value := range choice.ForEach {
		switch {
		case name.Str == "finish_reason":
			reason = value.String()
			if value.IsObject() {
				reason = value.Get("type").Str
			}
		case name.Str == "error" && HoldsError(value):
			return batch.IncompleteNone, newUnfinishedError("a choice holds the error %.300s", value.Raw)
		case name.Str == "text" && endpointPath == endpoint.Completions:
			hasPayload = value.Type == gjson.String
			generated.addContent(value)
		case name.Str == "message" && endpointPath != endpoint.Completions:
			hasPayload = value.IsObject()
			generated.addMessage(value)
		}
	}
	kind, err := generated.classify(reason)
	// Azure omits the message of a filtered choice, as does Gemini if reasoning used every token.
	if err == nil && !hasPayload && kind != batch.IncompleteFiltered && kind != batch.IncompleteTruncated {
		return batch.IncompleteNone, newUnfinishedError("a choice has no generated message or text")
	}
	return kind, err
}

// inspectMessage reads a response of Anthropic's Messages API, in which only
// an unfinished message has no stop_reason.
func inspectMessage(content gjson.Result, stopReason string) (batch.IncompleteKind, error) {
	if stopReason == "" {
		return batch.IncompleteNone, newUnfinishedError(`it has no "stop_reason"`)
	}
	var generated outputSummary
	generated.addContent(content)
	return generated.classify(stopReason)
}

// inspectOutput reads a response of OpenAI's Responses API.
func inspectOutput(items gjson.Result, status, incompleteReason string) (batch.IncompleteKind, error) {
	var generated outputSummary
	generated.addContent(items)
	switch status {
	case "completed", "":
		return generated.classify(status)
	case "incomplete":
		class := ClassifyFinishReason(incompleteReason)
		if class == FinishAbort || class == FinishFilter {
			return generated.classify(incompleteReason)
		}
		return batch.IncompleteTruncated, nil
	default:
		return batch.IncompleteNone, newUnfinishedError("its status is %.60q", status)
	}
}
