package rows

import (
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

const userHi = `"messages":[{"role":"user","content":"hi"}]`

func TestExtraFieldsAreSentOnlyOnRequest(t *testing.T) {
	for _, c := range []struct{ url, name, value string }{
		{endpoint.Chat, "solution", `"return 1"`},
		{endpoint.Chat, "label", "null"},
		{endpoint.Chat, "metadata", `{"answer":"4"}`},
		{endpoint.Chat, "user", `"ann@example.com"`},
		{endpoint.Chat, "input", `"context"`},
		{endpoint.Chat, "n", "1009"},
		{endpoint.Chat, "temperature", "21.5"},
		{endpoint.Chat, "seed", `"a seed sentence"`},
		{endpoint.Chat, "stop", "true"},
		{endpoint.Chat, "prediction", `{"label":1}`},
		{endpoint.Chat, "audio", `{"path":"a.wav"}`},
		{endpoint.Chat, "grammar", `"good"`},
		{endpoint.Chat, "background", `"Born in Basel."`},
		{endpoint.Chat, "dimensions", "3"},
		{endpoint.Responses, "text", `"the reference"`},
		{endpoint.Responses, "reasoning", `"First, add."`},
		{endpoint.Embeddings, "max_tokens", "5"},
		{endpoint.Images, "style", `"Oil on canvas"`},
	} {
		t.Run(c.url+" "+c.name, func(t *testing.T) {
			field := quote(c.name) + ":" + c.value
			input := `{"prompt":"hi"}` + "\n" + `{"prompt":"hi",` + field + "}"
			_, _, err := readAllRows(input, newInput(Options{Endpoint: c.url}))
			assertRejected(t, err, 2, CodeExtraFields, quote(c.name), "--prompt-column prompt", "--send-extra-fields")

			omitted := readBodies(t, input, Options{Endpoint: c.url, PromptColumn: "prompt"})
			assertEqual(t, omitted[1:], omitted[0])
			sent := readBodies(t, input, Options{Endpoint: c.url, SendExtraFields: true})
			assertEqual(t, sent[1:], omitted[0]+","+field)
		})
	}
}

func TestKnownParametersAreSent(t *testing.T) {
	for url, fields := range map[string]string{
		endpoint.Chat: `"n":4,"temperature":0.7,"stop":["\n"],"top_k":40,"min_p":0.05,"seed":null,"tools":[],` +
			`"chat_template_kwargs":{"enable_thinking":false},"reasoning_effort":"low","grammar":"root ::= \"a\""`,
		endpoint.Responses:   `"instructions":"Be brief.","text":{"verbosity":"low"},"background":false`,
		endpoint.Completions: `"suffix":"}","logprobs":5,"echo":true`,
		endpoint.Embeddings:  `"dimensions":256,"encoding_format":"base64"`,
		endpoint.Images:      `"size":"1024x1024","background":"transparent"`,
	} {
		bodies := readBodies(t, `{"prompt":"hi"}`+"\n"+`{"prompt":"hi",`+fields+"}", Options{Endpoint: url})
		assertEqual(t, bodies[1:], bodies[0]+","+fields)
	}
}

func TestIDFieldsAreNotSentInAnySpelling(t *testing.T) {
	assertEqual(t, readBodies(t, `{"prompt":"hi","ID":1,"Custom ID":"a"}`, Options{SendExtraFields: true}), userHi)
}

func TestInlineRequestsSendAllTheirFields(t *testing.T) {
	in := Input{Format: FormatInline, Options: Options{Model: "m"}}
	actual, _ := mustRead(t, `{"prompt":"hi","user":"ann","vendor_option":1}`, in)
	assertEqual(t, extractValues(actual, "body"), `{"model":"m",`+userHi+`,"user":"ann","vendor_option":1}`)

	_, _, err := readAllRows(`{"prompt":"hi"}`+"\n"+`{"promt":"hi"}`, in)
	assertRejected(t, err, 2, CodeMissingPrompt, `"promt"`)
}

func TestAmbiguousShortRowsAreRejected(t *testing.T) {
	runRejectionCases(t, map[string]rejectionCase{
		"several fields":   {`{"a":1,"prompt":"hi","b":2}`, Options{}, 1, CodeExtraFields, []string{`"a", "b"`}},
		"misspelt prompt":  {`{"prompt":"a"}` + "\n" + `{"promt":"b"}`, Options{}, 2, CodeExtraFields, []string{"promt"}},
		"a column of URLs": {`{"prompt":"a","url":"/about"}`, Options{}, 1, CodeInvalidURL, []string{"--prompt-column"}},
	})
}

func TestBackgroundModeIsRejected(t *testing.T) {
	const line = `{"custom_id":"a","url":"/v1/responses","body":{"model":"m","input":"hi",`
	name := []string{`"background"`}
	runRejectionCases(t, map[string]rejectionCase{
		"batch line": {line + `"background":true}}`, Options{}, 1, CodeBackground, name},
		"repeated":   {line + `"background":false,"background":true}}`, Options{}, 1, CodeBackground, name},
		"as text":    {line + `"Background":"true"}}`, Options{}, 1, CodeBackground, name},
		"short row":  {`{"prompt":"hi","background":true}`, Options{}, 1, CodeBackground, name},
		"params":     {"hi", Options{Params: []byte(`{"background": true}`)}, 0, CodeInvalidOption, name},
	})
	_, _, err := readAllRows(line+`"background":true}}`, Input{Format: FormatInline})
	assertRejected(t, err, 1, CodeBackground, "requests[0]")
}
