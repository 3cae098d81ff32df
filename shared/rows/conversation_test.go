package rows

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	openAITurns = `[{"role":"system","content":"S"},{"role":"user","content":"a"},` +
		`{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`
	shareGPTTurns = `[{"from": "system", "value": "S"}, {"from": "human", "value": "a"},` +
		` {"from": "gpt", "value": "b", "weight": 1}, {"from": "Human", "value": "c"}]`
)

func quoteCell(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

func TestConversationBecomesMessages(t *testing.T) {
	column := Options{PromptColumn: "chat"}
	for _, turns := range []string{openAITurns, shareGPTTurns} {
		for name, c := range map[string]struct {
			input   string
			options Options
		}{
			"JSON":             {`{"chat":` + turns + `,"label":1}`, column},
			"JSON string":      {`{"chat":` + quote(turns) + `}`, column},
			"CSV cell":         {"id,chat\n1," + quoteCell(turns), column},
			"one column":       {"chat\n" + quoteCell(turns), column},
			"short prompt":     {`{"prompt":` + turns + `}`, Options{}},
			"short messages":   {`{"messages":` + turns + `}`, Options{}},
			"messages as text": {`{"messages":` + quote(turns) + `}`, Options{}},
			"lone placeholder": {`{"chat":` + turns + `}`, Options{Template: "{{chat}}"}},
		} {
			t.Run(name, func(t *testing.T) {
				assertEqual(t, readBodies(t, c.input, c.options), `"messages":`+openAITurns)
				c.options.Endpoint = endpoint.Responses
				assertEqual(t, readBodies(t, c.input, c.options), `"input":`+openAITurns)
			})
		}
	}
}

func TestAnnotationsOfTurnsAreSentOnlyOnRequest(t *testing.T) {
	const turns = `[{"role":"user","content":"hi","email":"ann@example.com"}]`
	options := Options{PromptColumn: "chat"}
	assertEqual(t, readBodies(t, `{"chat":`+turns+`}`, options), userHi)
	options.SendExtraFields = true
	assertEqual(t, readBodies(t, `{"chat":`+turns+`}`, options), `"messages":`+turns)
}

func TestFinalAssistantTurnIsSentOnlyOnRequest(t *testing.T) {
	const turns = `[{"role":"user","content":"2+2?"},{"role":"assistant","content":"4"}]`
	const shareGPT = `[{"from":"human","value":"2+2?"},{"from":"gpt","value":"4"}]`
	options := Options{PromptColumn: "chat"}
	remedy := []string{"assistant turn", "--send-extra-fields"}
	runRejectionCases(t, map[string]rejectionCase{
		"OpenAI":   {`{"chat":` + turns + `}`, options, 1, CodeInvalidPrompt, remedy},
		"ShareGPT": {`{"chat":` + shareGPT + `}`, options, 1, CodeInvalidPrompt, remedy},
	})
	options.SendExtraFields = true
	assertEqual(t, readBodies(t, `{"chat":`+shareGPT+`}`, options), `"messages":`+turns)
}

func TestInputArraysArePassedThrough(t *testing.T) {
	for _, c := range []struct{ url, array string }{
		{endpoint.Embeddings, `["a","b"]`},
		{endpoint.Embeddings, `[1,2]`},
		{endpoint.Completions, `[[1,2],[3]]`},
		{endpoint.Moderations, `[{"type":"text","text":"a"}]`},
		{endpoint.Responses, `[{"role":"user","content":"a"},{"type":"function_call_output","output":"b"}]`},
	} {
		expected := quote(getPromptField(c.url)) + ":" + c.array
		assertEqual(t, readBodies(t, `{"prompt":`+c.array+`}`, Options{Endpoint: c.url}), expected)
		assertEqual(t, readBodies(t, `{"x":`+c.array+`}`, Options{Endpoint: c.url, PromptColumn: "x"}), expected)
	}
}

func TestOtherArraysAndObjectsAreRejectedAsPrompts(t *testing.T) {
	column := Options{PromptColumn: "x"}
	embedding := Options{PromptColumn: "x", Endpoint: endpoint.Embeddings}
	remedy := []string{`"x"`, "--template"}
	runRejectionCases(t, map[string]rejectionCase{
		"array":            {`{"x":["a","b"]}`, column, 1, CodeInvalidPrompt, remedy},
		"object":           {`{"x":{"a":1}}`, column, 1, CodeInvalidPrompt, remedy},
		"mixed array":      {`{"x":[{"role":"user","content":"a"},"b"]}`, column, 1, CodeInvalidPrompt, remedy},
		"lone placeholder": {`{"x":["a"]}`, Options{Template: "{{x}}"}, 1, CodeInvalidPrompt, remedy},
		"array in a cell":  {"id,x\n1," + quoteCell(`["a"]`), column, 2, CodeInvalidPrompt, remedy},
		"embedded object":  {`{"x":{"a":1}}`, embedding, 1, CodeInvalidPrompt, remedy},
		"embedded turns":   {`{"x":` + openAITurns + `}`, embedding, 1, CodeInvalidPrompt, []string{"/v1/embeddings"}},
		"texts as turns":   {`{"messages":["a"]}`, Options{}, 1, CodeInvalidPrompt, []string{`"messages"`}},
		"unknown speaker":  {`{"x":[{"from":"Ann","value":"a"}]}`, column, 1, CodeInvalidPrompt, []string{`"Ann"`}},
		"Python syntax": {"x\n" + quoteCell(`[{'role': 'user', 'content': 'a'}]`), column, 2, CodeInvalidPrompt,
			[]string{"Python", "JSON"}},
	})
}

func TestTextThatResemblesJSONStaysText(t *testing.T) {
	actual, _ := mustRead(t, "id,prompt\n1,[1]\n2,[INST] Hi\n3,{name}\n", withModel)
	assertEqual(t, listPrompts(actual), "[1]", "[INST] Hi", "{name}")
	actual, _ = mustRead(t, `{"prompt":"{\"a\":1}"}`, withModel)
	assertEqual(t, listPrompts(actual), `{"a":1}`)
	actual, _ = mustRead(t, "id,x\n1,"+quoteCell(`["a"]`), newInput(Options{Template: "{{x}}"}))
	assertEqual(t, listPrompts(actual), `["a"]`)
}

func FuzzIterateElements(f *testing.F) {
	f.Add([]byte(`[ 1 , "a,]\"" ,[[]], {"b":[2]},null ]`))
	f.Add([]byte(`[ ]`))
	f.Add([]byte(`[,1`))
	f.Fuzz(func(t *testing.T, text []byte) {
		actual := slices.Collect(iterateElements(text))
		var expected []jsontext.Value
		if !isArray(text) || json.Unmarshal(text, &expected) != nil {
			return
		}
		if !slices.EqualFunc(actual, expected, func(a []byte, b jsontext.Value) bool { return string(a) == string(b) }) {
			t.Fatalf("got %q, expected %q", actual, expected)
		}
	})
}

func FuzzPromptValue(f *testing.F) {
	for index := range uint8(len(Endpoints)) {
		f.Add(openAITurns, index)
		f.Add(shareGPTTurns, index)
	}
	f.Fuzz(func(t *testing.T, value string, index uint8) {
		in := newInput(Options{PromptColumn: "x", Endpoint: Endpoints[int(index)%len(Endpoints)]})
		checkRead(t, `{"x":`+value+`}`, in)
		checkRead(t, "id,x\n1,"+quoteCell(value), in)
	})
}

func TestFinalAssistantTurnOfShortRowIsSentOnlyOnRequest(t *testing.T) {
	const messages = `"messages":[{"role":"user","content":"2+2?"},{"role":"assistant","content":"4"}]`
	const row = "{" + messages + "}"
	const continued = `"continue_final_message":true`
	responses := Options{Endpoint: endpoint.Responses}
	continuing := Options{Params: []byte("{" + continued + "}")}
	remedy := []string{"assistant turn", "--send-extra-fields"}
	runRejectionCases(t, map[string]rejectionCase{
		"chat":            {row, Options{}, 1, CodeInvalidPrompt, remedy},
		"responses":       {row, responses, 1, CodeInvalidPrompt, remedy},
		"responses input": {strings.Replace(row, "messages", "input", 1), responses, 1, CodeInvalidPrompt, remedy},
		"not continued":   {"{" + messages + `,"continue_final_message":false}`, continuing, 1, CodeInvalidPrompt, remedy},
	})

	prefixed := strings.Replace(messages, `"4"`, `"4","prefix":true`, 1)
	assertEqual(t, readBodies(t, row, Options{SendExtraFields: true}), messages)
	assertEqual(t, readBodies(t, "{"+prefixed+"}", Options{}), prefixed)
	assertEqual(t, readBodies(t, "{"+messages+","+continued+"}", Options{}), messages+","+continued)
	assertEqual(t, readBodies(t, row, continuing), messages+","+continued)
	assertEqual(t, readBodies(t, `{"custom_id":"a","body":{"model":"m",`+messages+"}}", Options{}), messages)
	inline, _ := mustRead(t, row, Input{Format: FormatInline, Options: Options{Model: "m"}})
	assertEqual(t, extractValues(inline, "body"), `{"model":"m",`+messages+"}")
}

func TestNumberArraysAndListLinesAreText(t *testing.T) {
	actual, _ := mustRead(t, "id,prompt\n1,"+quoteCell("[1, 2, 3]"), withModel)
	assertEqual(t, listPrompts(actual), "[1, 2, 3]")

	list := "prompt\n[1, 2, 3]\n" + quoteCell(`["a"]`)
	actual, _ = mustRead(t, list, withModel)
	assertEqual(t, listPrompts(actual), "[1, 2, 3]", `["a"]`)
	_, _, err := readAllRows(list, newInput(Options{PromptColumn: "prompt"}))
	assertRejected(t, err, 3, CodeInvalidPrompt, "--template")
}
