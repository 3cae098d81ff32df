package rows

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/tabulartest"
	"github.com/barge/barge/shared/tabular/xlsx"
)

func readTypedFixture(t *testing.T, name string) string {
	content, err := os.ReadFile("../tabular/typedfile/testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// encodeWorkbook takes lines of cells that are separated by commas.
func encodeWorkbook(t *testing.T, header string, lines ...string) string {
	var table tabulartest.Table
	for name := range strings.SplitSeq(header, ",") {
		table.Columns = append(table.Columns, tabular.Column{Name: name})
	}
	for _, line := range lines {
		var cells []tabular.Value
		for text := range strings.SplitSeq(line, ",") {
			cells = append(cells, tabular.NewString(text))
		}
		table.Rows = append(table.Rows, cells)
	}
	var file bytes.Buffer
	if err := table.WriteRows(xlsx.NewWriter(&file, table.Columns, spool.Options{})); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestTypedValuesFillATemplate(t *testing.T) {
	options := Options{Template: "{{zip}} {{price}} {{day}} {{meta.a.t.0.k}}", Limit: 1}
	got, _ := mustRead(t, readTypedFixture(t, "pyarrow.parquet"), newInput(options))
	assertEqual(t, listPrompts(got), "00501 19.90 2024-02-29 v")
	assertEqual(t, listIDs(got), "9007199254740993")
}

func TestWorkbookOptions(t *testing.T) {
	workbook := readTypedFixture(t, "libreoffice.xlsx")
	got, _ := mustRead(t, workbook, newInput(Options{Template: "{{team}} {{zip}}"}))
	assertEqual(t, listPrompts(got), "Billing 00501", "Billing 10001", "Sales 00007")
	assertEqual(t, []int{got[0].Line, got[2].Line}, 5, 8)

	got, _ = mustRead(t, workbook, newInput(Options{Sheet: "lookup", NoHeader: true, PromptColumn: "column_1"}))
	assertEqual(t, listPrompts(got), "prompt", "hidden")

	got, summary := mustRead(t, encodeWorkbook(t, "a,prompt,a", "1,x,2", "Total,,3"), newInput(Options{}))
	assertEqual(t, listPrompts(got), "x", "")
	assertEqual(t, summary.Columns, "a", "prompt", "a_2")
}

func TestTypedFileRejections(t *testing.T) {
	parquetFile := readTypedFixture(t, "pyarrow.parquet")
	workbook := readTypedFixture(t, "libreoffice.xlsx")
	withLimits := func(limits Limits) Input { return Input{Options: Options{Model: "m"}, Limits: limits} }
	longLines := slices.Repeat([]string{strings.Repeat("a", 100)}, 1000)
	runInvalidInputCases(t, map[string]invalidInputCase{
		"truncated":      {parquetFile[:1000], withModel, 0, CodeDamagedFile, "Parquet file is damaged"},
		"rows":           {parquetFile, withLimits(Limits{Rows: 2}), 0, CodeTooManyRows, "limit of 2"},
		"row size":       {parquetFile, withLimits(Limits{RowBytes: 100}), 0, CodeRowTooLarge, "row 1, column"},
		"binary prompt":  {parquetFile, newInput(Options{PromptColumn: "raw"}), 0, CodeInvalidPrompt, "is binary"},
		"not a workbook": {parquetFile, newInput(Options{Sheet: "a"}), 0, CodeInvalidOption, "not a workbook"},
		"no such sheet":  {workbook, newInput(Options{Sheet: "a"}), 0, CodeUnsupportedFile, `"Tickets", "Lookup"`},
		"no such column": {workbook, newInput(Options{PromptColumn: "a"}), 0, CodeMissingColumn, `"team", "prompt"`},
		"formula":        {readTypedFixture(t, "openpyxl.xlsx"), withModel, 0, CodeUnsupportedFile, "cell C5"},
		"two prompts":    {encodeWorkbook(t, "prompt,prompt", "a,b"), withModel, 0, CodeMissingColumn, "more than one"},
		"footer":         {encodeWorkbook(t, "prompt", "a", "b", "Total: 2"), withModel, 4, CodeAmbiguousInput, "footer"},
		"inflation": {
			encodeWorkbook(
				t,
				"prompt",
				longLines...),
			withLimits(Limits{FileBytes: 50_000}),
			0,
			CodeFileTooLarge,
			"decompressed",
		},
	})
}
