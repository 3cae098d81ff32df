package translate

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/protocol"
)

func (t *translation) writeAnthropicTools(tools, choice, parallel value) {
	constraint := t.readOpenAIChoice(choice, parallel)
	writtenCount := 0
	allowedCount := 0
	t.forEachElement(tools, func(tool value) {
		if t.readTag(tool, "type") != "function" {
			t.rejectTag(tool, "type")
		}
		var function, name, description, parameters, strict value
		t.readStrict(tool, ignored("type"), required("function", typeObject, &function), ignored("cache_control"))
		t.readStrict(function,
			required("name", typeString, &name),
			optional("description", typeString, &description),
			optional("parameters", typeObject, &parameters),
			optional("strict", typeBool, &strict),
		)
		if constraint.allowsTool(name.Str) {
			allowedCount++
		} else if constraint.allowedTools != nil || t.target.isServer(ServerLlamaCpp, ServerOllama) {
			return // tool_choice cannot exclude this tool, so it is omitted from tools
		}
		writtenCount++
		if writtenCount == 1 {
			t.writeItem(`"tools":[`)
		}
		t.writeItem(`{"name":`, name.Raw)
		t.writeMember("description", description)
		t.writeItem(`"input_schema":`, buildInputSchema(parameters))
		t.writeMember("strict", strict)
		t.writeCacheControl(tool)
		t.write(`}`)
	})
	t.checkToolChoice(constraint, choice, allowedCount)
	if writtenCount > 0 {
		t.write(`]`)
		t.writeAnthropicToolChoice(constraint)
	}
}

// buildInputSchema makes explicit what OpenAI assumes: that the arguments are an object.
func buildInputSchema(parameters value) string {
	switch {
	case isEmpty(parameters):
		return `{"type":"object","properties":{},"additionalProperties":false}`
	case !parameters.Get("type").Exists():
		return `{"type":"object",` + parameters.Raw[1:]
	default:
		return parameters.Raw
	}
}

func (t *translation) writeAnthropicToolChoice(constraint toolChoice) {
	if constraint.mode == "" {
		if !constraint.isSingleCall {
			return
		}
		constraint.mode = "auto"
	}
	t.writeItem(`"tool_choice":{"type":"`, constraint.mode, `"`)
	t.writeMember("name", constraint.name)
	if constraint.isSingleCall && constraint.mode != "none" {
		t.writeItem(`"disable_parallel_tool_use":true`)
	}
	t.write(`}`)
}

func (t *translation) writeAnthropicToolUse(call value) {
	if kind := t.readTag(call, "type"); kind != "function" && kind != "" {
		t.rejectTag(call, "type")
	}
	var id, function, name, arguments value
	t.readStrict(call,
		ignored("type"),
		ignored("index"),
		required("id", typeString, &id),
		required("function", typeObject, &function),
	)
	t.readStrict(function, required("name", typeString, &name), optional("arguments", typeString|typeObject, &arguments))
	input, ok := parseToolInput(arguments)
	if !ok {
		t.reject(arguments, messageNotAnObject)
	}
	t.writeItem(`{"type":"tool_use","id":"`, sanitizeToolUseID(id.Str), `","name":`, name.Raw, `,"input":`, input, `}`)
}

func (t *translation) writeAnthropicToolResult(message value) {
	var id, content value
	// The name, which some clients add, repeats that of the call.
	t.readStrict(message,
		ignored("role"),
		ignored("name"),
		required("tool_call_id", typeString, &id),
		optional("content", typeString|typeArray, &content),
	)
	t.writeItem(`{"type":"tool_result","tool_use_id":"`, sanitizeToolUseID(id.Str), `","content":[`)
	t.writeAnthropicBlocks(content)
	t.write(`]}`)
}

const messageNotAnObject = "must hold a JSON object, as Anthropic's tool input does"

// parseToolInput returns a call's arguments as an object. Some servers send them as
// one already, or send nothing for a tool without parameters.
func parseToolInput(arguments value) (input string, ok bool) {
	switch {
	case arguments.IsObject():
		return compactJSON(arguments.Raw), true
	case isBlank(arguments):
		return "{}", true
	case protocol.IsJSON([]byte(arguments.Str)) && gjson.Parse(arguments.Str).IsObject():
		return compactJSON(arguments.Str), true
	default:
		return "{}", false
	}
}

// sanitizeToolUseID replaces the characters that Anthropic rejects in an ID. A hash suffix
// distinguishes IDs that differ only in those characters.
func sanitizeToolUseID(id string) string {
	sanitized := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, id)
	if sanitized == id && id != "" {
		return id
	}
	return sanitized + "_" + strconv.FormatUint(xxh3.HashString(id), 36)
}
