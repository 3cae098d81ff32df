package translate_test

import (
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

func TestSettingsToOpenAI(t *testing.T) {
	const newLimit = `"max_tokens":null,"max_completion_tokens":9`
	const format = `{"type":"json_schema","schema":{"type":"object"}}`
	const responseFormat = `"response_format":{"type":"json_schema","json_schema":{"name":"response","strict":true,` +
		`"schema":{"type":"object"}}}`
	longID := `"` + strings.Repeat("u", 65) + `"`
	runRequestCases(t, protocol.OpenAI, []requestCase{
		{name: "the limit that Ollama reads"},
		{name: "OpenAI's limit", target: openAITarget, expected: newLimit},
		{name: "chosen limit", target: translate.Target{TokenLimitField: "max_completion_tokens"}, expected: newLimit},
		{name: "no limit", row: `"max_tokens":null`, rejectedField: "max_tokens"},
		{name: "sampling", row: `"temperature":1,"top_p":0.5`, expected: `"temperature":1,"top_p":0.5`},
		{name: "sampling dropped", target: translate.Target{Sampling: "drop"}, row: `"temperature":0,"top_k":3`},
		{name: "top_k", row: `"top_k":3`, rejectedField: "top_k"},
		{name: "top_k on Ollama", target: ollamaTarget, row: `"top_k":3`, rejectedField: "top_k"},
		{name: "top_k on vLLM", target: vllmTarget, row: `"top_k":3`, expected: `"top_k":3`},
		{name: "top_k sent", target: translate.Target{Sampling: "send"}, row: `"top_k":3`, expected: `"top_k":3`},
		{name: "stops", row: `"stop_sequences":["a","b","c","d","e"]`, expected: `"stop":["a","b","c","d","e"]`},
		{
			name: "too many stops", target: openAITarget, row: `"stop_sequences":["a","b","c","d","e"]`,
			rejectedField: "stop_sequences",
		},
		{name: "stop that is no string", row: `"stop_sequences":[1]`, rejectedField: "stop_sequences.0"},
		{name: "schema", row: `"output_config":{"format":` + format + `}`, expected: responseFormat},
		{name: "schema by its old name", row: `"output_format":` + format, expected: responseFormat},
		{
			name:     "effort",
			row:      `"thinking":{"type":"adaptive"},"output_config":{"effort":"xhigh"}`,
			expected: `"reasoning_effort":"xhigh"`,
		},
		{
			name:     "adaptive thinking",
			row:      `"thinking":{"type":"adaptive","display":"omitted"}`,
			expected: `"reasoning_effort":"medium"`,
		},
		{
			name: "small budget", row: `"thinking":{"type":"enabled","budget_tokens":1024}`,
			expected: `"reasoning_effort":"low"`,
		},
		{
			name:     "large budget on vLLM",
			target:   vllmTarget,
			row:      `"thinking":{"type":"enabled","budget_tokens":16384}`,
			expected: `"reasoning_effort":"high","chat_template_kwargs":{"enable_thinking":true}`,
		},
		{
			name:     "no thinking on llama.cpp",
			target:   llamaCppTarget,
			row:      `"thinking":{"type":"disabled"},"output_config":{"effort":"high"}`,
			expected: `"reasoning_effort":"none","chat_template_kwargs":{"enable_thinking":false}`,
		},
		{name: "unknown thinking", row: `"thinking":{"type":"hard"}`, rejectedField: "thinking.type"},
		{name: "user", row: `"metadata":{"user_id":"u"}`, expected: `"safety_identifier":"u"`},
		{name: "long user", row: `"metadata":{"user_id":` + longID + `}`, expected: `"user":` + longID},
		{name: "hints", row: `"cache_control":{"type":"ephemeral"},"diagnostics":{},"service_tier":"auto"`},
		{name: "container", row: `"container":"c"`, rejectedField: "container"},
		{name: "region", row: `"inference_geo":"us"`, rejectedField: "inference_geo"},
	})
}

func TestMessagesToOpenAI(t *testing.T) {
	const prefill = `"messages":[` + userMessage + `,{"role":"assistant","content":"{"}]`
	const pdf = `{"type":"document","title":"T","context":"C","source":{"type":"base64",` +
		`"media_type":"application/pdf","data":"JVBERi0x"}}`
	const link = `{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}`
	runRequestCases(t, protocol.OpenAI, []requestCase{
		{
			name:     "system",
			row:      `"system":[{"type":"text","text":"A","cache_control":{}},{"type":"text","text":"B"}]`,
			expected: `"messages":[{"role":"system","content":"A\n\nB"},` + userMessage + `]`,
		},
		{
			name:     "later system",
			row:      `"messages":[` + userMessage + `,{"role":"system","content":"A"}]`,
			expected: `"messages":[` + userMessage + `,{"role":"system","content":"A"}]`,
		},
		{name: "lone block", row: buildUserMessages(`{"type":"text","text":"hi","citations":[]}`)},
		{
			name: "earlier thinking",
			row: `"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"s"},` +
				`{"type":"text","text":"a"},{"type":"text","text":"b"}]},` + userMessage + `]`,
			expected: `"messages":[{"role":"assistant","content":"ab"},` + userMessage + `]`,
		},
		{name: "prefill", row: prefill, rejectedField: "messages.1"},
		{name: "prefill on llama.cpp, which repeats it", target: llamaCppTarget, row: prefill, rejectedField: "messages.1"},
		{
			name:     "prefill on vLLM",
			target:   vllmTarget,
			row:      prefill,
			expected: prefill + `,"continue_final_message":true,"add_generation_prompt":false`,
		},
		{
			name:     "linked image",
			row:      buildUserMessages(link),
			expected: buildUserMessages(`{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}`),
		},
		{
			name: "linked image on Ollama", target: ollamaTarget, row: buildUserMessages(link),
			rejectedField: "messages.0.content.0.source.url",
		},
		{
			name:          "local image",
			row:           buildUserMessages(`{"type":"image","source":{"type":"url","url":"file:///a.png"}}`),
			rejectedField: "messages.0.content.0.source.url",
		},
		{
			name:          "uploaded image",
			row:           buildUserMessages(`{"type":"image","source":{"type":"file","file_id":"f"}}`),
			rejectedField: "messages.0.content.0.source.type",
		},
		{
			name: "PDF",
			row:  buildUserMessages(pdf),
			expected: buildUserMessages(
				`{"type":"text","text":"C"},{"type":"file","file":{"filename":"T","file_data":"data:application/pdf;base64,` +
					`JVBERi0x"}}`,
			),
		},
		{
			name: "PDF on llama.cpp", target: llamaCppTarget, row: buildUserMessages(pdf),
			rejectedField: "messages.0.content.0.source",
		},
		{
			name:          "linked PDF",
			row:           buildUserMessages(`{"type":"document","source":{"type":"url","url":"https://example.com/a.pdf"}}`),
			rejectedField: "messages.0.content.0.source.type",
		},
		{
			name: "text document",
			row: buildUserMessages(
				`{"type":"document","title":"T","citations":{"enabled":false},` +
					`"source":{"type":"text","media_type":"text/plain","data":"D"}}`,
			),
			expected: buildUserMessages(`{"type":"text","text":"T"},{"type":"text","text":"D"}`),
		},
		{
			name: "document of blocks",
			row: buildUserMessages(`{"type":"document","source":{"type":"content","content":[{"type":"text",` +
				`"text":"D"}]}}`),
			expected: buildUserMessages(`{"type":"text","text":"D"}`),
		},
		{
			name: "citations",
			row: buildUserMessages(`{"type":"document","citations":{"enabled":true},` +
				`"source":{"type":"text","data":"D"}}`),
			rejectedField: "messages.0.content.0.citations",
		},
		{
			name: "search result", row: buildUserMessages(`{"type":"search_result"}`),
			rejectedField: "messages.0.content.0.type",
		},
	})
}

func TestToolsToOpenAI(t *testing.T) {
	const named = tools + `"tool_choice":{"type":"tool","name":"b"}`
	runRequestCases(t, protocol.OpenAI, []requestCase{
		{
			name:     "any, one at a time",
			row:      tools + `"tool_choice":{"type":"any","disable_parallel_tool_use":true}`,
			expected: functions + `"tool_choice":"required","parallel_tool_calls":false`,
		},
		{name: "named", row: named, expected: `"tools":[` + functionB + `],"tool_choice":"required"`},
		{name: "named on vLLM", target: vllmTarget, row: named, expected: functions + chooseB},
		{name: "named on Ollama", target: ollamaTarget, row: named, rejectedField: "tool_choice"},
		{name: "named but missing", row: tools + `"tool_choice":{"type":"tool","name":"c"}`, rejectedField: "tool_choice"},
		{name: "none", row: tools + `"tool_choice":{"type":"none"}`},
		{
			name:     "none on vLLM",
			target:   vllmTarget,
			row:      tools + `"tool_choice":{"type":"none"}`,
			expected: functions + `"tool_choice":"none"`,
		},
		{
			name: "server tool", row: `"tools":[{"type":"web_search_20250305","name":"web_search"}]`,
			rejectedField: "tools.0.type",
		},
		{
			name:          "deferred tool",
			row:           `"tools":[{"name":"a","input_schema":{},"defer_loading":true}]`,
			rejectedField: "tools.0.defer_loading",
		},
		{
			name:          "server call",
			row:           `"messages":[{"role":"assistant","content":[{"type":"server_tool_use"}]},` + userMessage + `]`,
			rejectedField: "messages.0.content.0.type",
		},
		{
			name: "calls and results",
			row: `"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"a","input":{"x":"\""},` +
				`"caller":{"type":"direct"}},{"type":"tool_use","id":"c2","name":"b","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"one"},` +
				`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]},
			{"type":"tool_result","tool_use_id":"c2","is_error":true,"content":"two"},{"type":"text","text":"hi"}]}]`,
			expected: `"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function",` +
				`"function":{"name":"a","arguments":"{\"x\":\"\\\"\"}"}},{"id":"c2","type":"function","function":{"name":"b",` +
				`"arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"c1","content":"one"},{"role":"tool","tool_call_id":"c2","content":"Error:\n\ntwo"},
			{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},` +
				`{"type":"text","text":"hi"}]}]`,
		},
	})
}
