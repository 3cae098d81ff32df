package rows

import (
	"encoding/binary"
	"strings"
	"testing"
)

func TestTableDialects(t *testing.T) {
	const clean = "custom_id,prompt\n007,\"Hello, \"\"you\"\"\"\n9007199254740993,\"Café\nau lait\"\n"
	semicolons := strings.NewReplacer(",p", ";p", ",\"", ";\"").Replace(clean)
	rowsWithCRLF := strings.NewReplacer("t\n", "t\r\n", "\"\n", "\"\r\n")
	tabs := strings.ReplaceAll(semicolons, ";", "\t")
	for name, input := range map[string]string{
		"clean":           clean,
		"Excel UTF-8":     "\ufeff" + rowsWithCRLF.Replace(clean),
		"Excel Unicode":   encodeUTF16(rowsWithCRLF.Replace(tabs), binary.LittleEndian),
		"Excel Macintosh": strings.NewReplacer("t\n", "t\r", "\"\n", "\"\r").Replace(clean),
		"semicolons":      semicolons,
		"sep line":        "sep=;\n" + semicolons,
		"tabs":            tabs,
		"case, padding":   strings.Replace(clean, "custom_id,prompt", " Custom ID , PROMPT ", 1),
		"camel case":      strings.Replace(clean, "custom_id", "customId", 1),
		"Markdown":        strings.NewReplacer(",prompt", " | prompt\n:--- | ---", ",\"", " | \"").Replace(clean),
		"id":              strings.Replace(clean, "custom_id", "ID", 1),
		"titles":          "Prompts, second try\nExported,2024-01-02\n,\n" + clean,
		"title is prompt": "Prompt,\n" + clean,
		"title, no cells": "Prompt\n" + clean,
		"empty rows":      strings.Replace(clean, "\n9", "\n\n,\n \n\"\",\"\"\n9", 1),
		"joined files":    strings.Replace(clean, "\n9", "\n\ufeffcustom_id,prompt\n9", 1),
		"empty columns":   strings.NewReplacer("t\n", "t,,\n", "\"\n", "\",,\n").Replace(clean),
		"spaced":          strings.NewReplacer(",p", ", p", "7,", "7 , ", "3,", "3, ").Replace(clean),
		"undoubled":       strings.Replace(clean, `""you""`, `"you"`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			got, summary := mustRead(t, input, withModel)
			assertEqual(t, listIDs(got), "007", "9007199254740993")
			assertEqual(t, listPrompts(got), `Hello, "you"`, "Café\nau lait")
			if len(summary.Columns) != 2 {
				t.Fatalf("columns %q", summary.Columns)
			}
		})
	}
}

func TestEachLineIsOneWholePrompt(t *testing.T) {
	for name, lines := range map[string][]string{
		"prose with as many commas": {"Hello, world", "Goodbye, moon", "Well, well"},
		"prose with semicolons":     {"Sit; stay", "Come; go"},
		"prose that says prompt":    {"Be quick, prompt, and polite", "Be slow, late, and rude"},
		"thousands":                 {"Add 1,000 and 5", "Add 2,500 and 7"},
		"brackets":                  {"Sort [3,1,2]", "Sort [5,4,6]"},
		"quotes":                    {`"To be," he said`, `Say "hi"`, `"Never closed`, `A 5" nail`},
		"a quote that never closes": {`"Open`, "second", "third"},
		"markup":                    {"[INST] Hi [/INST]", "{name} says hi", `{"a": 1} is JSON, right?`},
		"starts with a brace":       {"{name} says hi", "  indented ", "\tagain"},
		"one line":                  {"Hello, world"},
		"a typo among prose":        {"Name a colour", "Compare this,that", "Name a fruit", "Name a bird"},
		"separators of Unicode":     {"a\u2028b\u2029c\u0085d"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, header := range []string{"", "Prompt\r\n"} {
				if header != "" && strings.Contains(name, "quote") {
					continue
				}
				got, _ := mustRead(t, header+strings.Join(lines, "\r\n\r\n"), withModel)
				assertEqual(t, listPrompts(got), lines...)
				if last := got[len(got)-1]; header == "" && last.Line != 2*len(lines)-1 {
					t.Fatalf("the last prompt is on line %d", last.Line)
				}
			}
		})
	}
}

func TestOneQuotedColumn(t *testing.T) {
	for _, above := range []string{
		"", "prompt\n", "\"Prompt\"\n", "My list of prompts\nprompt\n", "Tickets\n\nprompt,\n",
	} {
		got, _ := mustRead(t, above+"\"a, b\"\n\"Two\n\n\"\"lines\"\"\"\nplain\n", withModel)
		assertEqual(t, listPrompts(got), "a, b", "Two\n\n\"lines\"", "plain")
		assertEqual(t, listIDs(got), "row-1", "row-2", "row-3")
	}
}

func TestTableWithoutPromptsIsNeverSent(t *testing.T) {
	for input, columns := range map[string]string{
		"question,answer\nWhy?,Because\n":                                `"question", "answer"`,
		"question,answer\n":                                              `"question", "answer"`,
		"question;answer\nWell, why?;So, there\n":                        `"question", "answer"`,
		"question\tanswer\nWell, why?\tSo\n":                             `"question", "answer"`,
		"question,answer\nWell, why?,So\nAnd, then, what?,No\n":          `"question", "answer"`,
		"question, answer\nWhy?,So\nHow?,Thus\n":                         `"question", "answer"`,
		"id, text\n1, hello\n":                                           `"id", "text"`,
		"Survey of 2024\n\nname,age\nAda,36\n":                           `"name", "age"`,
		"Survey,,\nname,age,\nAda,36,\n":                                 `"name", "age"`,
		"kind,text\nprompt,Hello\nreply,Hi\n":                            `"kind", "text"`,
		"How old are you today?,Where do you live?\n36,Paris\n41,Rome\n": `"How old are you today?"`,
		",text\n0,hello\n1,bye\n":                                        `"column_1", "text"`,
		"Question\nWhy?\nHow?\n":                                         `"Question"`,
	} {
		_, _, err := readAllRows(input, withModel)
		if err == nil {
			t.Errorf("%q was taken for prompts", input)
			continue
		}
		problems := requireProblems(t, err)
		if message := problems[0].Message; len(problems) != 1 || !strings.Contains(message, "are "+columns) ||
			!strings.Contains(message, "--prompt-column") {
			t.Errorf("%q: %v", input, err)
		}
	}
}

func TestColumnsBecomeTheSource(t *testing.T) {
	in := Input{Options: Options{Model: "m", PromptColumn: "text", IDColumn: "ticket"}}
	got, summary := mustRead(t, ",Ticket,Text,note,note\n0,T1,5\" nail\n1,,\"Big\" one,a,b\n", in)
	assertEqual(t, summary.Columns, "column_1", "Ticket", "Text", "note", "note_2")
	assertEqual(t, listIDs(got), "T1", "row-2")
	assertEqual(t, listPrompts(got), `5" nail`, `"Big" one`)
	assertEqual(
		t,
		extractValues(got[:1], "source"),
		`{"column_1":"0","Ticket":"T1","Text":"5\" nail","note":"","note_2":""}`,
	)
}

func TestInvalidTables(t *testing.T) {
	column := Input{Options: Options{Model: "m", PromptColumn: "txet"}}
	runInvalidInputCases(t, map[string]invalidInputCase{
		"unquoted comma":      {"id,prompt\n1,Hello, world\n", withModel, 2, CodeInvalidCSV, "3 cells"},
		"unquoted line break": {"prompt,id\nline one\nline two,5\n", withModel, 2, CodeInvalidCSV, "one cell"},
		"unclosed quote":      {"id,prompt\n1,\"open\n2,b\n3,\"c\"\n", withModel, 2, CodeInvalidCSV, "not closed"},
		"backslash quotes":    {"id,prompt\n" + `1,"Say \"hi\" now"`, withModel, 2, CodeInvalidCSV, `as ""`},
		"cut-off list":        {"\"a\"\n\"b\nc", withModel, 2, CodeInvalidCSV, "not closed"},
		"two ways of quoting": {"\"To be\nor 5\"\nSay \"hi\"\n", withModel, 3, CodeInvalidCSV, "line 1"},
		"header or word":      {"quick\nprompt\nfast\n", withModel, 2, CodeInvalidCSV, "may be a header"},
		"repeated id":         {"id,prompt\n1,a\n\n1,b\n", withModel, 4, CodeDuplicateID, "line 2"},
		"id like a default":   {"id,prompt\nrow-2,a\n,b\n", withModel, 3, CodeDuplicateID, "line 2"},
		"two prompt columns":  {"prompt,prompt\na,b\n", withModel, 1, CodeMissingColumn, "more than one"},
		"misspelt column":     {"id,text\n1,a\n", column, 1, CodeMissingColumn, `"id", "text"`},
		"column of a list":    {"Hello there\n", column, 1, CodeMissingColumn, `no header names "txet"`},
		"no id column": {
			"prompt\na\n",
			Input{Options: Options{Model: "m", IDColumn: "key"}},
			1,
			CodeMissingColumn,
			`"key"`,
		},
		"no model": {"a\nb\n", Input{}, 1, CodeMissingModel, "--model"},
	})
}
