package export

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/tabulartest"
	"github.com/barge/barge/shared/tabular/xlsx"
)

// writeParquet returns the table of input's rows, which get resultLines in turn.
func writeParquet(t *testing.T, input Input, resultLines ...string) tabulartest.Table {
	t.Helper()
	var file bytes.Buffer
	writer := newTestWriter(t, &file, Parquet, input)
	rowIndex := -1
	err := input.ForEachLine(func(batchLine []byte) error {
		rowIndex++
		return writer.Write(batchLine, []byte(resultLines[rowIndex%len(resultLines)]))
	})
	if err := errors.Join(err, writer.Finish()); err != nil {
		t.Fatal(err)
	}
	table, err := tabulartest.Read(file.Bytes(), tabulartest.Options)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func assertColumn(t *testing.T, table tabulartest.Table, name, expected string) {
	t.Helper()
	if actual := table.FormatType(name) + " " + table.FormatColumn(name); actual != expected {
		t.Errorf("%s:\ngot      %s\nexpected %s", name, actual, expected)
	}
}

func TestUndeclaredTypesAreInferredWithoutLoss(t *testing.T) {
	for _, c := range []struct {
		isDelimited      bool
		values, expected string
	}{
		{true, `"1" "" "-9007199254740993"`, `int:64 1 null -9007199254740993`},
		{true, `"1" "2.5" "3.0"`, `float:64 1 2.5 3`},
		{true, `"true" "false"`, `bool true false`},
		{true, `"10001" "00501" ""`, `string "10001" "00501" ""`},
		{true, `"1.1" "1.10"`, `string "1.1" "1.10"`},
		{true, `"1e3" "+1"`, `string "1e3" "+1"`},
		{true, `"0.5" "9007199254740993"`, `string "0.5" "9007199254740993"`},
		{false, `"1" null`, `string "1" null`},
		{false, `1 "a" [2]`, `string "1" "a" "[2]"`},
		{false, `18446744073709551616`, `string "18446744073709551616"`},
		{false, `0.12345678901234567891`, `string "0.12345678901234567891"`},
		{false, `[] [1,2.5,null]`, `list<float:64> [] [1,2.5,null]`},
		{false, `{"b":1} {"a":[true]}`, `struct<b int:64,a list<bool>> {"b":1,"a":null} {"b":null,"a":[true]}`},
		{false, `{}`, `string "{}"`},
		{false, `{"a":1,"a":2}`, `string "{\"a\":1,\"a\":2}"`},
	} {
		var lines []string
		for value := range strings.FieldsSeq(c.values) {
			lines = append(lines, `{"source":{"a":`+value+`}}`)
		}
		input := newInput(endpoint.Chat, []string{"a"}, lines...)
		input.Delimited = c.isDelimited
		assertColumn(t, writeParquet(t, input, encodeSuccess("a", "")), "a", c.expected)
	}
}

func TestShardsWithDifferentTypesLoseNoValue(t *testing.T) {
	columns := []string{"count", "price", "code"}
	first := batch.ColumnTypes{
		"count": {Kind: batch.ColumnInt, Size: 8}, "price": {Kind: batch.ColumnDecimal, Size: 4, Scale: 3},
		"code": {Kind: batch.ColumnInt, Size: 8},
	}
	second := batch.ColumnTypes{
		"count": {Kind: batch.ColumnInt, Size: 32}, "price": {Kind: batch.ColumnDecimal, Size: 4, Scale: 1},
	}
	input := newInput(endpoint.Chat, columns,
		`{"source":{"count":1,"price":1.234,"code":1}}`, `{"source":{"count":1000,"price":123.4,"code":"x"}}`)
	input.ColumnTypes = tabular.MergeTypes(columns, first, columns, second)
	table := writeParquet(t, input, encodeSuccess("a", ""))
	assertColumn(t, table, "count", `int:32 1 1000`)
	assertColumn(t, table, "price", `decimal:6.3 1.234 123.400`)
	assertColumn(t, table, "code", `string "1" "x"`)
}

func TestSchemaFieldsAreTypedColumns(t *testing.T) {
	line := encodeLineWithSchema(`{"properties":{"n":{"type":["integer","null"]},"level":{"enum":[1,2.5]},` +
		`"items":{"type":"array","items":{"$ref":"#/$defs/item"}},"tree":{"$ref":"#/$defs/tree"}},"$defs":{` +
		`"item":{"type":"object","properties":{"ok":{"anyOf":[{"type":"boolean"},{"type":"null"}]}}},` +
		`"tree":{"type":"array","items":{"$ref":"#/$defs/tree"}}}}`)
	table := writeParquet(
		t,
		newInput(endpoint.Chat, nil, line, line),
		encodeSuccess(
			"a",
			`{"n": 7.0, "level": 1, "items": [ {"ok": true} ], "tree": [[]]}`,
		),
		encodeSuccess("b", `{"n":1e30}`),
	)
	assertColumn(t, table, "barge_n", `int:64 7 null`)
	assertColumn(t, table, "barge_level", `float:64 1 null`)
	assertColumn(t, table, "barge_items", `list<struct<ok bool>> [{"ok":true}] null`)
	assertColumn(t, table, "barge_tree", `string "[[]]" null`)
}

func TestEmbeddingsAreListsOfFloat32(t *testing.T) {
	encodeVectors := func(vectors ...string) string {
		return encodeResult(`{"data":[{"embedding":` + strings.Join(vectors, `},{"embedding":`) + `}]}`)
	}
	const single, tokens, pair = `{"body":{"input":"a"}}`, `{"body":{"input":[1,2]}}`, `{"body":{"input":["a","b"]}}`
	table := writeParquet(t, newInput(endpoint.Embeddings, nil, single, tokens, single, single),
		encodeVectors("[0.1, -2]"), encodeVectors(`"AADAPw=="`), encodeVectors("[1]", "[2]"), `{"error":{"code":"x"}}`)
	assertColumn(t, table, ColumnAnswer, `list<float:32> [0.1,-2] [1.5] null null`)
	assertColumn(t, table, ColumnExtra, `string null null "{\"embedding\":\"[[1],[2]]\"}" null`)

	table = writeParquet(
		t,
		newInput(endpoint.Embeddings, nil, single, pair),
		encodeVectors("[1]"),
		encodeVectors("[1]", "[2]"),
	)
	assertColumn(t, table, ColumnAnswer, `list<list<float:32>> [[1]] [[1],[2]]`)
}

func TestRecordsAreOneLineEach(t *testing.T) {
	var out strings.Builder
	line := encodeSchemaLine([]string{"tags"})
	writer := newTestWriter(t, &out, Records, newInput(endpoint.Chat, []string{"n", "text"}, line))
	err := writer.Write([]byte(`{"source":{"n":1.50,"text":"=a\u2028"}}`), []byte(encodeSuccess("a", "{\"tags\": [\n1]}")))
	if err := errors.Join(err, writer.Finish()); err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(out.String(), `{"n":1.50,"text":"=a\u2028","barge_id":"a",`) ||
		!strings.HasSuffix(out.String(), `"barge_tags":[1]}`+"\n") {
		t.Fatal(out.String())
	}
}

func TestCapacityOfAWorkbookIsChecked(t *testing.T) {
	for line, expected := range map[string]string{
		fmt.Sprintf(`{"body":{"n":%d}}`, xlsx.MaxRows-2):                        "<nil>",
		fmt.Sprintf(`{"body":{"n":%d}}`, xlsx.MaxRows-1):                        "have 1048576 rows",
		`{"source":{"a":"` + strings.Repeat("é", xlsx.MaxCellLength) + `"}}`:    "<nil>",
		`{"custom_id":"x","source":{"a":"` + strings.Repeat("😀", 1<<14) + `"}}`: `the column "a" of the row "x"`,
	} {
		input := newInput(endpoint.Chat, nil, "{}", line)
		if err := XLSX.CheckCapacity(input); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%.50s: got %v, expected %s", line, err, expected)
		}
	}
}

func TestLongResponseOfAnEarlierStepFitsAWorkbook(t *testing.T) {
	line := `{"custom_id":"1","body":{},"source":{"barge_answer":"` + strings.Repeat("x", 40_000) + `"}}`
	input := Input{
		Columns:     []string{"barge_status", "barge_answer"},
		ForEachLine: func(visit func([]byte) error) error { return visit([]byte(line)) },
	}
	if err := XLSX.CheckCapacity(input); err != nil {
		t.Error(err)
	}
}
