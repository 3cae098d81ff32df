package translate

import "github.com/tidwall/gjson"

// toolChoice is a row's constraint on tool calls, in either dialect.
type toolChoice struct {
	mode         string          // Anthropic's value: auto, any, tool or none; empty if unset
	name         value           // the tool, for mode "tool"
	allowedTools map[string]bool // if not nil, no other tool may be called
	isSingleCall bool            // at most one call
}

func (c toolChoice) isForced() bool { return c.mode == "any" || c.mode == "tool" }

func (c toolChoice) allowsTool(tool string) bool {
	return c.mode != "none" && (c.mode != "tool" || c.name.Str == tool) && (c.allowedTools == nil || c.allowedTools[tool])
}

// checkToolChoice rejects a choice that the server, or the allowedCount tools that it allows,
// cannot satisfy.
func (t *translation) checkToolChoice(parsed toolChoice, choice value, allowedCount int) {
	if parsed.isForced() && allowedCount == 0 {
		t.reject(choice, "requires a tool that is not in tools")
	}
	if parsed.isForced() && t.target.Server == ServerOllama {
		t.reject(choice, "Ollama cannot be made to call a tool")
	}
}

func (r *reader) readOpenAIChoice(choice, parallel value) toolChoice {
	parsed := toolChoice{isSingleCall: parallel.Type == gjson.False}
	if choice.IsObject() {
		switch r.readTag(choice, "type") {
		case "function":
			parsed.mode = "tool"
			parsed.name = r.readFunctionName(choice)
			return parsed
		case "allowed_tools":
			var allowed, tools, mode value
			r.readStrict(choice, ignored("type"), required("allowed_tools", typeObject, &allowed))
			r.readStrict(allowed, required("mode", typeString, &mode), required("tools", typeArray, &tools))
			parsed.allowedTools = map[string]bool{}
			r.forEachElement(tools, func(tool value) { parsed.allowedTools[r.readFunctionName(tool).Str] = true })
			choice = mode
		default:
			r.rejectTag(choice, "type")
		}
	}
	switch {
	case !isSet(choice):
	case choice.Str == "auto" || choice.Str == "none":
		parsed.mode = choice.Str
	case choice.Str == "required":
		parsed.mode = "any"
	default:
		r.reject(choice, "must be auto, none, required or a function")
	}
	return parsed
}

func (r *reader) readFunctionName(reference value) (name value) {
	var function value
	r.readStrict(reference, ignored("type"), required("function", typeObject, &function))
	r.readLenient(function, required("name", typeString, &name))
	return name
}

func (r *reader) readAnthropicChoice(choice value) (parsed toolChoice) {
	if !isSet(choice) {
		return parsed
	}
	var single value
	parsed.mode = r.readTag(choice, "type")
	switch parsed.mode {
	case "auto", "any", "none":
		r.readStrict(choice, ignored("type"), optional("disable_parallel_tool_use", typeBool, &single))
	case "tool":
		r.readStrict(choice,
			ignored("type"),
			optional("disable_parallel_tool_use", typeBool, &single),
			required("name", typeString, &parsed.name),
		)
	default:
		r.rejectTag(choice, "type")
	}
	parsed.isSingleCall = single.Bool()
	return parsed
}
