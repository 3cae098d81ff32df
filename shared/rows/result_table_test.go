package rows

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/formula"
)

func TestFormulaGuardIsRemovedOnlyFromResultTables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`['=+\-@ \t]{0,3}[a1]`).Draw(t, "text")
		name := rapid.SampledFrom([]string{"text", "+/-", "'=x"}).Draw(t, "name")
		escapedName := formula.Escape(name)
		escapedText := formula.Escape(text)
		record := "\n" + quoteCell(escapedText) + ",1\n"

		actual, summary := mustRead(t, "\ufeff"+escapedName+",barge_id"+record, newInput(Options{PromptColumn: name}))
		assertEqual(t, listPrompts(actual), text)
		assertEqual(t, summary.Columns, name, "barge_id")
		assertEqual(t, extractValues(actual, "source.@values.0"), text)

		actual, _ = mustRead(t, escapedName+",id"+record, newInput(Options{PromptColumn: escapedName}))
		assertEqual(t, listPrompts(actual), escapedText)
	})
}

func TestSamplesOfOneRowGetDistinctIDs(t *testing.T) {
	options := Options{PromptColumn: "barge_answer"}
	actual, _ := mustRead(t, "id,barge_sample,barge_answer\n7,1,a\n7,2,b\n8,,\n", newInput(options))
	assertEqual(t, listIDs(actual), "7", "7#2", "8")
	assertEqual(t, listSkippedFlags(actual), false, false, true)

	const secondStep = "id,barge_sample_2,barge_sample,barge_answer\n7,1,1,a\n7,1,2,b\n7,2,1,c\n"
	actual, _ = mustRead(t, secondStep, newInput(options))
	assertEqual(t, listIDs(actual), "7", "7#1#2", "7#2#1")
}

func TestOutputOfUnsuccessfulLineIsSkipped(t *testing.T) {
	const input = "text,barge_vessel,barge_id,barge_status,barge_answer,barge_error,barge_extra,barge_label\n" +
		"a,v,1,succeeded,whole,,x,bug\n" +
		"b,v,2,failed,partial,aborted,x,bug\n" +
		"c,v,3,cancelled,partial,aborted,x,bug\n"
	for _, options := range []Options{
		{Template: "Grade this: {{barge_answer}}"},
		{Template: "{{text}}: {{ BARGE_ANSWER }}"},
		{PromptColumn: "barge_extra"},
		{PromptColumn: "barge_label"},
		{PromptColumn: "text", System: "Compare with {{barge_answer}}"},
	} {
		actual, _ := mustRead(t, input, newInput(options))
		assertEqual(t, listSkippedFlags(actual), false, true, true)
	}
	for _, template := range []string{"{{text}}", "{{barge_vessel}}", "Explain {{barge_error}} for {{text}}"} {
		actual, _ := mustRead(t, input, newInput(Options{Template: template}))
		assertEqual(t, listSkippedFlags(actual), false, false, false)
	}
	_, _, err := readAllRows(
		"barge_status,barge_answer\nfailed,partial\n",
		newInput(Options{PromptColumn: "barge_answer"}),
	)
	assertRejected(t, err, 2, CodeMissingPrompt, "barge_status")
}

func TestOutputOfEarlierStepHasItsOwnStatus(t *testing.T) {
	const input = "barge_status_2,barge_answer_2,barge_label,barge_status,barge_answer\n" +
		"succeeded,first,bug,failed,partial\n" +
		"failed,partial,bug,succeeded,second\n"
	for column, expected := range map[string][]bool{
		"barge_answer_2": {false, true},
		"barge_label":    {false, true},
		"barge_answer":   {true, false},
	} {
		actual, _ := mustRead(t, input, newInput(Options{PromptColumn: column}))
		assertEqual(t, listSkippedFlags(actual), expected...)
	}
	const reordered = "barge_answer,barge_status\nwhole,succeeded\npartial,failed\n"
	actual, _ := mustRead(t, reordered, newInput(Options{PromptColumn: "barge_answer"}))
	assertEqual(t, listSkippedFlags(actual), false, true)
}
