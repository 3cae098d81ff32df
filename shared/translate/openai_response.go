package translate

import (
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/protocol"
)

// writeOpenAIResponse writes a chat completion from a Message.
func (t *translation) writeOpenAIResponse(response value, now time.Time) {
	var id, model, content, stopReason, stopDetails, usage value
	t.readLenient(response,
		optional("id", typeString, &id),
		optional("model", typeString, &model),
		required("content", typeArray, &content),
		optional("stop_reason", typeString, &stopReason),
		optional("stop_details", typeObject, &stopDetails),
		optional("usage", typeObject, &usage),
	)

	texts := make([]string, 0, 4)
	var thinkingTexts []string
	var calls []value
	t.forEachElement(content, func(block value) {
		var text value
		switch t.readTag(block, "type") {
		case "text":
			t.readLenient(block, required("text", typeString, &text))
			texts = append(texts, text.Raw)
		case "thinking":
			t.readLenient(block, optional("thinking", typeString, &text))
			if text.Str != "" {
				thinkingTexts = append(thinkingTexts, text.Raw)
			}
		case "redacted_thinking":
		case "tool_use":
			calls = append(calls, block)
		default:
			t.rejectTag(block, "type")
		}
	})

	t.write(
		`{"id":`,
		t.readResponseID(id, "chatcmpl-", now),
		`,"object":"chat.completion","model":"`,
		trimQuotes(model.Raw),
		`"`,
	)
	t.writeNumber("created", now.Unix())
	t.writeItem(
		`"choices":[{"index":0,"logprobs":null,"finish_reason":"`,
		t.convertStopReason(stopReason, len(calls) > 0),
		`"`,
	)
	var explanation value
	t.readLenient(stopDetails, optional("explanation", typeString, &explanation))
	t.writeItem(`"message":{"role":"assistant","refusal":`, rawOrNull(explanation))
	t.writeOpenAIAssistantContent(textList{texts: texts}, calls)
	if len(thinkingTexts) > 0 {
		t.writeItem(`"reasoning_content":`)
		t.writeJoined(thinkingTexts, paragraphSeparator)
	}
	t.write(`}}]`)
	t.writeOpenAIUsage(usage)
	t.write(`}`)
}

// readResponseID retains the upstream's ID, by which its operator can find the call, or generates
// one.
func (r *reader) readResponseID(id value, prefix string, now time.Time) string {
	if id.Str != "" {
		return id.Raw
	}
	return `"` + prefix + r.hashDocument(now) + `"`
}

// hashDocument returns a substitute for an ID that the server omitted.
func (r *reader) hashDocument(now time.Time) string {
	return strconv.FormatUint(xxh3.HashStringSeed(r.document, uint64(now.UnixNano())), 36)
}

func (r *reader) convertStopReason(stopReason value, hasToolCalls bool) string {
	switch stopReason.Str {
	case "end_turn", "stop_sequence", "tool_use", "":
		if hasToolCalls {
			return "tool_calls"
		}
		return "stop"
	case "max_tokens", "model_context_window_exceeded":
		return "length"
	case "refusal":
		return "content_filter"
	default:
		r.reject(stopReason, formatUnfinishedReason(stopReason))
		return ""
	}
}

func formatUnfinishedReason(reason value) string {
	return protocol.Truncate(reason.Raw) + " does not mark a finished response"
}

// writeOpenAIUsage adds the cached tokens, which Anthropic excludes from input_tokens.
func (t *translation) writeOpenAIUsage(usage value) {
	if !isSet(usage) {
		return
	}
	counts := protocol.ReadUsage(usage)
	t.writeItem(`"usage":{`)
	t.writeNumber("prompt_tokens", counts.Input)
	t.writeNumber("completion_tokens", counts.Output)
	t.writeNumber("total_tokens", counts.Input+counts.Output)
	t.writeItem(`"prompt_tokens_details":{`)
	t.writeNumber("cached_tokens", counts.Cached)
	t.writeNumber("cache_write_tokens", counts.CacheWrite)
	t.write(`}`)
	if isSet(usage.Get("output_tokens_details.thinking_tokens")) {
		t.writeItem(`"completion_tokens_details":{`)
		t.writeNumber("reasoning_tokens", counts.Reasoning)
		t.write(`}`)
	}
	t.write(`}`)
}
