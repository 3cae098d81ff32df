package translate_test

import (
	"bytes"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

type responseCase struct {
	name, response string
	path, expected string // the expected JSON at a gjson path of the translation
	rejectedField  string // set if an error is expected
}

func runResponseCases(t *testing.T, from protocol.Dialect, cases []responseCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			out, err := translate.Response(endpointOf(otherDialect(from)), from, []byte(c.response), now)
			if c.rejectedField != "" {
				assertFieldError(t, err, c.rejectedField)
				return
			}
			if err != nil || bytes.ContainsRune(out, '\n') {
				t.Fatalf("got %s, %v; expected one line", out, err)
			}
			assertEqualJSON(t, gjson.GetBytes(out, c.path).Raw, c.expected)
		})
	}
}

func buildCompletion(message, rest string) string {
	return `{"id":"c","model":"m","choices":[{"message":{` + message + `},` + rest + `}]}`
}

func buildMessage(content, stopReason string) string {
	return `{"id":"c","model":"m","content":[` + content + `],"stop_reason":"` + stopReason + `"}`
}

func TestResponsesFromOpenAI(t *testing.T) {
	const stop, stopped = `"finish_reason":"stop"`, `[stop_reason,stop_sequence]`
	call := func(arguments string) string {
		return `"content":"","tool_calls":[{"id":"c1","type":"function","function":{"name":"a","arguments":` + arguments +
			`}}]`
	}
	runResponseCases(t, protocol.OpenAI, []responseCase{
		{
			name: "whole",
			path: "@this",
			response: `{"id":"c","model":"m","timings":{},"choices":[{"finish_reason":"stop","message":{"content":"hi"}}],
			"usage":{"prompt_tokens":100,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":60,` +
				`"cache_write_tokens":10},"completion_tokens_details":{"reasoning_tokens":5}}}`,
			expected: `{"id":"c","type":"message","role":"assistant","model":"m","content":[{"type":"text","text":"hi",` +
				`"citations":null}],
			"stop_reason":"end_turn","stop_sequence":null,"stop_details":null,"container":null,"diagnostics":null,
			"usage":{"input_tokens":30,"cache_read_input_tokens":60,"cache_creation_input_tokens":10,"output_tokens":20,` +
				`"output_tokens_details":{"thinking_tokens":5},
			"cache_creation":null,"inference_geo":null,"server_tool_use":null,"service_tier":null,"speed":null}}`,
		},
		{
			name:     "vLLM's reasoning",
			response: buildCompletion(`"reasoning":"hm","reasoning_content":"hm","content":"a"`, stop),
			path:     `[content.#.type,content.0.thinking]`,
			expected: `[["thinking","text"],"hm"]`,
		},
		{
			name:     "llama.cpp's reasoning",
			response: buildCompletion(`"reasoning_content":"hm"`, `"finish_reason":"length"`),
			path:     `[stop_reason,content]`,
			expected: `["max_tokens",[{"type":"thinking","thinking":"hm","signature":""}]]`,
		},
		{
			name:     "parts",
			response: buildCompletion(`"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]`, stop),
			path:     `content.#.text`,
			expected: `["a","b"]`,
		},
		{
			name:     "vLLM's stop string",
			response: buildCompletion(`"content":"a"`, stop+`,"stop_reason":"END"`),
			path:     stopped,
			expected: `["stop_sequence","END"]`,
		},
		{
			name:     "vLLM's stop token",
			response: buildCompletion(`"content":"a"`, stop+`,"stop_reason":128009`),
			path:     stopped,
			expected: `["end_turn",null]`,
		},
		{
			name:     "call that says stop",
			response: buildCompletion(call(`"{\n\"x\": 12345678901234567890}"`), stop),
			path:     `[stop_reason,content.#,content.0.input.x.@tostr]`,
			expected: `["tool_use",1,"12345678901234567890"]`,
		},
		{
			name:     "arguments as an object",
			response: buildCompletion(call("{\n\"x\":1}"), stop),
			path:     `content.0.input`,
			expected: `{"x":1}`,
		},
		{
			name:     "call truncated",
			response: buildCompletion(call(`"{\"x\":"`), `"finish_reason":"length"`),
			path:     `[stop_reason,content.0.input]`,
			expected: `["max_tokens",{}]`,
		},
		{
			name:          "broken arguments",
			response:      buildCompletion(call(`"{\"x\":"`), stop),
			rejectedField: "choices.0.message.tool_calls.0.function.arguments",
		},
		{
			name:     "refusal",
			response: buildCompletion(`"refusal":"No."`, stop),
			path:     `[stop_reason,stop_details.explanation]`,
			expected: `["refusal","No."]`,
		},
		{
			name:     "filter",
			response: buildCompletion(``, `"finish_reason":"content_filter"`),
			path:     `[stop_reason,content]`,
			expected: `["refusal",[]]`,
		},
		{
			name: "aborted", response: buildCompletion(`"content":"a"`, `"finish_reason":"abort"`),
			rejectedField: "choices.0.finish_reason",
		},
		{name: "sound", response: buildCompletion(`"audio":{}`, stop), rejectedField: "choices.0.message.audio"},
		{name: "two choices", response: `{"choices":[{"message":{}},{"message":{}}]}`, rejectedField: "choices"},
		{name: "an error with status 200", response: `{"error":{"message":"busy"}}`, rejectedField: "choices"},
		{name: "a page", response: `<html>`, rejectedField: "body"},
	})
}

func TestMissingIDsAreGenerated(t *testing.T) {
	out, err := translate.Response(
		messages,
		protocol.OpenAI,
		[]byte(`{"choices":[{"message":{"tool_calls":[{"function":{"name":"a"}},{"id":"","function":{"name":"a"}}]}}]}`),
		now,
	)
	id := gjson.GetBytes(out, "id").Str
	first := gjson.GetBytes(out, "content.0.id").Str
	second := gjson.GetBytes(out, "content.1.id").Str
	if err != nil || first == second || !anthropicIDPattern.MatchString(id) || !anthropicIDPattern.MatchString(first) ||
		!anthropicIDPattern.MatchString(second) {
		t.Fatalf("got %s, %v", out, err)
	}
}

func TestResponsesFromAnthropic(t *testing.T) {
	const text, call = `{"type":"text","text":"a"}`,
		"{\"type\":\"tool_use\",\"id\":\"c1\",\"name\":\"a\",\"input\":{\n\"x\": \"a b\"}}"
	const finishReason = "choices.0.finish_reason"
	runResponseCases(t, protocol.Anthropic, []responseCase{
		{
			name: "whole",
			path: "@this",
			response: `{"id":"c","model":"m","stop_reason":"end_turn","content":[{"type":"thinking","thinking":"hm"},` +
				`{"type":"redacted_thinking"},` + text + `,` + text + `],
			"usage":{"input_tokens":30,"cache_read_input_tokens":60,"cache_creation_input_tokens":10,"output_tokens":20,` +
				`"output_tokens_details":{"thinking_tokens":5}}}`,
			expected: `{"id":"c","object":"chat.completion","created":1800000000,"model":"m",
			"choices":[{"index":0,"finish_reason":"stop","logprobs":null,"message":{"role":"assistant","content":"aa",` +
				`"refusal":null,"reasoning_content":"hm"}}],
			"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120,` +
				`"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":10},` +
				`"completion_tokens_details":{"reasoning_tokens":5}}}`,
		},
		{
			name:     "call",
			response: buildMessage(call, "tool_use"),
			path:     `choices.0.[finish_reason,message.content,message.tool_calls]`,
			expected: `["tool_calls",null,[{"id":"c1","type":"function","function":{"name":"a",` +
				`"arguments":"{\"x\":\"a b\"}"}}]]`,
		},
		{name: "call truncated", response: buildMessage(call, "max_tokens"), path: finishReason, expected: `"length"`},
		{name: "stop sequence", response: buildMessage(text, "stop_sequence"), path: finishReason, expected: `"stop"`},
		{
			name: "full context", response: buildMessage(text, "model_context_window_exceeded"), path: finishReason,
			expected: `"length"`,
		},
		{
			name:     "refusal",
			response: `{"content":[],"stop_reason":"refusal","stop_details":{"explanation":"No."}}`,
			path:     `choices.0.[finish_reason,message.refusal]`,
			expected: `["content_filter","No."]`,
		},
		{name: "paused", response: buildMessage(text, "pause_turn"), rejectedField: "stop_reason"},
		{name: "schema failed", response: buildMessage(text, "schema_enforcement_failed"), rejectedField: "stop_reason"},
		{
			name: "server call", response: buildMessage(`{"type":"server_tool_use"}`, "end_turn"),
			rejectedField: "content.0.type",
		},
		{name: "an error with status 200", response: `{"type":"error","error":{}}`, rejectedField: "content"},
	})
}
