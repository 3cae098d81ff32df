package translation

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v4"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

const (
	chatEndpoint     = "/v1/chat/completions"
	messagesEndpoint = "/v1/messages"
	schema           = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`
)

// Together, the rows of a dialect cover every field that translation writes.
var chatRows = []string{
	`{"model":"m","messages":[{"role":"user","content":"hi"}],"reasoning_effort":"none","temperature":1}`,
	`{"model":"m","messages":[{"role":"user","content":"hi"}],"tools":[{"type":"function","function":{"name":"a",
		"parameters":` + schema + `}}],"tool_choice":"none"}`,
	`{"model":"m","max_completion_tokens":50,"stop":["END"],"safety_identifier":"u","reasoning_effort":"high",
		"parallel_tool_calls":false,
	"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":` + schema + `}},
	"tools":[{"type":"function","function":{"name":"a","description":"A.","strict":true,"parameters":` + schema + `}}],
	"tool_choice":{"type":"function","function":{"name":"a"}},
	"messages":[{"role":"developer","content":"Be brief."},
	{"role":"user","content":[{"type":"text","text":"Look."},{"type":"image_url",
		"image_url":{"url":"https://example.com/a.png"}},
		{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},{"type":"file","file":{"filename":"a.pdf",
		"file_data":"data:application/pdf;base64,JVBERi0x"}}]},
	{"role":"assistant","content":"Calling.","tool_calls":[{"id":"c1","type":"function","function":{"name":"a",
		"arguments":"{\"city\":\"Oslo\"}"}}]},
	{"role":"tool","tool_call_id":"c1","content":"Rain."},{"role":"user","content":"And?"},{"role":"system",
		"content":"In French."}]}`,
}

var messagesRows = []string{
	`{"model":"m","max_tokens":50,"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}],
		"thinking":{"type":"disabled"}}`,
	`{"model":"m","max_tokens":50,"stop_sequences":["END"],"metadata":{"user_id":"u"},"thinking":{"type":"adaptive"},
	"output_config":{"effort":"max","format":{"type":"json_schema","schema":` + schema + `}},
	"tools":[{"name":"a","description":"A.","strict":true,"input_schema":` + schema + `}],"tool_choice":{"type":"tool",
		"name":"a","disable_parallel_tool_use":true},
	"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],
	"messages":[{"role":"user","content":[{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}},
		{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0x"}},
		{"type":"document","title":"T","source":{"type":"text","media_type":"text/plain","data":"D"}}]},
	{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"s"},{"type":"tool_use","id":"c1",
		"name":"a","input":{"city":"Oslo"}}]},
	{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","is_error":true,"content":[{"type":"text",
		"text":"Rain."},
		{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]}]}]}`,
}

var completions = []string{
	`{"choices":[{"message":{"content":"a"},"finish_reason":"stop","stop_reason":"END"}]}`,
	`{"id":"c","model":"m","choices":[{"message":{"refusal":"No."},"finish_reason":"stop"}]}`,
	`{"id":"c","model":"m","choices":[{"finish_reason":"tool_calls","message":{"reasoning":"Hm.","content":"a",
		"tool_calls":[{"id":"c1","function":{"name":"a","arguments":"{\"x\":1}"}}]}}],
	"usage":{"prompt_tokens":9,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":4},
		"completion_tokens_details":{"reasoning_tokens":2}}}`,
}

var messageResponses = []string{
	`{"content":[],"stop_reason":"refusal","stop_details":{"explanation":"No."}}`,
	`{"id":"c","model":"m","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"Hm."},{"type":"text",
		"text":"a"},{"type":"tool_use","id":"c1","name":"a","input":{"x":1}}],
	"usage":{"input_tokens":5,"cache_read_input_tokens":4,"output_tokens":5,
		"output_tokens_details":{"thinking_tokens":2}}}`,
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func decodeJSON[T any](body []byte) (v T) {
	err := json.Unmarshal(body, &v)
	return must(v, err)
}

func assertNoViolations(t *testing.T, body []byte, violations []string) {
	t.Helper()
	if len(violations) > 0 {
		t.Errorf("%q in %s", violations, body)
	}
}

func translateRequest(t *testing.T, endpoint string, row []byte, target translate.Target) []byte {
	t.Helper()
	_, out, err := translate.Request(endpoint, row, target)
	if err != nil {
		t.Fatalf("%v: %s", err, row)
	}
	return out
}

func TestRequestsMatchAnthropicTypes(t *testing.T) {
	for _, row := range chatRows {
		assertNoViolations(t, []byte(row), validateRequest[openai.ChatCompletionNewParams]([]byte(row)))
		// The SDK's types are those of this version.
		out := translateRequest(
			t,
			chatEndpoint,
			[]byte(row),
			translate.Target{Dialect: protocol.Anthropic, AnthropicVersion: "2026-10-21"},
		)
		assertNoViolations(t, out, validateRequest[anthropic.MessageNewParams](out))
	}
}

func TestRequestsMatchOpenAITypes(t *testing.T) {
	for _, row := range messagesRows {
		assertNoViolations(t, []byte(row), validateRequest[anthropic.MessageNewParams]([]byte(row)))
		for _, server := range []string{"", translate.ServerOpenAI} {
			out := translateRequest(t, messagesEndpoint, []byte(row), translate.Target{Dialect: protocol.OpenAI, Server: server})
			assertNoViolations(t, out, validateRequest[openai.ChatCompletionNewParams](out))
		}
	}
}

func TestMessagesMatchAnthropicTypesAndRoundTrip(t *testing.T) {
	for _, completion := range completions {
		out := must(translate.Response(messagesEndpoint, protocol.OpenAI, []byte(completion), time.Now()))
		assertNoViolations(t, out, validateResponse[anthropic.Message](out))

		userMessage := anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))
		next := anthropic.MessageNewParams{
			Model:     "m",
			MaxTokens: 9,
			Messages:  []anthropic.MessageParam{userMessage, decodeJSON[anthropic.Message](out).ToParam(), userMessage},
		}
		translateRequest(t, messagesEndpoint, must(json.Marshal(next)), translate.Target{Dialect: protocol.OpenAI})
	}
}

func TestCompletionsMatchOpenAITypesAndRoundTrip(t *testing.T) {
	for _, message := range messageResponses {
		out := must(translate.Response(chatEndpoint, protocol.Anthropic, []byte(message), time.Now()))
		// OpenAI has no field for reasoning. Other servers use reasoning_content.
		assertNoViolations(
			t,
			out,
			slices.DeleteFunc(validateResponse[openai.ChatCompletion](out), func(violation string) bool {
				return violation == ".choices.0.message.reasoning_content is unknown"
			}),
		)

		userMessage := openai.UserMessage("hi")
		next := openai.ChatCompletionNewParams{
			Model: "m",
			Messages: []openai.ChatCompletionMessageParamUnion{
				userMessage,
				decodeJSON[openai.ChatCompletion](out).Choices[0].Message.ToParam(),
				userMessage,
			},
		}
		translateRequest(t, chatEndpoint, must(json.Marshal(next)), translate.Target{Dialect: protocol.Anthropic})
	}
}

func TestErrorsMatchBothSDKTypes(t *testing.T) {
	// Anthropic documents types for 409 and 413 that its SDK's union lacks.
	for _, status := range []int{400, 401, 402, 403, 404, 429, 500, 503, 504, 529} {
		for _, body := range []string{
			`{"error":{"message":"a","type":"b","code":400}}`,
			`{"error":{"message":"a","code":"c"}}`,
			`<html>a</html>`,
		} {
			out := protocol.ConvertError(protocol.Anthropic, status, []byte(body), "req")
			assertNoViolations(t, out, validateResponse[anthropic.ErrorResponse](out))
			out = protocol.ConvertError(protocol.OpenAI, status, []byte(body), "req")
			assertNoViolations(
				t,
				out,
				validateResponse[openai.ErrorObject](decodeJSON[map[string]json.RawMessage](out)["error"]),
			)
		}
	}
}
