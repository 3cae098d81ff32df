package translate

import (
	"strconv"
	"time"

	"github.com/barge/barge/shared/protocol"
)

// writeAnthropicResponse writes a Message from a chat completion.
func (t *translation) writeAnthropicResponse(response value, now time.Time) {
	var id, model, choices, usage, choice value
	t.readLenient(response,
		optional("id", typeString, &id),
		optional("model", typeString, &model),
		required("choices", typeArray, &choices),
		optional("usage", typeObject, &usage),
	)
	count := 0
	t.forEachElement(choices, func(v value) {
		choice = v
		count++
	})
	if count != 1 {
		t.reject(choices, "must hold exactly one choice")
	}
	var message, finishReason, matchedStop value
	t.readLenient(choice,
		required("message", typeObject, &message),
		optional("finish_reason", typeString, &finishReason),
		optional("stop_reason", typeAny, &matchedStop),
	)
	var content, refusal, reasoning, reasoningContent, calls, audio, legacyCall value
	t.readLenient(message,
		optional("content", typeString|typeArray, &content),
		optional("refusal", typeString, &refusal),
		optional("reasoning", typeString, &reasoning),
		optional("reasoning_content", typeString, &reasoningContent),
		optional("tool_calls", typeArray, &calls),
		optional("audio", typeAny, &audio),
		optional("function_call", typeAny, &legacyCall),
	)
	if other := firstSet(audio, legacyCall); isSet(other) {
		t.reject(other, "has no equivalent in Anthropic's dialect")
	}

	t.write(`{"id":`, t.readResponseID(id, "msg_", now), `,"type":"message","role":"assistant","model":"`,
		trimQuotes(model.Raw), `","content":[`)
	if reasoning.Str == "" {
		reasoning = reasoningContent
	}
	if reasoning.Str != "" {
		t.writeItem(`{"type":"thinking","thinking":`, reasoning.Raw, `,"signature":""}`)
	}
	t.writeAnthropicResponseText(content)
	t.forEachElement(content, func(part value) {
		var text value
		switch t.readTag(part, "type") {
		case "text":
			t.readLenient(part, required("text", typeString, &text))
			t.writeAnthropicResponseText(text)
		case "thinking":
			t.writeAnthropicThinking(part)
		default:
			t.rejectTag(part, "type")
		}
	})
	t.writeAnthropicResponseCalls(calls, protocol.ClassifyFinishReason(finishReason.Str) == protocol.FinishLimit, now)
	t.write(`]`)
	t.writeAnthropicStopReason(finishReason, matchedStop, refusal, !isEmpty(calls))
	t.writeAnthropicUsage(usage)
	t.writeItem(`"container":null,"diagnostics":null}`)
}

// writeAnthropicThinking translates a part in which Mistral gives reasoning as a list of texts.
func (t *translation) writeAnthropicThinking(part value) {
	var chunks value
	var texts []string
	t.readLenient(part, required("thinking", typeArray, &chunks))
	t.forEachElement(chunks, func(chunk value) {
		var text value
		t.readLenient(chunk, optional("text", typeString, &text))
		if text.Str != "" {
			texts = append(texts, text.Raw)
		}
	})
	if len(texts) > 0 {
		t.writeItem(`{"type":"thinking","signature":"","thinking":`)
		t.writeJoined(texts, "")
		t.write(`}`)
	}
}

func (t *translation) writeAnthropicResponseText(text value) {
	if text.Str != "" {
		t.writeItem(`{"type":"text","text":`, text.Raw, `,"citations":null}`)
	}
}

// writeAnthropicResponseCalls writes an empty input for a call that the token limit truncated. The
// stop reason marks it as incomplete.
func (t *translation) writeAnthropicResponseCalls(calls value, isTruncated bool, now time.Time) {
	var generatedIDPrefix string
	t.forEachElement(calls, func(call value) {
		var id, function, name, arguments value
		t.readLenient(call, optional("id", typeString, &id), required("function", typeObject, &function))
		t.readLenient(function, required("name", typeString, &name), optional("arguments", typeString|typeObject, &arguments))
		input, ok := parseToolInput(arguments)
		if !ok && !isTruncated {
			t.reject(arguments, messageNotAnObject)
		}
		if id.Str == "" {
			if generatedIDPrefix == "" {
				generatedIDPrefix = "toolu_" + t.hashDocument(now) + "_"
			}
			id.Str = generatedIDPrefix + strconv.Itoa(call.Index)
		}
		t.writeItem(`{"type":"tool_use","id":"`, sanitizeToolUseID(id.Str), `","name":`, name.Raw, `,"input":`,
			input, `,"caller":{"type":"direct"}}`)
	})
}

// writeAnthropicStopReason relies on hasToolCalls, because some servers report "stop" after a tool
// call. Only vLLM reports which stop sequence matched.
func (t *translation) writeAnthropicStopReason(finishReason, matchedStop, refusal value, hasToolCalls bool) {
	reason := "end_turn"
	sequence := "null"
	details := "null"
	switch protocol.ClassifyFinishReason(finishReason.Str) {
	case protocol.FinishStop, protocol.FinishAbsent:
		if hasToolCalls {
			reason = "tool_use"
		} else if matchedStop.Str != "" {
			reason = "stop_sequence"
			sequence = matchedStop.Raw
		}
	case protocol.FinishLimit:
		reason = "max_tokens"
	case protocol.FinishFilter, protocol.FinishDeclined:
		reason = "refusal"
	default:
		t.reject(finishReason, formatUnfinishedReason(finishReason))
	}
	if reason == "refusal" || refusal.Str != "" {
		reason = "refusal"
		sequence = "null"
		details = `{"type":"refusal","category":null,"explanation":` + rawOrNull(refusal) + `}`
	}
	t.writeItem(`"stop_reason":"`, reason, `","stop_sequence":`, sequence, `,"stop_details":`, details)
}

// writeAnthropicUsage subtracts the cached tokens, which OpenAI includes in prompt_tokens.
func (t *translation) writeAnthropicUsage(usage value) {
	counts := protocol.ReadUsage(usage)
	t.writeItem(`"usage":{`)
	t.writeNumber("input_tokens", counts.Input-counts.Cached-counts.CacheWrite)
	t.writeNumber("cache_read_input_tokens", counts.Cached)
	t.writeNumber("cache_creation_input_tokens", counts.CacheWrite)
	t.writeNumber("output_tokens", counts.Output)
	if counts.Reasoning > 0 || isSet(usage.Get("completion_tokens_details.reasoning_tokens")) {
		t.writeItem(`"output_tokens_details":{`)
		t.writeNumber("thinking_tokens", counts.Reasoning)
		t.write(`}`)
	} else {
		t.writeItem(`"output_tokens_details":null`)
	}
	t.writeItem(`"cache_creation":null,"inference_geo":null,"server_tool_use":null,"service_tier":null,"speed":null}`)
}
