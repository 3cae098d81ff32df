package translate

import (
	"cmp"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// writeAnthropicRequest writes a Messages request from a chat completion request.
func (t *translation) writeAnthropicRequest(row value) {
	var model, messages, limit, legacyLimit, temperature, topP, topK, stop value
	var tools, choice, parallel, format, effort, user, legacyUser value
	t.readStrict(row,
		required("model", typeString, &model),
		required("messages", typeArray, &messages),
		optional(fieldMaxTokens, typeNumber, &legacyLimit),
		optional(fieldMaxCompletionTokens, typeNumber, &limit),
		optional("temperature", typeNumber, &temperature),
		optional("top_p", typeNumber, &topP),
		optional("top_k", typeNumber, &topK),
		optional("stop", typeString|typeArray, &stop),
		optional("tools", typeArray, &tools),
		optional("tool_choice", typeString|typeObject, &choice),
		optional("parallel_tool_calls", typeBool, &parallel),
		optional("response_format", typeObject, &format),
		optional("reasoning_effort", typeString, &effort),
		optional("safety_identifier", typeString, &user),
		optional("user", typeString, &legacyUser),
		ignored("store"),
		ignored("metadata"),
		ignored("prediction"),
		ignored("service_tier"),
		ignored("stream_options"),
		ignored("prompt_cache_key"),
		ignored("prompt_cache_retention"),
		ignored("prompt_cache_options"),
		ignored("cache_control"),
	)
	t.write(`{"model":`, model.Raw)
	t.writeAnthropicTokenLimit(firstSet(limit, legacyLimit))
	t.writeAnthropicMessages(messages)
	t.writeAnthropicSampling(temperature, topP, topK)
	t.writeAnthropicStop(stop)
	t.writeAnthropicTools(tools, choice, parallel)
	t.writeAnthropicOutputConfig(format, effort)
	user = firstSet(user, legacyUser)
	if isSet(user) {
		t.writeItem(`"metadata":{"user_id":`, user.Raw, `}`)
	}
	t.writeCacheControl(row)
	t.write(`}`)
}

func firstSet(preferred, other value) value {
	if isSet(preferred) {
		return preferred
	}
	return other
}

func (t *translation) writeAnthropicTokenLimit(limit value) {
	t.checkTokenLimit(limit)
	t.writeNumber(fieldMaxTokens, cmp.Or(int64(limit.Num), int64(t.target.DefaultMaxTokens), defaultMaxTokens))
}

func (t *translation) writeAnthropicSampling(temperature, topP, topK value) {
	if t.target.Sampling == samplingDrop {
		return
	}
	if t.target.Sampling != samplingSend {
		// 1 is the default in both dialects, so it is omitted where the upstream would reject it. Some
		// Claude models accept only one of temperature and top_p.
		isSamplingRejected := t.target.VersionHeader() >= versionWithoutSampling
		if topP.Num == 1 && (isSamplingRejected || isSet(temperature) && t.target.Server == "") {
			topP = value{}
		}
		if temperature.Num == 1 && (isSamplingRejected || isSet(topP) && t.target.Server == "") {
			temperature = value{}
		}
		if first := firstSet(temperature, firstSet(topP, topK)); isSamplingRejected && isSet(first) {
			const advice = "remove it, or give the upstream `sampling: drop`"
			t.reject(first, "is not in version "+t.target.VersionHeader()+" of Anthropic's API; "+advice)
		}
		if temperature.Num > 1 {
			t.reject(temperature, "must be at most 1 on an Anthropic upstream")
		}
	}
	t.writeMember("temperature", temperature)
	t.writeMember("top_p", topP)
	t.writeMember("top_k", topK)
}

func (t *translation) writeAnthropicStop(stop value) {
	if isEmpty(stop) {
		return
	}
	t.writeItem(`"stop_sequences":[`)
	for sequence := range stop.Values() { // a string yields itself
		if isBlank(sequence) {
			t.reject(sequence, "must be a string with more than white space on an Anthropic upstream")
		}
		t.writeItem(sequence.Raw)
	}
	t.write(`]`)
}

func (t *translation) writeAnthropicOutputConfig(format, effort value) {
	level := ""
	switch {
	case !isSet(effort):
	case effort.Str == "none":
		t.writeItem(`"thinking":{"type":"disabled"}`)
	case effort.Str == "minimal":
		level = "low"
	default:
		level = t.readEffortLevel(effort)
	}
	schema := t.readResponseSchema(format)
	if schema != "" && t.target.Server == ServerLlamaCpp {
		t.reject(format, "llama.cpp ignores a schema on /v1/messages; give the upstream `type: openai`")
	}
	if level == "" && schema == "" {
		return
	}
	if level != "" {
		t.writeItem(`"thinking":{"type":"adaptive"}`)
	}
	t.writeItem(`"output_config":{`)
	if level != "" {
		t.writeItem(`"effort":"`, level, `"`)
	}
	if schema != "" {
		t.writeItem(`"format":{"type":"json_schema","schema":`, schema, `}`)
	}
	t.write(`}`)
}

// readEffortLevel returns an effort that both dialects have.
func (r *reader) readEffortLevel(effort value) string {
	switch effort.Str {
	case "low", "medium", "high", "xhigh", "max":
	default:
		r.reject(effort, "must be low, medium, high, xhigh or max")
	}
	return effort.Str
}

// readResponseSchema returns the schema in a response_format, or "" if it has none.
func (r *reader) readResponseSchema(format value) string {
	if !isSet(format) {
		return ""
	}
	switch r.readTag(format, "type") {
	case "text":
		r.readStrict(format, ignored("type"))
		return ""
	case "json_object":
		r.rejectMember(format, "type", "Anthropic has no json_object mode; use json_schema")
	case "json_schema":
	default:
		r.rejectTag(format, "type")
	}
	var spec, schema, description value
	r.readStrict(format, ignored("type"), required("json_schema", typeObject, &spec))
	r.readStrict(spec,
		required("schema", typeObject, &schema),
		optional("description", typeString, &description),
		ignored("name"),
		ignored("strict"),
	)
	if isBlank(description) || r.err != nil {
		return schema.Raw
	}
	// The description is part of the model's input, and Anthropic accepts one only inside the schema.
	text := description.Raw
	if schemaDescription := schema.Get("description"); schemaDescription.Type == gjson.String {
		text = `"` + trimQuotes(text) + paragraphSeparator + trimQuotes(schemaDescription.Raw) + `"`
	}
	described, err := sjson.SetRaw(schema.Raw, "description", text)
	if err != nil {
		r.reject(description, err.Error())
	}
	return described
}
