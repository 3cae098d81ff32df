package rows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

var anthropic = Input{Format: FormatAnthropic}

func TestInvalidAnthropicParamsFailOnlyTheirRow(t *testing.T) {
	const good = `{"model":"claude","max_tokens":5,"messages":[{}],"stream":false,"speed":null,"future":1}`
	with := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for params, cause := range map[string]string{
		`null`:                       "params must be",
		`"hi"`:                       "params must be",
		with(`"claude"`, `null`):     "params.model",
		with(`"claude"`, `""`):       "params.model",
		with(`"future"`, `"Model"`):  `"model"`,
		with(`[{}]`, `null`):         "params.messages",
		with(`[{}]`, `[ ]`):          "params.messages",
		with(`[{}]`, `"hi"`):         "params.messages",
		with(`5`, `null`):            "params.max_tokens",
		with(`5`, `0`):               "params.max_tokens",
		with(`5`, `1.5`):             "params.max_tokens",
		with(`5`, `"5"`):             "params.max_tokens",
		with(`false`, `true`):        "stream",
		with(`d":null`, `d":"fast"`): "params.speed",
	} {
		got, summary := mustRead(
			t,
			`{"custom_id":"ok","params":`+good+"}\n"+`{"custom_id":"bad","params":`+params+"}\n"+`{"custom_id":"none"}`,
			anthropic,
		)
		assertEqual(
			t,
			summary.Models,
			ModelUse{Name: "claude", FirstLine: 1, Rows: 1},
			ModelUse{Name: "", FirstLine: 2, Rows: 2},
		)
		ok := ParseLine(got[0].JSON)
		bad := ParseLine(got[1].JSON)
		assertEqual(t, []string{ok.URL, ok.Model, bad.URL, bad.Model}, endpoint.Messages, "claude", endpoint.Messages, "")
		if CheckParams(ok.Body) != nil || !strings.Contains(fmt.Sprint(CheckParams(bad.Body)), cause) {
			t.Errorf("%s: got %v, expected %s", params, CheckParams(bad.Body), cause)
		}
	}
}

func TestInvalidAnthropicIDRejectsBatch(t *testing.T) {
	runInvalidInputCases(t, map[string]invalidInputCase{
		"id pattern":  {`{"custom_id":"a b","params":{}}`, anthropic, 1, CodeInvalidID, "requests[0]"},
		"as a file":   {`{"custom_id":"a","params":{}}`, withModel, 1, CodeMissingColumn, "/v1/messages/batches"},
		"no id":       {`{"params":{}}`, anthropic, 1, CodeMissingID, "requests[0]"},
		"repeated id": {`{"custom_id":"a"}` + "\n" + `{"custom_id":"a"}`, anthropic, 2, CodeDuplicateID, "requests[0]"},
	})
}
