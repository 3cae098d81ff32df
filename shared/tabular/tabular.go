// Package tabular defines the interfaces behind which each table format is read and written, and the types of
// columns. It implements the text formats; the packages below it implement Parquet and xlsx.
package tabular

import (
	"encoding/json/jsontext"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
)

// Column is a name and its type.
type Column = batch.Column

// Type is the type of a column.
type Type = batch.ColumnType

// Reader reads the rows of a table in order.
type Reader interface {
	// Columns returns the table's columns. Their types are final once Read has returned io.EOF.
	Columns() []Column
	// Read returns a row with one cell for each column, or io.EOF. The slice is valid until the next call.
	Read() (Row, error)
	// Close releases the reader's buffers and temporary files.
	Close()
}

// Row is one row of a table.
type Row struct {
	Number int // its position in the file as users see it, from 1
	Cells  []Value
}

// Writer writes the rows of a table whose columns its constructor received.
type Writer interface {
	// Write writes a row with one cell for each column. It does not retain the slice.
	Write(cells []Value) error
	// Finish writes the buffered rows and the end of the file.
	Finish() error
	// Close releases the writer's temporary files. Without Finish, the file is incomplete.
	Close()
}

// Value is a cell, as the JSON value that its column's batch.ColumnKind states. The zero Value is null.
type Value struct {
	Text     string // a decoded string if IsString, and otherwise JSON
	IsString bool
}

// NewString returns text as a Value.
func NewString(text string) Value { return Value{Text: text, IsString: true} }

// NewValue returns parsed as a Value. A number retains its exact digits.
func NewValue(parsed gjson.Result) Value {
	switch parsed.Type {
	case gjson.Null:
		return Value{}
	case gjson.String:
		return NewString(parsed.Str)
	default:
		return Value{Text: parsed.Raw}
	}
}

// IsNull reports whether v is the zero Value.
func (v Value) IsNull() bool { return v == Value{} }

// AppendJSON appends v as JSON. It replaces invalid UTF-8 with U+FFFD.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.IsString:
		dst, _ = jsontext.AppendQuote(dst, v.Text) // the only error is invalid UTF-8
		return dst
	case v.IsNull():
		return append(dst, "null"...)
	}
	return append(dst, v.Text...)
}

// ListNames returns the names of columns.
func ListNames(columns []Column) []string {
	names := make([]string, len(columns))
	for index, column := range columns {
		names[index] = column.Name
	}
	return names
}
