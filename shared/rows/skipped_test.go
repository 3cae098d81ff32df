package rows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

func listSkippedFlags(actual []Row) []bool {
	var flags []bool
	for _, row := range actual {
		flags = append(flags, ParseLine(row.JSON).Skipped)
	}
	return flags
}

func TestEmptyPromptsAreSkippedInPosition(t *testing.T) {
	for name, c := range map[string]struct {
		column string
		in     Input
	}{
		"template":   {"text", newInput(Options{Template: "Classify: {{text}}", System: "S"})},
		"column":     {"text", newInput(Options{PromptColumn: "text"})},
		"short rows": {"prompt", newInput(Options{})},
		"inline":     {"prompt", Input{Format: FormatInline, Options: Options{Model: "m"}}},
	} {
		t.Run(name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				anyValue := rapid.SampledFrom([]string{`"hi"`, "", "null", `""`, `" \n\u00a0"`, "[]", "{ }"})
				values := rapid.SliceOf(anyValue).Draw(t, "values")
				values = append(values, `"hi"`)
				var input strings.Builder
				var expectedFlags []bool
				var expectedIDs []string
				for index, value := range values {
					fmt.Fprintf(&input, `{"id":%d`, index)
					if value != "" {
						fmt.Fprintf(&input, `,%q:%s`, c.column, value)
					}
					input.WriteString("}\n")
					expectedFlags = append(expectedFlags, value != `"hi"`)
					expectedIDs = append(expectedIDs, fmt.Sprint(index))
				}
				actual, summary := mustRead(t, input.String(), c.in)
				assertEqual(t, listSkippedFlags(actual), expectedFlags...)
				assertEqual(t, listIDs(actual), expectedIDs...)
				sentCount := strings.Count(input.String(), `"hi"`)
				assertEqual(t, []int{summary.SkippedRows, summary.Models[0].Rows}, len(values)-sentCount, len(values))
			})
		})
	}
}

func TestRowIsSkippedOnlyIfAllTemplateValuesAreEmpty(t *testing.T) {
	actual, _ := mustRead(t, "id,a,b\n1,,x\n2, ,\n3,0,\n", newInput(Options{Template: "{{a}}/{{b}}"}))
	assertEqual(t, listSkippedFlags(actual), false, true, false)
	assertEqual(t, listPrompts(actual), "/x", "", "0/")
}

func TestSkippedLineKeepsItsIDColumnsModelAndSchema(t *testing.T) {
	actual, _ := mustRead(t, "id,prompt,note\n7,,x\n8,hi,y\n", newInput(Options{Schema: []byte(`{"type":"object"}`)}))
	line := ParseLine(actual[0].JSON)
	assertEqual(t, []string{string(line.CustomID), string(line.Source), line.Model},
		`"7"`, `{"id":"7","prompt":"","note":"x"}`, "m")
	copied := ParseLine(line.AppendRequest(nil, line.URL))
	if !copied.Skipped || !copied.CheckSchema || !gjson.GetBytes(copied.Body, "response_format").Exists() {
		t.Fatalf("AppendRequest gave %+v", copied)
	}
	if plain := AppendPlain(nil, actual[0].JSON, ""); gjson.GetBytes(plain, "body").Exists() {
		t.Fatalf("AppendPlain gave a line that can be sent: %s", plain)
	}
}

func TestSkippedRowNeedsNoModelOfItsOwn(t *testing.T) {
	actual, summary := mustRead(t, `{"prompt":"hi","model":"a"}`+"\n{}", Input{})
	assertEqual(t, listSkippedFlags(actual), false, true)
	assertEqual(t, summary.Models, ModelUse{Name: "a", FirstLine: 1, Rows: 2})
}

func TestBatchLineCannotMarkItselfSkipped(t *testing.T) {
	const start = `{"custom_id":"a","method":"POST","url":"/v1/chat/completions","barge_skipped":{"model":"m"}`
	actual, _ := mustRead(t, start+`,"body":{"model":"m","messages":[]}}`, Input{})
	assertEqual(t, listSkippedFlags(actual), false)
	for _, end := range []string{"}", `,"body":null}`} {
		_, _, err := readAllRows(start+end, Input{})
		assertRejected(t, err, 1, CodeInvalidRequest, "body is missing")
	}
	_, err := Inspect(strings.NewReader("{}\n"+buildBatchLine("a")), Input{}, nil)
	assertRejected(t, err, 1, CodeMissingPrompt, "empty object")
}

func TestInputWithOnlySkippedRowsIsRejected(t *testing.T) {
	const dataSet = `{"text":null,"n":1}` + "\n" + `{"text":" ","n":2}`
	runRejectionCases(t, map[string]rejectionCase{
		"data set": {dataSet, Options{Template: "A {{text}}"}, 1, CodeMissingPrompt, []string{`"text"`, "every row"}},
		"table":    {"id,prompt\n1,\n2,\n", Options{}, 2, CodeMissingPrompt, []string{"every row"}},
		"limit":    {"id,prompt\n1,\n2,a\n", Options{Limit: 1}, 2, CodeMissingPrompt, []string{"limit of 1"}},
		"typo":     {dataSet, Options{PromptColumn: "txet"}, 1, CodeMissingColumn, []string{`"txet"`, `"text", "n"`}},
	})
}

func TestMaxSentRowsDoesNotCountSkippedRows(t *testing.T) {
	in := newInput(Options{})
	in.MaxSentRows = 2
	actual, _ := mustRead(t, "id,prompt\n1,\n2,a\n3,\n4,b\n5,c\n", in)
	assertEqual(t, listIDs(actual), "1", "2", "3", "4")
}
