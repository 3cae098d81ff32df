package translate_test

import (
	"testing"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

// The same two tools in each dialect.
const (
	functionA = `{"type":"function","function":{"name":"a","description":"First.","parameters":{"type":"object"},` +
		`"strict":true}}`
	functionB   = `{"type":"function","function":{"name":"b","parameters":{"type":"object"}}}`
	functions   = `"tools":[` + functionA + `,` + functionB + `],`
	toolA       = `{"name":"a","description":"First.","input_schema":{"type":"object"},"strict":true}`
	toolB       = `{"name":"b","input_schema":{"type":"object"}}`
	tools       = `"tools":[` + toolA + `,` + toolB + `],`
	chooseB     = `"tool_choice":{"type":"function","function":{"name":"b"}}`
	userMessage = `{"role":"user","content":"hi"}`
)

var (
	openAITarget   = translate.Target{Server: translate.ServerOpenAI}
	vllmTarget     = translate.Target{Server: translate.ServerVLLM}
	llamaCppTarget = translate.Target{Server: translate.ServerLlamaCpp}
	ollamaTarget   = translate.Target{Server: translate.ServerOllama}
)

func TestSettingsToAnthropic(t *testing.T) {
	current := translate.Target{AnthropicVersion: "2026-10-21"}
	const schema = `"response_format":{"type":"json_schema","json_schema":{"name":"n","strict":true,` +
		`"schema":{"type":"object"}}}`
	runRequestCases(t, protocol.Anthropic, []requestCase{
		{name: "newer limit wins", row: `"max_completion_tokens":5`, expected: `"max_tokens":5`},
		{name: "default limit", row: `"max_tokens":null`, expected: `"max_tokens":8192`},
		{
			name:     "upstream's limit",
			target:   translate.Target{DefaultMaxTokens: 70},
			row:      `"max_tokens":null`,
			expected: `"max_tokens":70`,
		},
		{name: "sampling", row: `"temperature":0,"top_p":0.5,"top_k":3`, expected: `"temperature":0,"top_p":0.5,"top_k":3`},
		{name: "temperature 1 alone", row: `"temperature":1`, expected: `"temperature":1`},
		{name: "top_p 1 is omitted", row: `"temperature":0.3,"top_p":1`, expected: `"temperature":0.3`},
		{name: "temperature 1 is omitted", row: `"temperature":1,"top_p":0.3`, expected: `"top_p":0.3`},
		{
			name:     "neither is omitted on llama.cpp",
			target:   llamaCppTarget,
			row:      `"temperature":1,"top_p":1`,
			expected: `"temperature":1,"top_p":1`,
		},
		{name: "temperature above 1", row: `"temperature":1.5`, rejectedField: "temperature"},
		{name: "sampling on the current version", target: current, row: `"temperature":0`, rejectedField: "temperature"},
		{name: "default sampling on the current version", target: current, row: `"temperature":1,"top_p":1.0`},
		{name: "sampling dropped", target: translate.Target{Sampling: "drop"}, row: `"temperature":1.5,"top_p":0.5`},
		{
			name: "sampling sent", target: translate.Target{Sampling: "send"}, row: `"temperature":1.5`,
			expected: `"temperature":1.5`,
		},
		{name: "one stop", row: `"stop":"END"`, expected: `"stop_sequences":["END"]`},
		{name: "stops", row: `"stop":["a","b"]`, expected: `"stop_sequences":["a","b"]`},
		{name: "blank stop", row: `"stop":["a","\n"]`, rejectedField: "stop.1"},
		{name: "lone blank stop", row: `"stop":"\n"`, rejectedField: "stop"},
		{name: "user", row: `"user":"old","safety_identifier":"new"`, expected: `"metadata":{"user_id":"new"}`},
		{
			name: "hints",
			row:  `"store":true,"metadata":{"a":"b"},"prediction":{},"service_tier":"flex","prompt_cache_key":"k"`,
		},
		{
			name: "fields at their defaults",
			row: `"n":1,"presence_penalty":0.0,"logprobs":false,"logit_bias":{},"seed":null,"stream":false,"stop":[],` +
				`"tools":[],"response_format":{"type":"text"}`,
		},
		{name: "n", row: `"n":2`, rejectedField: "n"},
		{name: "seed", row: `"seed":0`, rejectedField: "seed"},
		{name: "penalty", row: `"frequency_penalty":0.1`, rejectedField: "frequency_penalty"},
		{name: "logprobs", row: `"logprobs":true`, rejectedField: "logprobs"},
		{name: "bias", row: `"logit_bias":{"1":2}`, rejectedField: "logit_bias"},
		{name: "audio", row: `"modalities":["text","audio"]`, rejectedField: "modalities"},
		{name: "web search", row: `"web_search_options":{}`, rejectedField: "web_search_options"},
		{name: "json mode", row: `"response_format":{"type":"json_object"}`, rejectedField: "response_format.type"},
		{
			name: "schema and effort",
			row:  schema + `,"reasoning_effort":"high"`,
			expected: `"thinking":{"type":"adaptive"},"output_config":{"effort":"high","format":{"type":"json_schema",` +
				`"schema":{"type":"object"}}}`,
		},
		{
			name: "schema's description",
			row: `"response_format":{"type":"json_schema","json_schema":{"description":"Outer.",` +
				`"schema":{"description":"Inner."}}}`,
			expected: `"output_config":{"format":{"type":"json_schema","schema":{"description":"Outer.\n\nInner."}}}`,
		},
		{name: "schema on llama.cpp", target: llamaCppTarget, row: schema, rejectedField: "response_format"},
		{name: "no reasoning", row: `"reasoning_effort":"none"`, expected: `"thinking":{"type":"disabled"}`},
		{
			name:     "minimal reasoning",
			row:      `"reasoning_effort":"minimal"`,
			expected: `"thinking":{"type":"adaptive"},"output_config":{"effort":"low"}`,
		},
		{name: "unknown effort", row: `"reasoning_effort":"lots"`, rejectedField: "reasoning_effort"},
	})
}

func TestMessagesToAnthropic(t *testing.T) {
	const hello, helloBlocks = `{"role":"assistant","content":"hello"}`,
		`{"role":"assistant","content":[{"type":"text","text":"hello"}]}`
	const later = `{"role":"system","content":"Now in French."}`
	const pdf = `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0x"}`
	image := func(url string) string {
		return buildUserMessages(`{"type":"image_url","image_url":{"detail":"low","url":"` + url + `"}}`)
	}
	runRequestCases(t, protocol.Anthropic, []requestCase{
		{
			name: "system",
			row: `"messages":[{"role":"system","content":"A"},{"role":"system","content":""},` + userMessage +
				`,{"role":"developer","content":[{"type":"text","text":"B"}]}]`,
			expected: `"system":"A\n\nB"`,
		},
		{
			name:     "later system stays in place",
			row:      `"messages":[` + userMessage + `,` + hello + `,` + userMessage + `,` + later + `]`,
			expected: `"messages":[` + userMessage + `,` + helloBlocks + `,` + userMessage + `,` + later + `]`,
		},
		{
			name:          "system after an assistant turn",
			row:           `"messages":[` + userMessage + `,` + hello + `,` + later + `,` + userMessage + `]`,
			rejectedField: "messages.2",
		},
		{name: "system alone", row: `"messages":[` + later + `]`, rejectedField: "messages"},
		{name: "final assistant", row: `"messages":[` + userMessage + `,` + hello + `]`, rejectedField: "messages.1"},
		{
			name: "an SDK's copy of a response",
			row: `"messages":[` + userMessage + `,{"role":"assistant","content":null,"refusal":"hello","audio":null,` +
				`"annotations":[],"reasoning":"hm"},` + userMessage + `]`,
			expected: `"messages":[` + userMessage + `,` + helloBlocks + `,` + userMessage + `]`,
		},
		{
			name: "speaker's name", row: `"messages":[{"role":"user","name":"x","content":"hi"}]`,
			rejectedField: "messages.0.name",
		},
		{name: "empty turn", row: `"messages":[{"role":"user","content":" "}]`, rejectedField: "messages.0.content"},
		{
			name:     "empty part",
			row:      buildUserMessages(`{"type":"text","text":""},{"type":"text","text":"a"}`),
			expected: buildUserMessages(`{"type":"text","text":"a"}`),
		},
		{
			name:     "linked image",
			row:      image("https://example.com/a.png"),
			expected: buildUserMessages(`{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}`),
		},
		{
			name:     "inline image",
			row:      image(`data:image\/JPG;name=a;base64,AA\/A`),
			expected: buildUserMessages(`{"type":"image","source":{"type":"base64","media_type":"image/jpeg","data":"AA/A"}}`),
		},
		{
			name: "other image type", row: image("data:image/tiff;base64,AAAA"),
			rejectedField: "messages.0.content.0.image_url.url",
		},
		{name: "local image", row: image("file:///a.png"), rejectedField: "messages.0.content.0.image_url.url"},
		{
			name: "PDF",
			row: buildUserMessages(`{"type":"file","file":{"filename":"a.pdf",` +
				`"file_data":"data:application/pdf;base64,JVBERi0x"}}`),
			expected: buildUserMessages(pdf + `,"title":"a.pdf"}`),
		},
		{
			name: "bare PDF", row: buildUserMessages(`{"type":"file","file":{"file_data":"JVBERi0x"}}`),
			expected: buildUserMessages(pdf + `}`),
		},
		{
			name:          "other file",
			row:           buildUserMessages(`{"type":"file","file":{"file_data":"data:application/zip;base64,AAAA"}}`),
			rejectedField: "messages.0.content.0.file.file_data",
		},
		{
			name: "file id", row: buildUserMessages(`{"type":"file","file":{"file_id":"file-1"}}`),
			rejectedField: "messages.0.content.0.file.file_id",
		},
		{
			name: "sound", row: buildUserMessages(`{"type":"input_audio","input_audio":{}}`),
			rejectedField: "messages.0.content.0.type",
		},
	})
}
