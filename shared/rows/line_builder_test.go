package rows

import (
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestBodies(t *testing.T) {
	const (
		hi     = `{"role":"user","content":"hi"}`
		system = `{"role":"system","content":"S"}`
		closed = `{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`
	)
	for name, c := range map[string]struct {
		row     string
		options Options
		body    string // what follows the model
	}{
		"chat prompt": {
			`{"prompt": "hi", "seed": 9007199254740993, "id": 4}`, Options{},
			`"messages":[` + hi + `],"seed":9007199254740993`,
		},
		"chat messages":    {`{"messages": [ ` + hi + ` ]}`, Options{}, `"messages":[` + hi + `]`},
		"embeddings":       {`{"prompt":["a","b"]}`, Options{Endpoint: endpoint.Embeddings}, `"input":["a","b"]`},
		"embeddings input": {`{"input":"a"}`, Options{Endpoint: endpoint.Embeddings}, `"input":"a"`},
		"moderations":      {"hi", Options{Endpoint: endpoint.Moderations}, `"input":"hi"`},
		"completions":      {"hi", Options{Endpoint: endpoint.Completions}, `"prompt":"hi"`},
		"images":           {"hi", Options{Endpoint: endpoint.Images}, `"prompt":"hi"`},
		"responses": {
			`{"messages":[` + hi + `]}`, Options{Endpoint: endpoint.Responses, System: "S"},
			`"input":[` + hi + `],"instructions":"S"`,
		},
		"system":          {"hi", Options{System: "S"}, `"messages":[` + system + `,` + hi + `]`},
		"own system wins": {`{"messages":[` + system + `]}`, Options{System: "T"}, `"messages":[` + system + `]`},
		"own field wins": {
			`{"prompt":"hi","n":2}`, Options{Params: []byte("{\n\"n\": 1, \"seed\": 3\n}")},
			`"messages":[` + hi + `],"n":2,"seed":3`,
		},
		"only the column": {`{"prompt":"hi","answer":"secret"}`, Options{PromptColumn: "prompt"}, `"messages":[` + hi + `]`},
		"any letter case": {`{"Prompt":"hi","answer":"secret"}`, Options{}, `"messages":[` + hi + `]`},
		"string body":     {`{"custom_id":"1","body":"hi"}`, Options{PromptColumn: "body"}, `"messages":[` + hi + `]`},
		"messages column": {
			`{"messages":[` + hi + `],"label":1}`, Options{PromptColumn: "messages"}, `"messages":[` + hi + `]`,
		},
		"chat schema": {"hi", Options{Schema: []byte(closed)},
			`"messages":[` + hi + `],"response_format":{"type":"json_schema","json_schema":{"name":"answer",` +
				`"strict":true,"schema":` + closed + `}}`},
		"responses schema": {"hi", Options{
			Endpoint: endpoint.Responses, Schema: []byte(`{"type": "object"}`),
			Params: []byte(`{"text":{"verbosity":"low"}}`),
		},
			`"input":"hi","text":{"format":{"type":"json_schema","name":"answer","schema":{"type":"object"}},` +
				`"verbosity":"low"}`},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Model = "m"
			got, summary := mustRead(t, c.row, Input{Options: c.options})
			line := ParseLine(got[0].JSON)
			assertEqual(t, []string{string(line.Body)}, `{"model":"m",`+c.body+`}`)
			if line.URL != summary.Endpoint || line.CheckSchema != (c.options.Schema != nil) || line.Source == nil {
				t.Fatalf("%s", got[0].JSON)
			}
		})
	}
}

func TestTemplate(t *testing.T) {
	row := `{"Text":"a \"b\" {{n}}","n":1.50,"tags":["x", "y"],"none":null}`
	for template, expected := range map[string]string{
		"{{text}}":                        `a "b" {{n}}`,
		"{{ n }}/{{n}}\n{{tags}}{{none}}": "1.50/1.50\n" + `["x","y"]`,
		`{"a":{"b":{{n}}}} {n} {{}}`:      `{"a":{"b":1.50}} {n} {{}}`,
		`{{{n}}} {{"literal": 1}}`:        `{1.50} {{"literal": 1}}`,
	} {
		got, _ := mustRead(t, row, Input{Options: Options{Model: "m", Template: template}})
		assertEqual(t, listPrompts(got), expected)
	}
}

func TestIDsOfShortRows(t *testing.T) {
	got, summary := mustRead(t, `{"prompt":"a"}

{"prompt":"b","custom_id":9007199254740993,"id":"no"}
{"prompt":"c","id":"007","model":"own"}
{"prompt":"d","custom_id":null}`, withModel)
	assertEqual(t, listIDs(got), "row-1", "9007199254740993", "007", "row-4")
	assertEqual(
		t,
		summary.Models,
		ModelUse{Name: "m", FirstLine: 1, Rows: 3},
		ModelUse{Name: "own", FirstLine: 4, Rows: 1},
	)

	got, _ = mustRead(t, "a\nb", Input{Options: withModel.Options, RowsBefore: 4})
	assertEqual(t, listIDs(got), "row-5", "row-6")
}

// Reuse finds a row by its request hash, in a file that was exported anew.
func TestSameRequestFromAnyInput(t *testing.T) {
	var hashes []string
	for _, input := range []string{
		"é/😀", "id;prompt\n9;é/😀", `{"prompt": "\u00e9\/\ud83d\ude00"}`,
		`{"messages": [{"role": "user", "content": "é/😀"}]}`,
	} {
		got, _ := mustRead(t, input, withModel)
		hashes = append(hashes, RequestHash(DefaultEndpoint, ParseLine(got[0].JSON).Body))
	}
	assertEqual(t, hashes[1:], hashes[0], hashes[0], hashes[0])
}

func TestInvalidShortRowsAndOptions(t *testing.T) {
	with := func(o Options) Input { o.Model = "m"; return Input{Options: o} }
	const good = `{"prompt":"hi"}` + "\n"
	runInvalidInputCases(t, map[string]invalidInputCase{
		"blank prompt":     {`{"prompt":" \n"}`, withModel, 1, CodeMissingPrompt, "empty"},
		"no messages":      {`{"messages":[ ]}`, withModel, 1, CodeMissingPrompt, "empty"},
		"messages as text": {`{"messages":"hi"}`, withModel, 1, CodeInvalidRequest, "array"},
		"both": {
			`{"prompt":"a","messages":[{"role":"user"}]}`,
			withModel,
			1,
			CodeInvalidRequest,
			"more than one",
		},
		"streams":      {`{"prompt":"a","stream":true}`, withModel, 1, CodeStreaming, "stream"},
		"hidden model": {`{"prompt":"a","Model":"dear"}`, withModel, 1, CodeInvalidRequest, `"model"`},
		"embedding messages": {
			`{"messages":[1]}`,
			with(Options{Endpoint: endpoint.Embeddings}),
			1,
			CodeInvalidRequest,
			"/v1/embeddings",
		},
		"data set": {`{"question":"a","answer":"b"}`, withModel, 1, CodeMissingColumn, `"question", "answer"`},
		"own format": {
			`{"prompt":"a","response_format":{}}`,
			with(Options{Schema: []byte(`{}`)}),
			1,
			CodeInvalidOption,
			"response_format",
		},
		"pointless system": {
			good,
			with(Options{Endpoint: endpoint.Images, System: "S"}),
			1,
			CodeInvalidOption,
			"no system",
		},
		"pointless schema": {
			good,
			with(Options{Endpoint: endpoint.Images, Schema: []byte(`{}`)}),
			1,
			CodeInvalidOption,
			"no schema",
		},
		"params set prompt":   {good, with(Options{Params: []byte(`{"messages":[]}`)}), 1, CodeInvalidOption, "messages"},
		"params stream":       {good, with(Options{Params: []byte(`{"stream":true}`)}), 0, CodeInvalidOption, "stream"},
		"params not object":   {good, with(Options{Params: []byte(`[]`)}), 0, CodeInvalidOption, "params"},
		"model twice":         {good, with(Options{Params: []byte(`{"model":"n"}`)}), 0, CodeInvalidOption, "twice"},
		"bad schema":          {good, with(Options{Schema: []byte(`{"type":"text"}`)}), 0, CodeInvalidOption, "JSON Schema"},
		"constant template":   {good, with(Options{Template: "{prompt}"}), 0, CodeInvalidOption, "{{column}}"},
		"column and template": {good, with(Options{Template: "{{a}}", PromptColumn: "a"}), 0, CodeInvalidOption, "not both"},
		"negative limit":      {good, with(Options{Limit: -1}), 0, CodeInvalidOption, "limit"},
		"unknown endpoint":    {good, with(Options{Endpoint: "/v1/x"}), 0, CodeInvalidURL, "/v1/embeddings"},
	})
}

func TestInlineRows(t *testing.T) {
	inline := Input{Format: FormatInline, Options: Options{Model: "m"}}
	got, summary := mustRead(t, `{"body":{"messages":[]}}
{"custom_id":"b","prompt":"hi"}
{"custom_id":"c","method":"POST","url":"/v1/chat/completions","body":{"model":"n"}}`, inline)
	assertEqual(t, listIDs(got), "row-1", "b", "c")
	assertEqual(t, summary.Models, ModelUse{Name: "m", FirstLine: 1, Rows: 2}, ModelUse{Name: "n", FirstLine: 3, Rows: 1})

	const a = `{"custom_id":"a","prompt":"hi"}` + "\n"
	runInvalidInputCases(t, map[string]invalidInputCase{
		"none":        {"", inline, 0, CodeEmptyFile, "requests"},
		"repeated id": {a + a, inline, 2, CodeDuplicateID, `requests[1]: duplicate custom_id "a": requests[0]`},
		"bare text":   {`"hi"`, inline, 1, CodeInvalidJSON, "requests[0]: not a JSON object"},
		"beside body": {`{"body":{},"seed":1}`, inline, 1, CodeInvalidRequest, `"seed"`},
	})
}

func TestFirstRowWithoutPromptIsSkipped(t *testing.T) {
	for _, first := range []string{`{}`, `{"prompt":null}`, `{"id":1,"max_tokens":5}`} {
		actual, _ := mustRead(t, first+"\n"+`{"messages":[{"role":"user","content":"hi"}]}`, withModel)
		assertEqual(t, listSkippedFlags(actual), true, false)
	}
}
