package rows

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestBatchFileEncodingsAndLineEndings(t *testing.T) {
	a := buildBatchLine("a")
	b := buildBatchLine("b")
	for name, c := range map[string]struct {
		input    string
		lastLine int
		verbatim bool
	}{
		"plain":            {a + "\n" + b + "\n", 2, true},
		"no final newline": {a + "\n" + b, 2, true},
		"CRLF":             {a + "\r\n" + b + "\r\n", 2, true},
		"blank lines":      {a + "\n\n  \n" + b + "\n\n", 4, true},
		"UTF-8 BOM":        {"\ufeff" + a + "\n" + b, 2, false},
		"joined with BOMs": {a + "\n\ufeff" + b, 2, false},
		"UTF-16LE":         {encodeUTF16(a+"\r\n"+b+"\r\n", binary.LittleEndian), 2, false},
		"UTF-16BE":         {encodeUTF16(a+"\n"+b, binary.BigEndian), 2, false},
	} {
		t.Run(name, func(t *testing.T) {
			got, summary := mustRead(t, c.input, Input{Name: "anonymous_file"})
			assertEqual(t, extractValues(got, "@this"), a, b)
			if got[1].Line != c.lastLine || summary.Verbatim != c.verbatim || summary.Bytes != int64(len(c.input)) {
				t.Fatalf("line %d, %+v", got[1].Line, summary)
			}
			if c.verbatim && !strings.HasPrefix(c.input[got[1].Offset:], b) {
				t.Fatalf("offset %d", got[1].Offset)
			}
		})
	}
}

func TestIDsArePreserved(t *testing.T) {
	ids := []string{strings.Repeat("/some/prefix", 40), "数据-1", "a.b *>", "a\u2028b\u2029c\u0085", `q"\`}
	var file strings.Builder
	for _, id := range ids {
		file.WriteString(buildBatchLine(id) + "\n")
	}
	got, _ := mustRead(t, file.String(), Input{})
	assertEqual(t, listIDs(got), ids...)
}

func TestLongRows(t *testing.T) {
	for _, n := range []int{70 << 10, 3 << 19, 9 << 20} {
		long := strings.Repeat("x", n)
		for _, file := range []string{strings.Replace(buildBatchLine("a"), "hi", long, 1), "id,prompt\na," + long} {
			if got, _ := mustRead(t, file, withModel); len(ParseLine(got[0].JSON).Body) < n {
				t.Fatalf("a prompt of %d bytes was cut", n)
			}
		}
	}
}

func TestMixedModelsAndOptionalURL(t *testing.T) {
	_, summary := mustRead(t, `{"custom_id":"a","body":{"model":"m1"}}

{"custom_id":"b","url":"/v1/embeddings","body":{"model":"m2","stream":false}}
{"custom_id":"c","body":{"model":"m\u0031"}}`, Input{})
	assertEqual(
		t,
		summary.Models,
		ModelUse{Name: "m1", FirstLine: 1, Rows: 2},
		ModelUse{Name: "m2", FirstLine: 3, Rows: 1},
	)
	assertEqual(t, []string{summary.Endpoint}, endpoint.Embeddings)
}

func TestResolveEndpoint(t *testing.T) {
	for _, c := range []struct{ named, requested, expected string }{
		{"", "", endpoint.Chat},
		{"", endpoint.Images, endpoint.Images},
		{endpoint.Responses, "", endpoint.Responses},
		{endpoint.Responses, endpoint.Chat, ""},
		{"", "/v1/videos", ""},
	} {
		got, err := Summary{Endpoint: c.named}.ResolveEndpoint(c.requested)
		if got != c.expected || (err != nil) != (c.expected == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

// Each invalid line is rejected at any position and with any file name, by both Inspect and Read.
func TestInvalidBatchLines(t *testing.T) {
	for line, expected := range map[string]string{
		`{"custom_id":"x","body":{"model":"m"`:        CodeInvalidJSON,
		`"custom_id":"x","body":{"model":"m"}}`:       CodeInvalidJSON,
		`{'custom_id': 'x'}`:                          CodeInvalidJSON,
		`{"custom_id":"x","body":{"model":"m"}} {}`:   CodeInvalidJSON,
		`{"custom_id":"\ud800","body":{"model":"m"}}`: CodeInvalidJSON,
		`not json`: CodeInvalidJSON,
		`42`:       CodeInvalidJSON,
		`[1]`:      CodeInvalidJSON,
		"{\"custom_id\":\"caf\xe9\",\"body\":{\"model\":\"m\"}}":               CodeEncoding,
		`{"body":{"model":"m"}}`:                                               CodeMissingID,
		`{"custom_id":"","body":{"model":"m"}}`:                                CodeMissingID,
		`{"custom_id":true,"body":{"model":"m"}}`:                              CodeInvalidID,
		buildBatchLine(strings.Repeat("x", 513)):                               CodeInvalidID,
		`{"custom_id":"x"}`:                                                    CodeInvalidRequest,
		`{"custom_id":"x","url":"/v1/chat/completions","body":"text"}`:         CodeInvalidRequest,
		`{"custom_id":"x","method":"GET","body":{"model":"m"}}`:                CodeInvalidRequest,
		`{"custom_id":"x","body":{}}`:                                          CodeMissingModel,
		`{"custom_id":"x","body":{"model":""}}`:                                CodeMissingModel,
		`{"custom_id":"x","body":{"model":4}}`:                                 CodeMissingModel,
		`{"custom_id":"x","body":{"model":"m","stream":true}}`:                 CodeStreaming,
		`{"custom_id":"x","body":{"model":"m","str\u0065am":"true"}}`:          CodeStreaming,
		`{"custom_id":"x","body":{"model":"m","model":"dear"}}`:                CodeInvalidRequest,
		`{"custom_id":"x","body":{"model":"m","MODEL":"dear"}}`:                CodeInvalidRequest,
		`{"custom_id":"x","body":{"model":"m","ſtream":true}}`:                 CodeInvalidRequest,
		`{"custom_id":"x","body":{"model":"m"},"body":{"model":"dear"}}`:       CodeInvalidRequest,
		`{"custom_id":"x","Custom_ID":"y","body":{"model":"m"}}`:               CodeInvalidRequest,
		`{"custom_id":"x","url":"/v1/files","body":{"model":"m"}}`:             CodeInvalidURL,
		`{"custom_id":"x","url":"","body":{"model":"m"}}`:                      CodeInvalidURL,
		`{"custom_id":"x","body":{"model":"m","x":` + strings.Repeat("[", 1e5): CodeTooDeep,
	} {
		for index, file := range []string{line + "\n" + buildBatchLine("a"), buildBatchLine("a") + "\n" + line} {
			for _, name := range []string{"", "in.jsonl", "in.txt"} {
				t.Run(fmt.Sprintf("%.60s/%d/%s", line, index+1, name), func(t *testing.T) {
					_, err := Inspect(strings.NewReader(file), Input{Name: name}, nil)
					invalidInputCase{line: index + 1, code: expected}.assertFirstProblem(t, err)
					_, _, err = readAllRows(file, Input{Name: name, Options: Options{Model: "m"}})
					invalidInputCase{line: index + 1, code: expected}.assertFirstProblem(t, err)
				})
			}
		}
	}
}

func TestInvalidBatchFiles(t *testing.T) {
	a := buildBatchLine("a") + "\n"
	b := buildBatchLine("b") + "\n"
	other := strings.Replace(b, "chat/completions", "embeddings", 1)
	runInvalidInputCases(t, map[string]invalidInputCase{
		"repeated id":       {a + b + a, Input{}, 3, CodeDuplicateID, "line 1"},
		"repeat in escapes": {a + "\n" + strings.Replace(a, `"a"`, `"\u0061"`, 1), Input{}, 3, CodeDuplicateID, "line 1"},
		"repeat as a number": {
			buildBatchLine("12") + "\n" + strings.Replace(a, `"a"`, `12`, 1),
			Input{},
			2,
			CodeDuplicateID,
			`"12"`,
		},
		"two endpoints": {a + other, Input{}, 2, CodeURLMismatch, "line 1 has /v1/chat/completions"},
		"not the batch's": {
			a,
			Input{Options: Options{Endpoint: endpoint.Embeddings}},
			1,
			CodeURLMismatch,
			"/v1/embeddings",
		},
		"no model":             {`{"custom_id":"a","body":{}}`, Input{}, 1, CodeMissingModel, "--model"},
		"another model":        {a, Input{Options: Options{Model: "n"}}, 1, CodeInvalidOption, `"m", not "n"`},
		"column options":       {a, Input{Options: Options{IDColumn: "x"}}, 1, CodeInvalidOption, "no columns"},
		"first line is no row": {`{"prompt":"hi"}` + "\n" + a, withModel, 1, CodeInvalidRequest, "line 2"},
	})
}

func TestOptionsFillInBatchLines(t *testing.T) {
	options := Options{System: "Be brief", Params: []byte(`{"seed": 1, "n": 1}`), Limit: 1}
	got, summary := mustRead(
		t,
		`{"custom_id":5,"body":{"model":"m","n":2,"messages":[]}}`+"\nnever read",
		Input{Options: options},
	)
	assertEqual(t, extractValues(got, "@this"), `{"custom_id":"5","method":"POST","url":"/v1/chat/completions",`+
		`"body":{"model":"m","n":2,"messages":[{"role":"system","content":"Be brief"}],"seed":1}}`)
	if summary.Verbatim || !options.ChangesLines() || (Options{Endpoint: endpoint.Chat}).ChangesLines() {
		t.Fatal("changed lines are taken for unchanged, or the reverse")
	}
}

func TestGeneratedLinesReadBack(t *testing.T) {
	generatedLine, first := mustRead(t, "id,prompt\n1,hi", Input{Options: Options{Model: "m", Schema: []byte(`{}`)}})
	again, second := mustRead(t, string(generatedLine[0].JSON), Input{})
	assertEqual(t, again[0].JSON, generatedLine[0].JSON...)
	assertEqual(t, second.Columns, first.Columns...)
}
