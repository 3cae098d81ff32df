package parquet_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	library "github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/parquet"
	"github.com/barge/barge/shared/tabular/tabulartest"
)

var (
	stringType = tabular.Type{Kind: batch.ColumnString}
	leafTypes  = []tabular.Type{
		stringType,
		{Kind: batch.ColumnInt, Size: 64},
		{Kind: batch.ColumnFloat, Size: 32},
		{Kind: batch.ColumnDecimal, Size: 19, Scale: 2},
		{Kind: batch.ColumnTimestamp, Scale: 6, IsUTC: true},
		{Kind: batch.ColumnTimestamp, Size: 96, Scale: 9},
	}
)

func drawType(t *rapid.T, depth int) tabular.Type {
	switch rapid.IntRange(0, min(3*depth, 3)).Draw(t, "kind") {
	case 1:
		return tabular.NewListType(drawType(t, depth-1))
	case 2:
		children := []tabular.Column{{Name: "key", Type: stringType}, {Name: "value", Type: drawType(t, depth-1)}}
		return tabular.Type{Kind: batch.ColumnMap, Children: children}
	case 3:
		children := []tabular.Column{{Name: "z", Type: drawType(t, depth-1)}, {Name: "a", Type: drawType(t, depth-1)}}
		return tabular.Type{Kind: batch.ColumnStruct, Children: children}
	}
	return rapid.SampledFrom(leafTypes).Draw(t, "leaf")
}

func drawValue(t *rapid.T, valueType tabular.Type) tabular.Value {
	number := rapid.Int64().Draw(t, "number")
	switch {
	case number%5 == 0:
		return tabular.Value{}
	case valueType.Kind == batch.ColumnString:
		return tabular.NewString(rapid.StringN(0, 3, -1).Draw(t, "text"))
	case valueType.Kind == batch.ColumnInt:
		return tabular.Value{Text: strconv.FormatInt(number, 10)}
	case valueType.Kind == batch.ColumnFloat:
		return tabular.Value{Text: fmt.Sprintf("%d.5", number%1000)}
	case valueType.Kind == batch.ColumnDecimal:
		return tabular.Value{Text: fmt.Sprintf("%d.05", number/100)}
	case valueType.Kind == batch.ColumnTimestamp:
		return tabular.FormatTime(time.UnixMicro(number%5e16).UTC(), valueType)
	}
	var parts []string
	encodeChild := func(index int) string { return string(drawValue(t, valueType.Children[index].Type).AppendJSON(nil)) }
	if valueType.Kind == batch.ColumnStruct {
		return tabular.Value{Text: `{"z":` + encodeChild(0) + `,"a":` + encodeChild(1) + "}"}
	}
	for index := range rapid.IntRange(0, 3).Draw(t, "length") {
		if valueType.Kind == batch.ColumnMap {
			parts = append(parts, fmt.Sprintf(`"%d":%s`, index, encodeChild(1)))
		} else {
			parts = append(parts, encodeChild(0))
		}
	}
	if valueType.Kind == batch.ColumnMap {
		return tabular.Value{Text: "{" + strings.Join(parts, ",") + "}"}
	}
	return tabular.Value{Text: "[" + strings.Join(parts, ",") + "]"}
}

func encodeTable(t rapid.TB, table tabulartest.Table) []byte {
	var file bytes.Buffer
	if err := table.WriteRows(parquet.NewWriter(&file, table.Columns)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestNestedValuesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := tabulartest.Table{
			Columns: []tabular.Column{{Name: "b.c", Type: drawType(t, 3)}, {Name: "a", Type: stringType}},
		}
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			table.Rows = append(table.Rows, []tabular.Value{drawValue(t, table.Columns[0].Type), drawValue(t, stringType)})
		}
		actual, err := tabulartest.Read(encodeTable(t, table), tabulartest.Options)
		if err != nil || !reflect.DeepEqual(actual, table) {
			t.Fatalf("%v\ngot      %+v\nexpected %+v", err, actual, table)
		}
	})
}

func TestLimitsApplyToTheDecodedContent(t *testing.T) {
	type row struct {
		Text  string `parquet:"text,zstd"`
		Label string `parquet:"label,dict"`
		Flags []bool `parquet:"flags,list,zstd"`
	}
	options := tabular.ReadOptions{MaxRows: 100, MaxBytes: 100_000, MaxRowBytes: 10_000}
	for name, c := range map[string]struct {
		row      row
		rowCount int
		expected error
	}{
		"rows":       {rowCount: 101, expected: tabular.ErrTooManyRows},
		"file":       {row: row{Text: strings.Repeat("a", 5000)}, rowCount: 21, expected: tabular.ErrFileTooLarge},
		"dictionary": {row: row{Label: strings.Repeat("a", 5000)}, rowCount: 21, expected: tabular.ErrFileTooLarge},
		"text":       {row: row{Text: strings.Repeat("a", 10_001)}, rowCount: 1, expected: tabular.ErrRowTooLarge},
		"list":       {row: row{Flags: make([]bool, 2000)}, rowCount: 1, expected: tabular.ErrRowTooLarge},
		"at limits":  {row: row{Text: strings.Repeat("a", 900)}, rowCount: 100},
	} {
		var file bytes.Buffer
		if err := library.Write(&file, slices.Repeat([]row{c.row}, c.rowCount)); err != nil {
			t.Fatal(err)
		}
		if _, err := tabulartest.Read(file.Bytes(), options); !errors.Is(err, c.expected) {
			t.Errorf("%s: got %v, expected %v", name, err, c.expected)
		}
	}
}

func TestOversizedPageIsNotAllocated(t *testing.T) {
	table := tabulartest.Table{
		Columns: []tabular.Column{{Name: "a"}},
		Rows:    [][]tabular.Value{{tabular.NewString("text")}},
	}
	content := encodeTable(t, table)
	// The page header now states 2 GiB, and 4 more bytes of the page are part of that header.
	const sizesOffset = len("PAR1\x15\x00\x15")
	sizes := append([]byte("\xfe\xff\xff\xff\x0f\x15"), content[sizesOffset+2]-2*4)
	footerOffset := len(content) - 8 - int(binary.LittleEndian.Uint32(content[len(content)-8:]))
	content = slices.Concat(content[:sizesOffset], sizes, content[sizesOffset+3:footerOffset-4], content[footerOffset:])
	_, err := tabulartest.Read(content, tabulartest.Options)
	if err == nil || !strings.Contains(err.Error(), "need 2.0 GiB of memory") {
		t.Fatal(err)
	}
}
