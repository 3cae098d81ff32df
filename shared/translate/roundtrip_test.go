package translate_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

type jsonObject = map[string]any

func encodeJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// anyText draws non-blank text with many characters that JSON escapes.
var anyText = rapid.Custom(func(t *rapid.T) string {
	prefix := rapid.String().Draw(t, "prefix")
	middle := rapid.SampledFrom([]string{"a", `"`, `\`, "]}", "😀", "<\n"}).Draw(t, "middle")
	return prefix + middle + rapid.String().Draw(t, "suffix")
})

func setOptionally(t *rapid.T, o jsonObject, name string, v any) {
	if rapid.Bool().Draw(t, name) {
		o[name] = v
	}
}

var anyPart = rapid.Custom(func(t *rapid.T) jsonObject {
	data := rapid.StringMatching(`[A-Za-z0-9+/]{4,12}`).Draw(t, "data")
	return rapid.SampledFrom([]jsonObject{
		{"type": "text", "text": anyText.Draw(t, "text")},
		{"type": "image_url", "image_url": jsonObject{"url": "data:image/png;base64," + data}},
		{"type": "image_url", "image_url": jsonObject{"url": "https://example.com/" + data}},
		{
			"type": "file",
			"file": jsonObject{"filename": anyText.Draw(t, "name"), "file_data": "data:application/pdf;base64," + data},
		},
	}).Draw(t, "part")
})

func drawAssistant(t *rapid.T) (turn jsonObject, results []jsonObject) {
	turn = jsonObject{"role": "assistant", "content": anyText.Draw(t, "response")}
	var calls []jsonObject
	for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
		id := fmt.Sprint("call_", i)
		arguments := encodeJSON(rapid.MapOfN(anyText, anyText, 0, 2).Draw(t, "arguments"))
		calls = append(calls, jsonObject{"id": id, "type": "function", "function": jsonObject{"name": "a",
			"arguments": arguments}})
		results = append(results, jsonObject{"role": "tool", "tool_call_id": id, "content": anyText.Draw(t, "result")})
	}
	if calls != nil {
		turn["tool_calls"] = calls
		setOptionally(t, turn, "content", nil)
	}
	return turn, results
}

func drawUser(t *rapid.T) jsonObject {
	turn := jsonObject{"role": "user", "content": anyText.Draw(t, "question")}
	setOptionally(t, turn, "content", rapid.SliceOfN(anyPart, 2, 4).Draw(t, "parts"))
	return turn
}

// drawChat draws a row that both dialects can represent without loss.
func drawChat(t *rapid.T) jsonObject {
	var turns []jsonObject
	if rapid.Bool().Draw(t, "system") {
		turns = append(turns, jsonObject{"role": "system", "content": anyText.Draw(t, "rules")})
	}
	turns = append(turns, drawUser(t))
	for range rapid.IntRange(0, 3).Draw(t, "rounds") {
		turn, results := drawAssistant(t)
		turns = append(append(turns, turn), results...)
		if results == nil || rapid.Bool().Draw(t, "remark") {
			turns = append(turns, drawUser(t))
		}
	}
	row := jsonObject{
		"model":                 anyText.Draw(t, "model"),
		"max_completion_tokens": rapid.IntRange(1, 1e6).Draw(t, "limit"),
		"messages":              turns,
	}
	schema := jsonObject{"type": "object", "description": anyText.Draw(t, "schema")}
	setOptionally(t, row, "temperature", rapid.Float64Range(0, 0.99).Draw(t, "temperature"))
	setOptionally(t, row, "top_p", rapid.Float64Range(0, 0.99).Draw(t, "top_p"))
	setOptionally(t, row, "stop", rapid.SliceOfN(anyText, 1, 4).Draw(t, "stops"))
	setOptionally(t, row, "safety_identifier", "someone")
	setOptionally(
		t,
		row,
		"reasoning_effort",
		rapid.SampledFrom([]string{"none", "low", "medium", "high", "xhigh", "max"}).Draw(t, "effort"),
	)
	setOptionally(
		t,
		row,
		"response_format",
		jsonObject{"type": "json_schema", "json_schema": jsonObject{"name": "response", "strict": true, "schema": schema}},
	)
	if rapid.Bool().Draw(t, "tools") {
		row["tools"] = []jsonObject{
			{"type": "function", "function": jsonObject{"name": "a", "parameters": schema}},
			{"type": "function", "function": jsonObject{"name": "b", "description": "B", "strict": true, "parameters": schema}},
		}
		setOptionally(
			t,
			row,
			"tool_choice",
			rapid.SampledFrom([]any{"auto", "none", "required", jsonObject{"type": "function",
				"function": jsonObject{"name": "b"}}}).
				Draw(t, "choice"),
		)
		if choice := row["tool_choice"]; choice != nil && choice != "none" {
			setOptionally(t, row, "parallel_tool_calls", false)
		}
	}
	return row
}

func TestRequestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		target := func(dialect protocol.Dialect, server, row string) string {
			_, out, err := translate.Request(
				endpointOf(otherDialect(dialect)),
				[]byte(row),
				translate.Target{Dialect: dialect, Server: server},
			)
			if err != nil {
				t.Fatalf("%v: %s", err, row)
			}
			return string(out)
		}
		row := drawChat(t)
		indented, _ := json.MarshalIndent(row, " ", "\t")
		translated := target(protocol.Anthropic, "", string(indented))
		restored := target(protocol.OpenAI, translate.ServerOpenAI, translated)
		assertEqualJSON(t, restored, encodeJSON(row))
		assertEqualJSON(t, target(protocol.Anthropic, "", restored), translated)
	})
}

func TestResponseRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := func(dialect protocol.Dialect, response string) string {
			out, err := translate.Response(endpointOf(otherDialect(dialect)), dialect, []byte(response), now)
			if err != nil {
				t.Fatalf("%v: %s", err, response)
			}
			return string(out)
		}
		turn, results := drawAssistant(t)
		turn["refusal"] = nil
		setOptionally(t, turn, "reasoning_content", anyText.Draw(t, "reasoning"))
		finishReason := rapid.SampledFrom([]string{"stop", "length", "content_filter"}).Draw(t, "finish")
		if finishReason == "stop" && results != nil {
			finishReason = "tool_calls"
		} else if finishReason == "content_filter" {
			setOptionally(t, turn, "refusal", anyText.Draw(t, "why"))
		}
		n := rapid.SliceOfN(rapid.IntRange(0, 1e6), 5, 5).Draw(t, "tokens")
		usage := jsonObject{
			"prompt_tokens":         n[0] + n[1] + n[2],
			"completion_tokens":     n[3] + n[4],
			"total_tokens":          n[0] + n[1] + n[2] + n[3] + n[4],
			"prompt_tokens_details": jsonObject{"cached_tokens": n[1], "cache_write_tokens": n[2]},
		}
		setOptionally(t, usage, "completion_tokens_details", jsonObject{"reasoning_tokens": n[4]})
		response := encodeJSON(
			jsonObject{
				"id":      anyText.Draw(t, "id"),
				"object":  "chat.completion",
				"created": now.Unix(),
				"model":   anyText.Draw(t, "model"),
				"choices": []jsonObject{{"index": 0, "finish_reason": finishReason, "logprobs": nil, "message": turn}},
				"usage":   usage,
			},
		)

		translated := from(protocol.OpenAI, response)
		restored := from(protocol.Anthropic, translated)
		assertEqualJSON(t, restored, response)
		assertEqualJSON(t, from(protocol.OpenAI, restored), translated)
	})
}
