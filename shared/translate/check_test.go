package translate_test

import (
	"testing"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

func assertFieldErrorOrNil(t *testing.T, err error, field string) {
	t.Helper()
	if field != "" {
		assertFieldError(t, err, field)
	} else if err != nil {
		t.Fatal(err)
	}
}

func TestCheckResponseDetectsIgnoredFields(t *testing.T) {
	const use, call = `{"type":"tool_use","name":"a"}`, `"tool_calls":[{"function":{"name":"a"}}]`
	const schema, stop = `"response_format":{"type":"json_schema"}`, `"finish_reason":"stop"`
	for _, c := range []struct{ name, endpoint, row, response, field string }{
		{"no choice", messages, `"tools":[]`, buildMessage(use+`,`+use, "tool_use"), ""},
		{"forced and called", messages, `"tool_choice":{"type":"any"}`, buildMessage(use, "tool_use"), ""},
		{"forced and truncated", messages, `"tool_choice":{"type":"any"}`, buildMessage(``, "max_tokens"), ""},
		{"forced and ignored", messages, `"tool_choice":{"type":"any"}`, buildMessage(``, "end_turn"), "tool_choice"},
		{
			"two calls", messages, `"tool_choice":{"type":"auto","disable_parallel_tool_use":true}`,
			buildMessage(use+`,`+use, "tool_use"), "tool_choice.disable_parallel_tool_use",
		},
		{"required and ignored", chat, `"tool_choice":"required"`, buildCompletion(`"content":"a"`, stop), "tool_choice"},
		{"another tool", chat, chooseB, buildCompletion(call, `"finish_reason":"tool_calls"`), "tool_choice"},
		{
			"forbidden tool", chat, `"tool_choice":"none"`, buildCompletion(call, `"finish_reason":"tool_calls"`), "tool_choice",
		},
		{"schema followed", chat, schema, buildCompletion(`"content":"{}"`, stop), ""},
		{"schema truncated", chat, schema, buildCompletion(`"content":"{"`, `"finish_reason":"length"`), ""},
		{"schema ignored", chat, schema, buildCompletion(`"content":"Sure!"`, stop), "response_format"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assertFieldErrorOrNil(
				t,
				translate.CheckResponse(c.endpoint, []byte(buildRow(t, c.row)), []byte(c.response)),
				c.field,
			)
		})
	}
}

func TestCheckServerDetectsSkippedPDF(t *testing.T) {
	target := translate.Target{Dialect: protocol.Anthropic}
	pdf := []byte(buildRow(t, buildUserMessages(`{"type":"file","file":{"file_data":"JVBERi0x"}}`)))
	assertFieldError(t, translate.CheckServer(chat, pdf, target, "llama.cpp"), "messages.0.content.0.file")
	assertFieldErrorOrNil(t, translate.CheckServer(chat, pdf, target, "cloudflare"), "")
	assertFieldErrorOrNil(t, translate.CheckServer(chat, []byte(minimalRow), target, "llama.cpp"), "")
}
