package rows

import (
	"strings"
	"testing"
)

const questions = "Why is the sky blue?\nName a bird, and a fish.\n\"Say \"\"hi\"\".\"\n"

func TestListIgnoresSpreadsheetPadding(t *testing.T) {
	for name, input := range map[string]string{
		"clean":             questions,
		"sep line":          "sep=,\n" + questions,
		"an empty column":   strings.ReplaceAll(questions, "\n", ",\r\n"),
		"with semicolons":   strings.ReplaceAll(questions, "\n", ";\n"),
		"two empty columns": ";;\n" + strings.ReplaceAll(questions, "\n", ";;\n"),
		"an empty row":      strings.Replace(questions, "\n", "\n\n", 1),
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := mustRead(t, input, withModel)
			assertEqual(t, listPrompts(got), "Why is the sky blue?", "Name a bird, and a fish.", `Say "hi".`)
		})
	}
}

func TestListOutsideFirstColumnIsRejected(t *testing.T) {
	_, _, err := readAllRows(",Why is it so?\n,How so?\n", withModel)
	invalidInputCase{line: 1, code: CodeInvalidCSV, fragment: "first column"}.assertFirstProblem(t, err)
}

func TestPossibleTitleIsRejected(t *testing.T) {
	const fragment = "may be a title"
	runInvalidInputCases(t, map[string]invalidInputCase{
		"above an empty row": {
			"Geography quiz\n\"\"\n" + questions,
			withModel,
			1,
			CodeInvalidCSV,
			`"Geography quiz" ` + fragment,
		},
		"of two lines": {"\nGeography quiz\nBy Ann\n\n" + questions, withModel, 2, CodeInvalidCSV, fragment},
		"padded": {
			strings.ReplaceAll("Quiz\n\n"+questions, "\n", ",,\n"),
			withModel,
			1,
			CodeInvalidCSV,
			`"Quiz" ` + fragment,
		},
		"above phrases":     {"Sales report\n\nred\ngreen\n", withModel, 1, CodeInvalidCSV, fragment},
		"in Japanese":       {"地理\n\n空はなぜ青い？\n鳥の名前を挙げて。\n", withModel, 1, CodeInvalidCSV, fragment},
		"with no empty row": {"My prompts\n" + questions, withModel, 1, CodeInvalidCSV, fragment},
		"ending in a colon": {"For Monday:\n" + questions, withModel, 1, CodeInvalidCSV, fragment},
		"comments":          {"# Exported: 2022-01-14\n# By Ann\n" + questions, withModel, 1, CodeInvalidCSV, fragment},
		"a code fence":      {"```csv\n" + questions + "```\n", withModel, 1, CodeInvalidCSV, fragment},
		"underlined":        {"Quiz\n====\n" + questions, withModel, 1, CodeInvalidCSV, fragment},
		"worded as one":     {"Weekly report\n" + questions, withModel, 1, CodeInvalidCSV, fragment},
		"over JSONL":        {"My prompts\n" + `{"prompt":"a"}`, withModel, 1, CodeInvalidJSON, "line 2 is JSON"},
		"right over a header": {
			"All tickets\ntext\nlate\nbroken\n",
			withModel,
			2,
			CodeMissingColumn,
			`the columns are "text"`,
		},
		"over another header": {"Tickets\n\ntext\nlate\nbroken\n", withModel, 3, CodeMissingColumn, `the columns are "text"`},
	})
	got, _ := mustRead(t, "prompt\nGeography quiz\n\n"+questions, withModel)
	assertEqual(t, listPrompts(got)[:1], "Geography quiz")
}

func TestTypicalFirstLineIsPrompt(t *testing.T) {
	for _, input := range []string{
		"first prompt\n\nsecond prompt\nthird prompt",
		"Write a haiku\nWhy is the sky blue?\nName a bird.",
		"Write a haiku\n\nWhy is the sky blue?\n\nName a bird.",
		"Suggest three writing prompts.\n\nred\ngreen",
		"#1 Name a bird\n#2 Name a fish",
		"The opposite of hot:\nThe opposite of wet:",
		"SELECT 1;\nSELECT 2;",
		"Roses are red,\nviolets are blue",
	} {
		got, _ := mustRead(t, input, withModel)
		assertEqual(t, listPrompts(got), strings.Split(strings.ReplaceAll(input, "\n\n", "\n"), "\n")...)
	}
}
