package rows

import (
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

const sentences = "The parcel came late.\nWhere is my refund?\nIt works well.\n"

func TestOneColumnHeaderIsNotSent(t *testing.T) {
	for header, values := range map[string]string{
		"review":        sentences,
		"Bewertung":     sentences,
		"0":             sentences,
		"Customer Text": "late again\nbroken\n",
		"raw_value":     "late\nbroken\n",
		"word":          "apple\npear\n",
		"country":       "France\nSpain\nNew Zealand\n",
		"评论":            "包裹到得太晚了。\n退款在哪里？\n",
	} {
		t.Run(header, func(t *testing.T) {
			input := header + "\n" + values
			_, _, err := readAllRows(input, withModel)
			assertRejected(t, err, 1, CodeMissingColumn, quote(header), "--prompt-column", "--no-header")

			lines := strings.Split(strings.TrimSpace(input), "\n")
			actual, _ := mustRead(t, input, newInput(Options{PromptColumn: header}))
			assertEqual(t, listPrompts(actual), lines[1:]...)
			actual, _ = mustRead(t, input, newInput(Options{NoHeader: true}))
			assertEqual(t, listPrompts(actual), lines...)
		})
	}
}

func TestTitleDirectlyAboveListIsNotSent(t *testing.T) {
	for _, title := range []string{"Geography quiz", "Support mail from last week", "Fragen für Montag"} {
		_, _, err := readAllRows(title+"\n"+sentences, withModel)
		assertRejected(t, err, 1, CodeInvalidCSV, quote(title), "remove it", "--no-header")
	}
}

func TestListsWithoutHeaderOrFooterAreSentWhole(t *testing.T) {
	for _, input := range []string{
		"apple\npear\nplum", "France\nNew Zealand\nSpain", "hello\nWhat is a lock?\nName a bird.",
		"Tell a joke\nWhy is the sky blue?\nName a bird.", "a red fox\na whale under the ice\na city at night",
		"user_id\ncreated_at\nfirst_name", "first question\nsecond question\nthird question",
		"Name a bird.\nTotal the numbers 4 and 5.", "Name a bird.\nCount to 10", "Page 1\nPage 2\nPage 3",
		"Name a bird.\nName a fish.\n\nName a tree.", "Poet\nTeacher of Spanish\nGuide to Rome",
		"12 * 4 = x\nName a bird.\nName a fish.",
		"Act as an examiner who asks questions about canals, waits for my reply to each of them, and then " +
			"grades it from one to ten\nName a bird.\nName a fish.",
	} {
		actual, _ := mustRead(t, input, withModel)
		assertEqual(t, listPrompts(actual), strings.Split(strings.ReplaceAll(input, "\n\n", "\n"), "\n")...)
	}
}

func TestFooterIsNotSent(t *testing.T) {
	const table = "prompt,team,hours\nLate.,A,1\nBroken.,B,2\nFine.,A,3\n"
	for name, c := range map[string]struct {
		data, footer, text string
		line               int
	}{
		"total":           {table, "Total,,6\n", "Total", 5},
		"total, no text":  {"id,prompt,hours\n1,a,1\n2,b,2\n3,c,3\n", "Grand total,,6\n", "Grand total", 5},
		"two lines":       {table, "Exported on 2024-05-01,,\nBy Ann,,\n", "Exported on 2024-05-01", 5},
		"after empty row": {table, ",,\nFigures are provisional,,\n", "Figures are provisional", 6},
		"row count":       {sentences, "(3 rows)\n", "(3 rows)", 4},
		"page number":     {"prompt\n" + sentences, "\nPage 1 of 1\n", "Page 1 of 1", 6},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := readAllRows(c.data+c.footer, withModel)
			assertRejected(t, err, c.line, CodeAmbiguousInput, quote(c.text), "footer", "--limit 3")
			actual, _ := mustRead(t, c.data+c.footer, newInput(Options{Limit: 3}))
			expected, _ := mustRead(t, c.data, withModel)
			assertEqual(t, listPrompts(actual), listPrompts(expected)...)
		})
	}
	longTable := table + strings.Repeat("Late.,A,1\n", 3*historyRows)
	_, _, err := readAllRows(longTable+"Total,,6\n", withModel)
	assertRejected(t, err, 5+3*historyRows, CodeAmbiguousInput, `"Total"`)

	actual, _ := mustRead(t, table+"Unassigned so far.,,\n", withModel)
	assertEqual(t, listPrompts(actual)[3:], "Unassigned so far.")
}

func TestNoHeaderNumbersTheColumns(t *testing.T) {
	const table = "Which floats?,Lead,Cork\n\"Which, then?\",prompt,Iron\n"
	options := Options{NoHeader: true, Template: "{{column_1}} {{column_3}}"}
	semicolons := "sep=;\nWhich floats?;Lead;Cork\nWhich, then?;prompt;Iron\n"
	for _, input := range []string{table, semicolons, "Which floats?, Lead, Cork\n\"Which, then?\", a, Iron"} {
		actual, summary := mustRead(t, input, newInput(options))
		assertEqual(t, listPrompts(actual), "Which floats? Cork", "Which, then? Iron")
		assertEqual(t, summary.Columns, "column_1", "column_2", "column_3")
	}
	firstColumn := Options{NoHeader: true, PromptColumn: "column_1"}
	runRejectionCases(t, map[string]rejectionCase{
		"without the option": {"a,1\nb,2\nc,3\n", Options{}, 1, CodeMissingColumn, []string{"--no-header"}},
		"without a column":   {table, Options{NoHeader: true}, 0, CodeMissingColumn, []string{`"column_3"`}},
		"wider row":          {table + "a,b,c,d\n", firstColumn, 3, CodeInvalidCSV, []string{"4 cells"}},
		"table or prose":     {"Late, bad\nFast, good\n", firstColumn, 1, CodeAmbiguousInput, []string{"whole line"}},
	})
}

func TestPossibleDocumentIsNotSplitIntoLines(t *testing.T) {
	const wrapped = "The canal was opened in the spring, after a winter in which\n" +
		"the locks had frozen twice and the keepers had been sent to\n" +
		"work on the towpath, which was then widened for two horses\n" +
		"and drained along its whole length.\n"
	summarize := Options{Model: "m", System: "Summarize"}
	embed := Options{Model: "m", Endpoint: endpoint.Embeddings}
	for name, c := range map[string]struct {
		input string
		in    Input
	}{
		"several files": {sentences, Input{Name: "a.txt", HasSiblings: true, Options: summarize}},
		"embeddings":    {sentences, Input{Name: "a.txt", HasSiblings: true, Options: embed}},
		"Markdown":      {"# Notes\n" + sentences, Input{Name: "a.md", Options: summarize}},
		"wrapped text":  {wrapped, Input{Name: "a.txt", Options: summarize}},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := readAllRows(c.input, c.in)
			assertRejected(t, err, 1, CodeAmbiguousInput, "--each-file", "--no-header")
			c.in.Options.NoHeader = true
			_, summary := mustRead(t, c.input, c.in)
			assertEqual(t, []int{summary.Rows}, strings.Count(c.input, "\n"))
		})
	}
	mustRead(t, sentences, Input{Name: "a.txt", Options: summarize})
	mustRead(t, sentences, Input{Name: "a.txt", HasSiblings: true, Options: withModel.Options})
	mustRead(t, sentences, Input{Name: "a.csv", HasSiblings: true, Options: summarize})
	mustRead(t, "prompt\n"+sentences, Input{Name: "a.txt", HasSiblings: true, Options: summarize})
}

func TestTableWithoutHeaderIsNotSentAsList(t *testing.T) {
	noHeader := []string{"--no-header"}
	cells := []string{"several cells"}
	runRejectionCases(t, map[string]rejectionCase{
		"empty cells":   {"1,Which floats?\n2,\n3,\n4,Which sinks?\n", Options{}, 1, CodeMissingColumn, noHeader},
		"uneven widths": {"Who?,ok\nWell, who?,ok\nSo, why?,no\n", Options{}, 1, CodeMissingColumn, noHeader},
		"quoted cells":  {sentences + `"Why?","label"`, Options{}, 4, CodeAmbiguousInput, cells},
		"line break":    {sentences + "\"Why\nso?\", label", Options{}, 4, CodeAmbiguousInput, cells},
	})
	actual, _ := mustRead(t, sentences+`"Why", she asked.`, withModel)
	assertEqual(t, listPrompts(actual)[3:], `"Why", she asked.`)
}

func TestSpaceAfterSeparatorIsTrimmedBesideQuotedCells(t *testing.T) {
	actual, _ := mustRead(t, "id, prompt, note\n1, hi,\"a, b\"\n", withModel)
	assertEqual(t, listPrompts(actual), "hi")
}
