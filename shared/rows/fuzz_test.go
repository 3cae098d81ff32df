package rows

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// checkRead asserts that input is either rejected with a line and a code, or yields rows that encoding/json parses
// to the same values as ParseLine.
func checkRead(t *testing.T, input string, in Input) {
	got, summary, err := readAllRows(input, in)
	if err != nil {
		for _, p := range requireProblems(t, err) {
			if p.Code == "" || p.Line > len(input) || len(p.Message) > 16<<10 || !utf8.ValidString(p.Message) {
				t.Fatalf("%+v", p)
			}
		}
		return
	}
	mustRead(t, input, in)
	seen := map[string]bool{}
	for _, row := range got {
		line := ParseLine(row.JSON)
		var id string
		if err := json.Unmarshal(line.CustomID, &id); err != nil || id == "" || seen[id] {
			t.Fatalf("id of %s: %v", row.JSON, err)
		}
		seen[id] = true
		if line.Skipped && summary.SkippedRows == 0 || summary.SkippedRows == summary.Rows {
			t.Fatalf("%s is in %+v", row.JSON, summary)
		}
		var body struct {
			Model  string
			Stream bool
		}
		if in.Format == FormatAnthropic && line.Model == "" {
			continue
		}
		err := json.Unmarshal(line.Body, &body)
		if err != nil || body.Stream || body.Model == "" || body.Model != line.Model {
			t.Fatalf("%s reads as %+v, %v", row.JSON, body, err)
		}
		if summary.Verbatim && !bytes.HasPrefix(trimSpace([]byte(input[row.Offset:])), row.JSON) {
			t.Fatalf("%s is not at %d", row.JSON, row.Offset)
		}
	}
}

var fuzzOptions = []Options{
	{},
	{Model: "m"},
	{Model: "m", Template: "{{a}}: {{ b }}", IDColumn: "a", System: "S"},
	{Model: "m", System: "S", Params: []byte(`{"n":1}`)},
	{Model: "m", Endpoint: "/v1/responses", PromptColumn: "messages"},
	{Model: "m", NoHeader: true, SendExtraFields: true},
	{Model: "m", NoHeader: true, Template: "{{column_2}}", System: "{{column_1}}"},
	{Model: "m", Template: "{{b.0}} {{image:a}}"},
}

func FuzzJSONL(f *testing.F) {
	for i := range uint8(3 * len(fuzzOptions)) {
		f.Add(
			buildBatchLine("a")+"\r\n\n"+`{"custom_id":1,"body":{"model":"m","messages":[],"stream":false},"source":{"a":1}}`,
			i,
		)
		f.Add(
			`{"custom_id":"a","params":{"model":"m","max_tokens":1,"messages":[{}]},"a":"\\","b":[1],`+
				`"messages":[{"role":"system"}]}`+"\n"+`{"prompt":"é"}`,
			i,
		)
	}
	f.Fuzz(func(t *testing.T, input string, choice uint8) {
		format := []Format{FormatAuto, FormatInline, FormatAnthropic}[choice%3]
		checkRead(t, input, Input{Name: "in.jsonl", Format: format, Options: fuzzOptions[int(choice)%len(fuzzOptions)]})
	})
}

func FuzzDelimited(f *testing.F) {
	for i := range uint8(len(fuzzOptions)) {
		for _, seed := range []string{
			"T\n\nid;prompt\r\n1;\"a\n\"\"b\"\"\"\n", "a,b\n1,\"x \"y\"\"\n", "\"a\nb\nc \"d\"", "\xff\xfea\x00",
			"prompt\ra\r", "id,prompt,barge_id,barge_sample\n1,'=a,1,1\n1,,1,2\n\nTotal,,,\n",
		} {
			f.Add(seed, i)
		}
	}
	f.Fuzz(func(t *testing.T, input string, choice uint8) {
		checkRead(t, input, Input{Options: fuzzOptions[int(choice)%len(fuzzOptions)], Limits: Limits{RowBytes: 300}})
	})
}

// Valid RFC 4180 input gives the same records as with encoding/csv.
func FuzzRecords(f *testing.F) {
	f.Add("a,\"b\n\"\"c\"\"\",\n\n d ,e")
	f.Fuzz(func(t *testing.T, input string) {
		strict := csv.NewReader(strings.NewReader(input))
		strict.FieldsPerRecord = -1
		expected, err := strict.ReadAll()
		if err != nil || !utf8.ValidString(input) || strings.ContainsAny(input, "\r\x00") ||
			strings.Count(input, ",") >= maxCells {
			return
		}
		reader := (&decodedInput{source: &limitedReader{}, head: []byte(input), isHeadComplete: true}).newRecordReader(
			',',
			1<<30,
		)
		for _, cells := range expected {
			var expectedRecord record
			for _, text := range cells {
				expectedRecord.cells = append(expectedRecord.cells, cell{text: []byte(text)})
			}
			hasText := func(c cell, s string) bool { return string(c.text) == s }
			if !expectedRecord.isEmpty() && (!reader.next() || !slices.EqualFunc(reader.cells, cells, hasText)) {
				t.Fatalf("got %+v, expected %q", reader.cells, cells)
			}
		}
		if reader.next() {
			t.Fatalf("one more: %+v", reader.cells)
		}
	})
}

func FuzzMembers(f *testing.F) {
	f.Add([]byte(` { "a\"" : [1, {"b": "}\\"}] , "c":-1e3,"d":{}, "e":null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		ParseLine(text)
		var expected map[string]json.RawMessage
		if !jsontext.Value(text).IsValid() || json.Unmarshal(text, &expected) != nil {
			return
		}
		got := map[string]json.RawMessage{}
		for m := range iterateMembers(text) {
			got[string(m.name)] = m.value
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, text); err != nil {
			t.Fatal(err)
		}
		assertEqual(t, appendCompact(nil, text), compact.Bytes()...)
		if !maps.EqualFunc(got, expected, slices.Equal) {
			t.Fatalf("got %s, expected %s", got, expected)
		}
	})
}

func FuzzSplitCreate(f *testing.F) {
	f.Add(`{"a": 1, "requests": [{"p": "x"}, 2], "b": {}}`)
	f.Fuzz(func(t *testing.T, body string) {
		var spool strings.Builder
		fields, requests, err := SplitCreate(strings.NewReader(body), &spool, Limits{})
		if err != nil {
			requireProblems(t, err)
			return
		}
		var expected map[string]json.RawMessage
		var rows []json.RawMessage
		if err := json.Unmarshal([]byte(body), &expected); err != nil || !json.Valid(fields) {
			t.Fatalf("accepted, with fields %s: %v", fields, err)
		}
		if json.Unmarshal(expected["requests"], &rows) == nil && len(rows) != max(requests, 0) ||
			strings.Count(spool.String(), "\n") != len(rows) {
			t.Fatalf("%d requests, spooled as %q", requests, spool.String())
		}
	})
}
