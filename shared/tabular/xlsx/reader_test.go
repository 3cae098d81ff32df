package xlsx_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/tabulartest"
)

// buildWorkbook returns a workbook whose sheets, s1, s2 and so on, have that sheetData. Its style 1 has numberFormat.
func buildWorkbook(numberFormat string, sheets ...string) []byte {
	parts := map[string]string{
		"xl/styles.xml": fmt.Sprintf(`<styleSheet><numFmts><numFmt numFmtId="164" formatCode='%s'/></numFmts>`+
			`<cellXfs><xf/><xf numFmtId="164"/><xf numFmtId="14"/></cellXfs></styleSheet>`, numberFormat),
		"xl/strings.xml": `<sst><si><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si></sst>`,
	}
	entries := ""
	relationships := `<Relationship Type="x/styles" Target="styles.xml"/>` +
		`<Relationship Type="x/sharedStrings" Target="/xl/strings.xml"/>`
	for index, sheet := range sheets {
		entries += fmt.Sprintf(`<sheet name="s%d" id="%[1]d"/>`, index+1)
		relationships += fmt.Sprintf(`<Relationship Id="%d" Type="x/worksheet" Target="%[1]d.xml"/>`, index+1)
		parts[fmt.Sprintf("xl/%d.xml", index+1)] = "<worksheet><sheetData>" + sheet + "</sheetData></worksheet>"
	}
	parts["xl/workbook.xml"] = "<workbook><sheets>" + entries + "</sheets></workbook>"
	parts["xl/_rels/workbook.xml.rels"] = "<Relationships>" + relationships + "</Relationships>"
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for path, content := range parts {
		part, _ := archive.CreateHeader(&zip.FileHeader{Name: path}) // a bytes.Buffer cannot fail
		_, _ = io.WriteString(part, content)
	}
	_ = archive.Close()
	return file.Bytes()
}

// buildRows converts lines of cells, which are separated by commas, to sheetData.
func buildRows(lines ...string) string {
	var rows strings.Builder
	for _, line := range lines {
		rows.WriteString("<row>")
		for text := range strings.SplitSeq(line, ",") {
			rows.WriteString(`<c t="inlineStr"><is><t>` + text + "</t></is></c>")
		}
		rows.WriteString("</row>")
	}
	return rows.String()
}

func TestCellIsReadAsDisplayed(t *testing.T) {
	for _, c := range []struct{ format, cell, expected string }{
		{"General", `s="1"><v>1.1000000000000001</v>`, `1.1`},
		{"General", `s="1"><v>9007199254740993</v>`, `9007199254740993`},
		{`000\-00\-0000`, `s="1"><v>1234567</v>`, `"001-23-4567"`},
		{"00000", `s="1"><v>1.5</v>`, `1.5`},
		{`0.0" days";[Red]0`, `s="1"><v>2</v>`, `2`},
		{"[h]:mm", `s="1"><v>1.5</v>`, `1.5`},
		{`[$-409]mmm\ yy`, `s="1"><v>45351</v>`, `"2024-02-29"`},
		{"h:mm AM/PM", `s="1"><v>0.75</v>`, `"18:00:00"`},
		{"", `s="2"><v>1</v>`, `"1900-01-01"`},
		{"", `s="2"><v>45351.25</v>`, `"2024-02-29T06:00:00"`},
		{"", `s="2"><v>-1</v>`, `-1`},
		{"", `t="d"><v>2024-02-29T06:00:00Z</v>`, `"2024-02-29T06:00:00"`},
		{"", `t="s"><v>0</v>`, `"東京"`},
		{"", `t="str"><f>A1</f><v>_xD83D__xDE00_</v>`, `"😀"`},
		{"", `><f>A1</f><v/>`, `null`},
	} {
		sheet := buildRows("a") + "<row><c " + c.cell + "</c></row>"
		table, err := tabulartest.Read(buildWorkbook(c.format, sheet), tabulartest.Options)
		if err != nil || table.FormatColumn("a") != c.expected {
			t.Errorf("%s as %s: %v, got %v, expected %s", c.cell, c.format, err, table.Rows, c.expected)
		}
	}
}

func TestHeaderIsFoundBelowATitle(t *testing.T) {
	for name, c := range map[string]struct {
		lines    []string
		expected string
	}{
		"title":              {[]string{"Report", "By,Ana", "a,b,c,d", "1,2,3,4"}, "[a b c d] 1"},
		"title of one":       {[]string{"Report", "Prompt", "x"}, "[Prompt] 1"},
		"wide title":         {[]string{"By,Ana", "", "id,prompt", "1,x"}, "[id prompt] 1"},
		"name among data":    {[]string{"kind,text", "prompt,x", "answer,y"}, "[kind text] 2"},
		"unnamed index":      {[]string{",text", "0,x"}, "[column_1 text] 1"},
		"late unnamed value": {append(slices.Repeat([]string{"a,b"}, 30), "1,2,,4"), "[a b column_4] 30"},
	} {
		options := tabulartest.Options
		options.UsedColumns = []string{"prompt"}
		table, err := tabulartest.Read(buildWorkbook("", buildRows(c.lines...)), options)
		if actual := fmt.Sprint(tabular.ListNames(table.Columns), len(table.Rows)); err != nil || actual != c.expected {
			t.Errorf("%s: %v, got %s, expected %s", name, err, actual, c.expected)
		}
	}
}

func TestRejections(t *testing.T) {
	const marker = " [continued in the sheet barge_overflow, part 1]"
	sheet := buildRows("prompt", "x")
	for expected, sheets := range map[string][]string{
		`several sheets of data: "s1", "s3"`:     {sheet, buildRows(""), sheet},
		"the workbook is empty":                  {""},
		"cell A3: the formula has no stored":     {sheet + "<row><c><f>1</f></c></row>"},
		"cell A3: there is no string 1":          {sheet + `<row><c t="s"><v>1</v></c></row>`},
		"part 1 of the sheet barge_overflow":     {buildRows("prompt") + `<row><c t="str"><v>` + marker + "</v></c></row>"},
		"cell B2: a row is too large":            {buildRows("prompt", "x,"+strings.Repeat("a", 1000))},
		"the decompressed file is too large":     {strings.Repeat(sheet, 1000)},
		"row 3 has more than 16384 columns":      {sheet + `<row><c r="XFE3"><v>1</v></c></row>`},
		"the row number 1048577 is above 104857": {sheet + `<row r="1048577"/>`},
	} {
		options := tabular.ReadOptions{MaxBytes: 50_000, MaxRowBytes: 1000, UsedColumns: []string{"prompt"}}
		_, err := tabulartest.Read(buildWorkbook("", sheets...), options)
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

func FuzzSheetCellsAreJSON(f *testing.F) {
	f.Add("00-00", buildRows("a,b")+`<row r="5"><c r="B5" s="1"><v>1e3</v></c><c t="s"><v>0</v></c></row>`)
	f.Add("d h", buildRows("a", "b", ",c")+`<row><c s="1"><v>60.5</v></c></row><mergeCell ref="A2:A3"/>`)
	f.Fuzz(func(t *testing.T, numberFormat, sheet string) {
		table, err := tabulartest.Read(buildWorkbook(numberFormat, sheet), tabulartest.Options)
		if err != nil && strings.Contains(err.Error(), panics.ErrRecovered.Error()) {
			t.Fatal(err)
		}
		for _, cell := range slices.Concat(table.Rows...) {
			if encoded := cell.AppendJSON(nil); !gjson.ValidBytes(encoded) {
				t.Fatalf("the cell %q is not JSON", encoded)
			}
		}
	})
}
