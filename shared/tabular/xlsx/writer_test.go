package xlsx_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/tabulartest"
	"github.com/barge/barge/shared/tabular/xlsx"
)

// encodeColumn returns a workbook whose one column, a, has cells.
func encodeColumn(t rapid.TB, columnType tabular.Type, cells ...tabular.Value) []byte {
	table := tabulartest.Table{Columns: []tabular.Column{{Name: "a", Type: columnType}}}
	for _, cell := range cells {
		table.Rows = append(table.Rows, []tabular.Value{cell})
	}
	var file bytes.Buffer
	if err := table.WriteRows(xlsx.NewWriter(&file, table.Columns, spool.Options{})); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func readPart(t *testing.T, workbook []byte, path string) string {
	archive, err := zip.NewReader(bytes.NewReader(workbook), int64(len(workbook)))
	if err != nil {
		t.Fatal(err)
	}
	part, err := fs.ReadFile(archive, path)
	if err != nil {
		t.Fatal(err)
	}
	return string(part)
}

func TestTextRoundTrips(t *testing.T) {
	fragments := rapid.SampledFrom([]string{
		"_",
		"_x",
		"000D",
		"_x000D_",
		"_x005F",
		"\x00",
		"\x1b",
		"\r",
		"\r\n",
		"\t",
		" ",
		"\uffff",
		"😀",
		"<&>\"]]>",
		"=1",
		"007",
		" [continued in the sheet barge_overflow, part 1]",
		strings.Repeat("a", xlsx.MaxCellLength-50),
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(fragments, 1, 6).Draw(t, "fragments"), "")
		cell := tabular.NewString(text)
		table, err := tabulartest.Read(encodeColumn(t, tabular.Type{}, cell, cell), tabulartest.Options)
		if err != nil || !reflect.DeepEqual(table.Rows, [][]tabular.Value{{cell}, {cell}}) {
			t.Fatalf("%v: %.200q became %.200v", err, text, table.Rows)
		}
	})
}

func TestLongTextContinuesInASecondSheet(t *testing.T) {
	const emojiCount = xlsx.MaxCellLength + 1 // each is two UTF-16 code units
	workbook := encodeColumn(t, tabular.Type{}, tabular.NewString(strings.Repeat("😀", emojiCount)))
	sheets := readPart(t, workbook, "xl/worksheets/sheet1.xml") + readPart(t, workbook, "xl/worksheets/sheet2.xml")
	for _, cell := range strings.Split(sheets, `<t xml:space="preserve">`)[1:] {
		text, _, _ := strings.Cut(cell, "</t>")
		if unitCount := len(utf16.Encode([]rune(text))); unitCount > xlsx.MaxCellLength {
			t.Errorf("a cell has %d code units", unitCount)
		}
	}
	if actual := strings.Count(sheets, "😀"); actual != emojiCount {
		t.Errorf("the sheets have %d of %d characters", actual, emojiCount)
	}
}

func TestCellsAreNumbersOnlyIfExact(t *testing.T) {
	for _, c := range []struct {
		kind     batch.ColumnKind
		value    tabular.Value
		expected string
	}{
		{batch.ColumnInt, tabular.Value{Text: "999999999999999"}, `><v>999999999999999</v>`},
		{batch.ColumnInt, tabular.NewString("12"), `><v>12</v>`},
		{batch.ColumnInt, tabular.Value{Text: "1000000000000001"}, `>1000000000000001</t>`},
		{batch.ColumnDecimal, tabular.Value{Text: "19.90"}, `><v>19.90</v>`},
		{batch.ColumnDecimal, tabular.Value{Text: "1234567890.123456"}, `>1234567890.123456</t>`},
		{batch.ColumnFloat, tabular.NewString("NaN"), `>NaN</t>`},
		{batch.ColumnString, tabular.NewString("12"), `>12</t>`},
		{batch.ColumnString, tabular.NewString("=1+1"), ` s="2" t="inlineStr"><is><t xml:space="preserve">=1+1</t>`},
		{batch.ColumnDate, tabular.NewString("2024-02-29"), ` s="3"><v>45351</v>`},
		{batch.ColumnDate, tabular.NewString("1800-01-01"), `>1800-01-01</t>`},
		{batch.ColumnTimestamp, tabular.NewString("2024-02-29T12:00:00Z"), `><v>45351.5</v>`},
		{batch.ColumnTimestamp, tabular.NewString("2024-02-29T12:00:00.000001"), `>2024-02-29T12:00:00.000001</t>`},
	} {
		sheet := readPart(t, encodeColumn(t, tabular.Type{Kind: c.kind}, c.value), "xl/worksheets/sheet1.xml")
		if _, cell, _ := strings.Cut(sheet, `<c r="A2"`); !strings.Contains(cell, c.expected) {
			t.Errorf("the %s %s became %s", c.kind, c.value.Text, cell)
		}
	}
}

func TestRowBeyondTheSheetFailsTheWrite(t *testing.T) {
	writer := xlsx.NewWriter(io.Discard, []tabular.Column{{Name: "a"}}, spool.Options{})
	defer writer.Close()
	xlsx.SetRowNumber(writer, xlsx.MaxRows-1)
	cells := []tabular.Value{{Text: "1"}}
	if err := writer.Write(cells); err != nil {
		t.Fatal(err)
	}
	if _, isUnsupported := errors.AsType[*tabular.UnsupportedError](writer.Write(cells)); !isUnsupported {
		t.Fatal("a row was written below the last one")
	}
}
