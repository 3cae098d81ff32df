package translate

import "strconv"

// writeOpenAIRequest writes a chat completion request from a Messages request.
func (t *translation) writeOpenAIRequest(row value) {
	var model, messages, limit, system, temperature, topP, topK, stop value
	var tools, choice, output, legacyFormat, thinking, metadata value
	t.readStrict(row,
		required("model", typeString, &model),
		required("messages", typeArray, &messages),
		required(fieldMaxTokens, typeNumber, &limit),
		optional("system", typeString|typeArray, &system),
		optional("temperature", typeNumber, &temperature),
		optional("top_p", typeNumber, &topP),
		optional("top_k", typeNumber, &topK),
		optional("stop_sequences", typeArray, &stop),
		optional("tools", typeArray, &tools),
		optional("tool_choice", typeObject, &choice),
		optional("output_config", typeObject, &output),
		optional("output_format", typeObject, &legacyFormat),
		optional("thinking", typeObject, &thinking),
		optional("metadata", typeObject, &metadata),
		ignored("cache_control"),
		ignored("diagnostics"),
		ignored("service_tier"),
	)
	var format, effort value
	t.readStrict(output, optional("format", typeObject, &format), optional("effort", typeString, &effort))
	t.checkTokenLimit(limit)

	t.write(`{"model":`, model.Raw)
	t.writeNumber(t.target.tokenLimitField(), int64(limit.Num))
	t.writeOpenAIMessages(system, messages)
	t.writeOpenAISampling(temperature, topP, topK)
	t.writeOpenAIStop(stop)
	t.writeOpenAITools(tools, choice)
	t.writeOpenAIFormat(firstSet(format, legacyFormat))
	t.writeOpenAIEffort(thinking, effort)
	t.writeOpenAIUser(metadata)
	t.writeCacheControl(row)
	t.write(`}`)
}

func (t *translation) writeOpenAISampling(temperature, topP, topK value) {
	if t.target.Sampling == samplingDrop {
		return
	}
	if isSet(topK) && t.target.Sampling != samplingSend && !t.target.isServer(ServerVLLM, ServerLlamaCpp) {
		t.reject(topK, "needs an upstream with `server: vllm` or `server: llama.cpp`; others ignore or reject it")
	}
	t.writeMember("temperature", temperature)
	t.writeMember("top_p", topP)
	t.writeMember("top_k", topK)
}

func (t *translation) writeOpenAIStop(stop value) {
	if isEmpty(stop) {
		return
	}
	count := 0
	t.forEachElement(stop, func(sequence value) {
		count++
		if typeOf(&sequence) != typeString {
			t.reject(sequence, "must be a string")
		}
	})
	if count > 4 && t.target.Server == ServerOpenAI {
		t.reject(stop, "OpenAI takes at most 4")
	}
	t.writeMember("stop", stop)
}

func (t *translation) writeOpenAIFormat(format value) {
	if !isSet(format) {
		return
	}
	if t.readTag(format, "type") != "json_schema" {
		t.rejectTag(format, "type")
	}
	var schema value
	t.readStrict(format, ignored("type"), required("schema", typeObject, &schema))
	// Anthropic always enforces the schema; OpenAI does only when it is strict.
	t.writeItem(
		`"response_format":{"type":"json_schema","json_schema":{"name":"response","strict":true,"schema":`, schema.Raw,
		`}}`)
}

func (t *translation) writeOpenAIEffort(thinking, effort value) {
	level := t.readThinkingLevel(thinking)
	if isSet(effort) {
		requested := t.readEffortLevel(effort)
		if level != "none" {
			level = requested
		}
	}
	if level == "" {
		return
	}
	t.writeItem(`"reasoning_effort":"`, level, `"`)
	// These servers enable thinking through the chat template.
	if isSet(thinking) && t.target.isServer(ServerVLLM, ServerLlamaCpp) {
		t.writeItem(`"chat_template_kwargs":{"enable_thinking":`, strconv.FormatBool(level != "none"), `}`)
	}
}

// readThinkingLevel returns the reasoning effort nearest to a thinking setting.
func (r *reader) readThinkingLevel(thinking value) string {
	if !isSet(thinking) {
		return ""
	}
	mode := r.readTag(thinking, "type")
	if mode != "enabled" {
		r.readStrict(thinking, ignored("type"), ignored("display"))
	}
	switch mode {
	case "disabled":
		return "none"
	case "between_tools":
		return "low"
	case "adaptive":
		return "medium"
	case "enabled":
		var budget value
		r.readStrict(thinking, ignored("type"), ignored("display"), required("budget_tokens", typeNumber, &budget))
		return convertThinkingBudget(budget.Num)
	default:
		r.rejectTag(thinking, "type")
		return ""
	}
}

func convertThinkingBudget(tokens float64) string {
	switch {
	case tokens < 4096:
		return "low"
	case tokens < 16384:
		return "medium"
	default:
		return "high"
	}
}

func (t *translation) writeOpenAIUser(metadata value) {
	var user value
	t.readStrict(metadata, optional("user_id", typeString, &user))
	const maxSafetyIdentifierLength = 64
	if len(user.Str) > maxSafetyIdentifierLength {
		t.writeMember("user", user)
	} else {
		t.writeMember("safety_identifier", user)
	}
}
