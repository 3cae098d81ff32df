package rows

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSystemPromptIsATemplate(t *testing.T) {
	options := Options{System: "{{persona}}"}
	expected := []string{`"messages":[{"role":"system","content":"A \"poet\""},{"role":"user","content":"hi"}]`, userHi}
	assertEqual(t, readBodies(t, "prompt,persona\nhi,\"A \"\"poet\"\"\"\nhi,\n", options), expected...)
	shortRows := `{"prompt":"hi","persona":"A \"poet\""}` + "\n" + `{"prompt":"hi","persona":null}`
	assertEqual(t, readBodies(t, shortRows, options), expected...)
}

func TestEscapedBracesAreLiteral(t *testing.T) {
	options := Options{System: `Keep {{"{{"}}prompt}} as it is.`}
	for _, input := range []string{"hi", buildBatchLine("a")} {
		actual, _ := mustRead(t, input, newInput(options))
		assertEqual(t, listPrompts(actual), "Keep {{prompt}} as it is.")
	}
}

func TestColumnNamesWithPunctuationAreFilled(t *testing.T) {
	names := []string{`Size (5" or 7")`, `"Best" guess`, `"x"`, "Size {cm}", "a.b[0]", "50% / $", `a\b`, "名前"}
	for _, name := range names {
		input := "id," + quoteCell(name) + "\n1,value\n"
		actual, _ := mustRead(t, input, newInput(Options{Template: "{{id}}: {{" + name + "}}."}))
		assertEqual(t, listPrompts(actual), "1: value.")
	}
}

func TestPlaceholderIsFilledOrRejectedForAnyColumnName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a"{}(: \n]{0,4}b[a"{}): \n]{0,4}`).Draw(t, "name")
		input := `{"first":"1",` + quote(name) + `:"value"}`
		actual, _, err := readAllRows(input, newInput(Options{Template: "{{first}} {{" + name + "}}"}))
		if err != nil {
			requireProblems(t, err)
			return
		}
		assertEqual(t, listPrompts(actual), "1 value")
	})
}

func TestUnfilledPlaceholdersAreRejected(t *testing.T) {
	const table = "prompt,text\nhi,x\n"
	column := []string{`"text"`}
	escape := []string{`"name"`, escapedBraces}
	runRejectionCases(t, map[string]rejectionCase{
		"system, table":       {table, Options{System: "{{name}}"}, 1, CodeMissingColumn, escape},
		"system, list":        {"hi", Options{System: "{{name}}"}, 1, CodeMissingColumn, escape},
		"system, short row":   {`{"prompt":"hi"}`, Options{System: "{{name}}"}, 1, CodeMissingColumn, escape},
		"system, batch lines": {buildBatchLine("a"), Options{System: "{{name}}"}, 1, CodeInvalidOption, escape},
		"one closing brace":   {table, Options{Template: "{{prompt}} {{text}"}, 0, CodeInvalidOption, column},
		"one opening brace":   {table, Options{System: "{ Text }}"}, 0, CodeInvalidOption, column},
		"params":              {table, Options{Params: []byte(`{"user":"{{text}}"}`)}, 0, CodeInvalidOption, column},
		"one of two absent":   {`{"a":1}`, Options{Template: "{{a}} {{text}}"}, 1, CodeMissingColumn, column},
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add(`{{a}} {{"{{"}}b}} {{"c": {"d": {{ a }}}}} {{x {y}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		const input = `{"a":"\"","prompt":"hi"}`
		checkRead(t, input, newInput(Options{Template: text}))
		options := Options{System: text, PromptColumn: "prompt"}
		actual, _, err := readAllRows(input, newInput(options))
		if err == nil && text != "" && !strings.Contains(text, "{{") {
			assertEqual(t, listPrompts(actual), text)
		}
	})
}

func TestAbsentPlaceholderFieldSuggestsNull(t *testing.T) {
	const first = `{"q":"a","ctx":"b"}` + "\n"
	options := Options{Template: "{{q}} {{ctx}}"}
	_, _, err := readAllRows(first+`{"q":"c"}`, newInput(options))
	assertRejected(t, err, 2, CodeMissingColumn, `"ctx": null`, "as empty", escapedBraces)

	actual, _ := mustRead(t, first+`{"q":"c","ctx":null}`, newInput(options))
	assertEqual(t, listPrompts(actual), "a b", "c ")
}

func TestBracesInParamsAreLiteralUnlessTheyNameAColumn(t *testing.T) {
	options := Options{Params: []byte(`{"stop":["{{end}}"]}`)}
	assertEqual(t, readBodies(t, "prompt,text\nhi,x\n", options), userHi+`,"stop":["{{end}}"]`)

	_, _, err := readAllRows("prompt,end\nhi,x\n", newInput(options))
	assertRejected(t, err, 0, CodeInvalidOption, `"end"`)
}
