package rows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFilesThatAreNotRows(t *testing.T) {
	runInvalidInputCases(t, map[string]invalidInputCase{
		"empty":           {"", withModel, 0, CodeEmptyFile, "empty"},
		"blank":           {"\ufeff \r\n\n", withModel, 0, CodeEmptyFile, "empty"},
		"header only":     {"id,prompt\n,\n", withModel, 0, CodeEmptyFile, "no rows"},
		"workbook":        {"PK\x03\x04....xl/workbook.xml", withModel, 0, CodeDamagedFile, "workbook"},
		"old workbook":    {"\xd0\xcf\x11\xe0\xa1\xb1", withModel, 0, CodeUnsupportedFile, "workbook"},
		"zip":             {"PK\x03\x04....rows.csv", withModel, 0, CodeUnsupportedFile, "ZIP archive"},
		"gzip":            {"\x1f\x8b\x08", withModel, 0, CodeUnsupportedFile, "gzip archive"},
		"tar":             {"a" + strings.Repeat("\x00", 256) + "ustar", withModel, 0, CodeUnsupportedFile, "tar archive"},
		"JPEG":            {"\xff\xd8\xff\xe0", withModel, 0, CodeUnsupportedFile, "a JPEG image"},
		"Arrow":           {"ARROW1\x00\x00", withModel, 0, CodeUnsupportedFile, "Arrow"},
		"Gemini":          {`{"key":"a","request":{"contents":[]}}`, withModel, 1, CodeUnsupportedFile, "Gemini"},
		"Bedrock":         {`{"recordId":"a","modelInput":{}}`, withModel, 1, CodeUnsupportedFile, "Bedrock"},
		"indented object": {"{\n  \"prompt\": \"hi\"\n}", withModel, 1, CodeInvalidJSON, "several lines"},
		"CR line ends":    {buildBatchLine("a") + "\r" + buildBatchLine("b"), withModel, 1, CodeInvalidJSON, "CR alone"},
		"garbage":         {"hello\nworld\n", Input{Name: "A.JSONL"}, 1, CodeInvalidJSON, "not valid JSON"},
		"Windows-1252":    {"id,prompt\n1,ok\n2,caf\xe9\n", withModel, 3, CodeEncoding, "save the file as UTF-8"},
		"UTF-16, no BOM":  {encodeUTF16("id,prompt\n1,ok", binary.LittleEndian)[2:], withModel, 1, CodeEncoding, "UTF-16"},
		"damaged UTF-16":  {encodeUTF16("ok\nx", binary.LittleEndian) + "\x00\xd8", withModel, 2, CodeEncoding, "damaged"},
	})
}

func TestLimits(t *testing.T) {
	limited := func(l Limits) Input { return Input{Options: Options{Model: "m"}, Limits: l} }
	a := buildBatchLine("a")
	b := buildBatchLine("b")
	file := a + "\r\n" + b
	mustRead(
		t,
		file,
		limited(Limits{Rows: 2, FileBytes: int64(len(file)), RowBytes: int64(len(a)), IDBytes: 1, Depth: 4, Models: 1}),
	)

	var wide strings.Builder
	for i := range maxColumns + 1 {
		fmt.Fprintf(&wide, `{"prompt":"p","c%d":1}`+"\n", i)
	}
	expandingInput := Input{
		Options: Options{Model: "m", System: strings.Repeat("s", 2000)},
		Limits:  Limits{FileBytes: 1000},
	}
	runInvalidInputCases(t, map[string]invalidInputCase{
		"rows":       {file, limited(Limits{Rows: 1}), 2, CodeTooManyRows, "limit of 1"},
		"file bytes": {file, limited(Limits{FileBytes: int64(len(file)) - 1}), 0, CodeFileTooLarge, "larger"},
		"row bytes":  {"\n" + file, limited(Limits{RowBytes: int64(len(a)) - 1}), 2, CodeRowTooLarge, "larger"},
		"endless line": {
			a + "\n" + strings.Repeat("x", 200_000),
			limited(Limits{RowBytes: 1000}),
			2,
			CodeRowTooLarge,
			"1000 B",
		},
		"endless prompt": {
			"a\n" + strings.Repeat("x", 200_000),
			limited(Limits{RowBytes: 1000}),
			2,
			CodeRowTooLarge,
			"1000 B",
		},
		"endless quote": {
			"id,prompt\n1,\"" + strings.Repeat("x\n", 2000),
			limited(Limits{RowBytes: 1000}),
			2,
			CodeRowTooLarge,
			"quote",
		},
		"depth": {file, limited(Limits{Depth: 3}), 1, CodeTooDeep, "limit of 3"},
		"models": {
			a + "\n" + strings.Replace(b, `"m"`, `"n"`, 1),
			Input{Limits: Limits{Models: 1}},
			2,
			CodeTooManyModels,
			"limit of 1",
		},
		"columns":       {wide.String(), newInput(Options{SendExtraFields: true}), maxColumns, CodeTooManyColumns, "4096"},
		"made requests": {"a\nb\n", expandingInput, 2, CodeFileTooLarge, "3 times"},
	})
}

func TestReadingStopsAtAHundredProblems(t *testing.T) {
	input := strings.NewReader(buildBatchLine("a") + strings.Repeat("\n{", 1e6))
	_, err := Read(input, Input{}, nil)
	if problems := requireProblems(t, err); len(problems) != 100 || problems[99].Line != 101 || input.Len() == 0 {
		t.Fatalf("%d problems, %d bytes unread", len(problems), input.Len())
	}
}

func TestNothingIsEmittedAfterAProblem(t *testing.T) {
	got, _, _ := readAllRows(buildBatchLine("a")+"\n{\n"+buildBatchLine("b"), Input{})
	assertEqual(t, listIDs(got), "a")
}

func TestTruncatedStreamReturnsReadError(t *testing.T) {
	for _, file := range []string{
		buildBatchLine("a") + "\n" + buildBatchLine("é"),
		"id,prompt\n1,\"two\nlines\"\n2,é",
		encodeUTF16("one\ntwo", binary.LittleEndian),
	} {
		for cut := range len(file) {
			input := io.MultiReader(strings.NewReader(file[:cut]), iotest.ErrReader(io.ErrUnexpectedEOF))
			if _, err := Read(input, withModel, nil); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%q cut at %d: %v", file, cut, err)
			}
		}
	}
}

func TestPartialLineOfTruncatedStreamIsNotEmitted(t *testing.T) {
	const whole = "a whole prompt"
	input := io.MultiReader(
		strings.NewReader(strings.Repeat(whole+"\n", 5000)+"a wh"),
		iotest.ErrReader(io.ErrUnexpectedEOF),
	)
	emitted := 0
	_, err := Read(input, withModel, func(Row) error { emitted++; return nil })
	if !errors.Is(err, io.ErrUnexpectedEOF) || emitted != 5000 {
		t.Fatalf("%v after %d rows", err, emitted)
	}
}

func TestEmitErrorStopsTheRead(t *testing.T) {
	full := errors.New("disk full")
	calls := 0
	_, err := Read(strings.NewReader("a\nb\n"), withModel, func(Row) error { calls++; return full })
	if !errors.Is(err, full) || calls != 1 {
		t.Fatalf("%v after %d calls", err, calls)
	}
}

func TestInspectRequiresNoOptions(t *testing.T) {
	for input, columns := range map[string][]string{
		`{"prompt":"hi"}`: {"prompt"},
		`{"custom_id":"1","url":"https://example.com","body":"text"}`: {"custom_id", "url", "body"},
		`{"id":1,"body":{"html":"x"}}`:                                {"id", "body"},
		"id;text\n1;\n":                                               {"id", "text"},
		"Hello, world":                                                {"prompt"},
	} {
		summary, err := Inspect(strings.NewReader(input), Input{}, func(Row) error { return errors.New("emitted") })
		if err != nil || summary.Verbatim || summary.Rows != 1 {
			t.Fatalf("%q: %+v, %v", input, summary, err)
		}
		assertEqual(t, summary.Columns, columns...)
	}
}

func TestInspectChecksSyntax(t *testing.T) {
	for _, c := range []invalidInputCase{
		{input: `{"text":"a"}` + "\n[]", line: 2, code: CodeInvalidJSON},
		{input: "# exported\n" + `{"text":"a"}`, line: 1, code: CodeInvalidJSON},
		{input: "a,b\n" + buildBatchLine("a"), line: 1, code: CodeInvalidJSON},
		{input: "id,text\n1,caf\xe9", line: 2, code: CodeEncoding},
		{input: "id,text\n1,\"open\n2,b", line: 2, code: CodeInvalidCSV},
		{input: "id,prompt\n1,a,b", line: 2, code: CodeInvalidCSV},
	} {
		_, err := Inspect(strings.NewReader(c.input), Input{}, nil)
		c.assertFirstProblem(t, err)
	}
}

func TestIDSetReportsOnlyDuplicates(t *testing.T) {
	ids := newIDSet()
	for pass := range 2 {
		for line := 1; line <= 50_000; line++ {
			first, isDuplicate := ids.add(fmt.Append(nil, "id-", line), line+pass)
			if isDuplicate != (pass == 1) || isDuplicate && first != line {
				t.Fatalf("pass %d, line %d: %d, %v", pass, line, first, isDuplicate)
			}
		}
	}
}
