// Package tabulartest reads and writes whole tables for tests.
package tabulartest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/typedfile"
)

// Options has limits that no test reaches by accident.
var Options = tabular.ReadOptions{MaxBytes: 64 << 20, MaxRowBytes: 1 << 20}

// Table is the content of a file.
type Table struct {
	Columns []tabular.Column
	Rows    [][]tabular.Value
}

// Read returns the table in content, which is a Parquet file or a workbook.
func Read(content []byte, options tabular.ReadOptions) (table Table, err error) {
	format := typedfile.Detect("", content)
	if format == nil {
		return table, errors.New("the content is neither Parquet nor xlsx")
	}
	reader, err := format.Open(bytes.NewReader(content), options)
	if err != nil {
		return table, err
	}
	defer reader.Close()
	for {
		row, err := reader.Read()
		table.Columns = reader.Columns()
		if errors.Is(err, io.EOF) {
			return table, nil
		} else if err != nil {
			return table, err
		}
		table.Rows = append(table.Rows, slices.Clone(row.Cells))
	}
}

// WriteRows writes the rows of t to writer, and finishes and closes it.
func (t Table) WriteRows(writer tabular.Writer) error {
	defer writer.Close()
	for _, cells := range t.Rows {
		if err := writer.Write(cells); err != nil {
			return err
		}
	}
	return writer.Finish()
}

// FormatColumn returns the cells of the column with that name as JSON, separated by spaces. It panics if there is none.
func (t Table) FormatColumn(name string) string {
	index := slices.Index(tabular.ListNames(t.Columns), name)
	var cells []string
	for _, row := range t.Rows {
		var cell tabular.Value
		if index < len(row) { // a workbook's earlier rows lack a column that begins later
			cell = row[index]
		}
		cells = append(cells, string(cell.AppendJSON(nil)))
	}
	return strings.Join(cells, " ")
}

// FormatType describes the type of the column with that name, such as list<int:64>. It panics if there is none.
func (t Table) FormatType(name string) string {
	return formatType(t.Columns[slices.Index(tabular.ListNames(t.Columns), name)].Type)
}

func formatType(valueType tabular.Type) string {
	text := string(valueType.Kind)
	if valueType.Size > 0 {
		text += fmt.Sprint(":", valueType.Size)
	}
	if valueType.Scale > 0 {
		text += fmt.Sprint(".", valueType.Scale)
	}
	var children []string
	for _, child := range valueType.Children {
		children = append(children, strings.TrimSpace(child.Name+" "+formatType(child.Type)))
	}
	if children != nil {
		text += "<" + strings.Join(children, ",") + ">"
	}
	return text
}
