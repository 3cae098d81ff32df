package translate_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/translate"
)

var dialects = []protocol.Dialect{protocol.OpenAI, protocol.Anthropic}

func FuzzRequest(f *testing.F) {
	targets := []translate.Target{{}, openAITarget, vllmTarget, llamaCppTarget, ollamaTarget}
	for seed := range 10 {
		row := []byte(encodeJSON(rapid.Custom(drawChat).Example(seed)))
		_, translated, _ := translate.Request(chat, row, translate.Target{Dialect: protocol.Anthropic})
		f.Add(row, uint8(seed))
		f.Add(translated, uint8(seed))
	}
	const format = `"response_format":{"type":"json_schema","json_schema":{"description":"a","schema":{ }}},"stop":"a"`
	const document = `{"type":"document","title":"T","source":{"type":"content","content":[{"type":"text","text":"D"}]}}`
	f.Add([]byte(buildRow(f, format)), uint8(0))
	f.Add([]byte(buildRow(f, buildUserMessages(document))), uint8(0))
	f.Fuzz(func(t *testing.T, row []byte, server uint8) {
		target := targets[int(server)%len(targets)]
		for _, target.Dialect = range dialects {
			_, out, err := translate.Request(endpointOf(otherDialect(target.Dialect)), row, target)
			if err != nil {
				if _, ok := errors.AsType[*translate.FieldError](err); !ok {
					t.Fatalf("got a %T: %v", err, err)
				}
				continue
			}
			if !json.Valid(out) || !json.Valid(row) {
				t.Fatalf("to %s: %s", target.Dialect, out)
			}
			err = rows.CheckParams(out)
			if target.Dialect == protocol.Anthropic && err != nil && !strings.Contains(err.Error(), "model") {
				t.Fatalf("%v: %s", err, out)
			}
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add([]byte(plainCompletion))
	f.Add([]byte(plainMessage))
	const message = `"reasoning":"a","refusal":"b","content":[{"type":"text","text":"a"}],` +
		`"tool_calls":[{"function":{"name":"a","arguments":"{\"a\":[1]}"}}]`
	const content = `{"type":"thinking","thinking":"a"},{"type":"tool_use","id":"c","name":"a","input":{"a":[1]}}`
	f.Add([]byte(buildCompletion(message, `"finish_reason":"length","stop_reason":"c"`)))
	f.Add([]byte(buildMessage(content, "tool_use")))
	f.Add([]byte(`{"error":{"message":"a","type":"b","code":1,"details":{"error_code":"c"}}}`))
	f.Add([]byte(`<title>a</title>`))
	f.Fuzz(func(t *testing.T, response []byte) {
		isOneLineJSON := func(out []byte) bool { return json.Valid(out) && !bytes.ContainsAny(out, "\r\n") }
		for _, from := range dialects {
			envelope := protocol.ConvertError(from, 500, response, "")
			if !isOneLineJSON(envelope) || gjson.GetBytes(envelope, "error.message").Str == "" {
				t.Fatalf("as an error: %s", envelope)
			}
			out, err := translate.Response(endpointOf(otherDialect(from)), from, response, now)
			if err != nil {
				continue
			}
			if !isOneLineJSON(out) {
				t.Fatalf("from %s: %s", from, out)
			}
			if _, err := translate.Response(endpointOf(from), otherDialect(from), out, now); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
	})
}
