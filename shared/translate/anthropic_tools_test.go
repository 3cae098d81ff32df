package translate_test

import (
	"regexp"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

func TestToolsToAnthropic(t *testing.T) {
	runRequestCases(t, protocol.Anthropic, []requestCase{
		{name: "required", row: functions + `"tool_choice":"required"`, expected: tools + `"tool_choice":{"type":"any"}`},
		{name: "named", row: functions + chooseB, expected: tools + `"tool_choice":{"type":"tool","name":"b"}`},
		{
			name:     "named on llama.cpp",
			target:   llamaCppTarget,
			row:      functions + chooseB,
			expected: `"tools":[` + toolB + `],"tool_choice":{"type":"tool","name":"b"}`,
		},
		{name: "named but missing", row: `"tools":[` + functionA + `],` + chooseB, rejectedField: "tool_choice"},
		{
			name:     "none",
			row:      functions + `"tool_choice":"none","parallel_tool_calls":false`,
			expected: tools + `"tool_choice":{"type":"none"}`,
		},
		{name: "none on llama.cpp", target: llamaCppTarget, row: functions + `"tool_choice":"none"`},
		{
			name:     "one at a time",
			row:      functions + `"parallel_tool_calls":false`,
			expected: tools + `"tool_choice":{"type":"auto","disable_parallel_tool_use":true}`,
		},
		{
			name: "allowed tools",
			row: functions + `"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"required",` +
				`"tools":[{"type":"function","function":{"name":"b"}}]}}`,
			expected: `"tools":[` + toolB + `],"tool_choice":{"type":"any"}`,
		},
		{
			name:     "no parameters",
			row:      `"tools":[{"type":"function","function":{"name":"a"}}]`,
			expected: `"tools":[{"name":"a","input_schema":{"type":"object","properties":{},"additionalProperties":false}}]`,
		},
		{
			name:     "untyped parameters",
			row:      `"tools":[{"type":"function","function":{"name":"a","parameters":{"properties":{}}}}]`,
			expected: `"tools":[{"name":"a","input_schema":{"type":"object","properties":{}}}]`,
		},
		{name: "free-form tool", row: `"tools":[{"type":"custom","custom":{"name":"a"}}]`, rejectedField: "tools.0.type"},
		{
			name: "calls and results",
			row: `"messages":[` + userMessage + `,{"role":"assistant","content":"\n\n","tool_calls":[
			{"id":"c1","type":"function","function":{"name":"a","arguments":"{\"x\": 1}"}},` +
				`{"id":"c2","type":"function","function":{"name":"b","arguments":""}}]},
			{"role":"tool","tool_call_id":"c1","name":"a","content":"one"},{"role":"tool","tool_call_id":"c2","content":""},` +
				userMessage + `]`,
			expected: `"messages":[` + userMessage + `,{"role":"assistant","content":[{"type":"tool_use","id":"c1",` +
				`"name":"a","input":{"x":1}},{"type":"tool_use","id":"c2","name":"b","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"one"}]},` +
				`{"type":"tool_result","tool_use_id":"c2","content":[]},{"type":"text","text":"hi"}]}]`,
		},
		{
			name: "broken arguments",
			row: `"messages":[{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"a",` +
				`"arguments":"{\"x\":"}}]},` + userMessage + `]`,
			rejectedField: "messages.0.tool_calls.0.function.arguments",
		},
	})
}

func TestSanitizedToolCallIDsStayPairedAndDistinct(t *testing.T) {
	row := buildRow(
		t,
		`"messages":[{"role":"assistant","tool_calls":[{"id":"f.a:0","function":{"name":"a"}},`+
			`{"id":"f:a.0","function":{"name":"a"}}]},
		{"role":"tool","tool_call_id":"f.a:0","content":"x"},{"role":"tool","tool_call_id":"f:a.0","content":"y"}]`,
	)
	_, out, err := translate.Request(chat, []byte(row), translate.Target{Dialect: protocol.Anthropic})
	if err != nil {
		t.Fatal(err)
	}
	calls := gjson.GetBytes(out, "messages.0.content.#.id")
	assertEqualJSON(t, gjson.GetBytes(out, "messages.1.content.#.tool_use_id").Raw, calls.Raw)
	first := calls.Get("0").Str
	second := calls.Get("1").Str
	if first == second || !anthropicIDPattern.MatchString(first) || !anthropicIDPattern.MatchString(second) {
		t.Fatalf("got ids %s", calls.Raw)
	}
}

var anthropicIDPattern = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
