package rows

import (
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestBatchLinesOfOtherProviders(t *testing.T) {
	for url, expected := range map[string]string{
		"/chat/completions": endpoint.Chat, "/v1/rerank": endpoint.Rerank, "/v1/score": endpoint.Score,
		"/v1/images/edits": endpoint.ImageEdits,
	} {
		line := `{"custom_id":"a","method":"post","url":"` + url + `","body":{"model":"m"}}`
		actual, summary := mustRead(t, line, Input{Options: Options{Endpoint: url}})
		resolved, _ := summary.ResolveEndpoint(url)
		assertEqual(t, []string{resolved, ParseLine(actual[0].JSON).URL}, expected, expected)
	}
}

func TestModelIsFilledInWhenNoBatchLineNamesOne(t *testing.T) {
	const input = `{"custom_id":"0","body":{"seed":1}}` + "\n" + `{"custom_id":"1","body":{"seed":2}}`
	assertEqual(t, readBodies(t, input, Options{}), `"seed":1`, `"seed":2`)
	if summary, err := Inspect(strings.NewReader(input), Input{}, nil); err != nil || summary.Verbatim {
		t.Errorf("Inspect returned %+v, %v", summary, err)
	}
}

func TestPythonValuesRejectOnlyARowThatUsesThem(t *testing.T) {
	const input = `{"text": "NaN \\ud83d \ud83d\ude00", "label": NaN, "score": [-Infinity], "note": "a \ud83d"}`
	actual, _ := mustRead(t, input, newInput(Options{Template: "{{text}}:{{label}}"}))
	assertEqual(t, listPrompts(actual), `NaN \ud83d 😀:`)
	assertEqual(t, extractValues(actual, "source.[label,score]"), `[null,[null]]`)
	assertEqual(t, extractValues(actual, "source.note"), "a \ufffd")
	if _, err := Inspect(strings.NewReader(input), Input{}, nil); err != nil {
		t.Errorf("Inspect returned %v", err)
	}
	runRejectionCases(t, map[string]rejectionCase{
		"surrogate":  {input, Options{PromptColumn: "note"}, 1, CodeInvalidJSON, []string{`"note"`, "surrogate"}},
		"Infinity":   {input, Options{Template: "{{score.0}}"}, 1, CodeInvalidJSON, []string{`"score"`, "Infinity"}},
		"short row":  {`{"prompt":"\ud83d"}`, Options{}, 1, CodeInvalidJSON, []string{"surrogate"}},
		"batch line": {`{"custom_id":"a","body":{"model":"m","seed":NaN}}`, Options{}, 1, CodeInvalidJSON, nil},
	})
}

func TestPathsSelectNestedValues(t *testing.T) {
	const row = `{"a.b":"dotted","a":{"b":"nested"},"meta":{"turns":["first",{"n":2}],"0":"zero","none":null}}`
	options := Options{Template: "{{a.b}} {{META.turns.0}} {{meta.turns.1}} {{meta.0}} [{{meta.none.x}}]"}
	actual, _ := mustRead(t, row, newInput(options))
	assertEqual(t, listPrompts(actual), `dotted first {"n":2} zero []`)

	const table = "id,turns\n1,\"[\"\"first\"\", \"\"second\"\"]\"\n2,\n"
	actual, summary := mustRead(t, table, newInput(Options{PromptColumn: "turns.1"}))
	assertEqual(t, listPrompts(actual), "second", "")
	if summary.SkippedRows != 1 {
		t.Errorf("%d rows are skipped", summary.SkippedRows)
	}
	runRejectionCases(t, map[string]rejectionCase{
		"index":  {row, Options{Template: "{{a.b}} {{meta.turns.2}}"}, 1, CodeMissingColumn, []string{`"turns.2"`}},
		"alone":  {row, Options{Template: "{{meta.trns}}"}, 1, CodeMissingPrompt, []string{`"meta.trns"`}},
		"column": {row, Options{Template: "{{mta.turns}}"}, 1, CodeMissingColumn, []string{"no column"}},
	})
}

func TestLineBreaksInsideQuotedCellsAreKept(t *testing.T) {
	actual, _ := mustRead(t, "id,prompt\r\n1,\"a\r\nb\nc\r\n\"\r\n2,d\r\n", withModel)
	assertEqual(t, listPrompts(actual), "a\r\nb\nc\r\n", "d")
	// The first quote is text, so the lines after it are read twice.
	actual, _ = mustRead(t, "\"Say\" it\r\n\"open\r\nThe \"end\" is near\r\nlast\r\n", withModel)
	assertEqual(t, listPrompts(actual), `"Say" it`, `"open`, `The "end" is near`, "last")
}

func TestWarnings(t *testing.T) {
	for name, test := range map[string]struct {
		input, system, expected string
	}{
		"unused settings": {
			"prompt,System,model,label\na,b,c,d\n", "", `these columns are not sent: "System", "model".`,
		},
		"used setting": {"prompt,system\na,b\n", "{{system}}", ""},
		"short rows":   {`{"prompt":"a","temperature":0}`, "", ""},
		"joined rows": {
			"id\tprompt\n1\t\"Open\n2\tPlain\n3\t5\"\n4\tLast\n", "", "line 2: a quote opens a cell here and joins 3",
		},
		"multiline prose": {"id,prompt\n1,\"Hello\nRegards, Ann\"\n", "", ""},
	} {
		var warnings string
		in := newInput(Options{System: test.system})
		in.Warn = func(warning Problem) { warnings += warning.String() }
		mustRead(t, test.input, in)
		if !strings.HasPrefix(warnings, test.expected) || test.expected == "" && warnings != "" {
			t.Errorf("%s: the warnings are %q", name, warnings)
		}
	}
}
