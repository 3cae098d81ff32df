package tabular

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

type recordsReader struct {
	lines    *bufio.Scanner
	columns  []Column
	indexes  map[string]int // in columns, by name
	row      Row
	isUnread bool // row has not been returned
}

// NewRecordsReader returns a Reader of JSONL objects. A member that the first line lacks is appended to Columns
// when it is read.
func NewRecordsReader(text io.Reader) (Reader, error) {
	r := &recordsReader{lines: bufio.NewScanner(text), indexes: map[string]int{}}
	r.lines.Buffer(nil, MaxResultRowBytes)
	_, err := r.Read()
	r.isUnread = true
	return r, err
}

func (r *recordsReader) Columns() []Column { return r.columns }
func (*recordsReader) Close()              {}

func (r *recordsReader) Read() (Row, error) {
	if r.isUnread {
		r.isUnread = false
		return r.row, nil
	}
	for r.lines.Scan() {
		r.row.Number++
		if line := bytes.TrimSpace(r.lines.Bytes()); len(line) > 0 {
			err := r.loadLine(line)
			return r.row, err
		}
	}
	return Row{}, cmp.Or(r.lines.Err(), io.EOF)
}

func (r *recordsReader) loadLine(line []byte) error {
	if line[0] != '{' || !gjson.ValidBytes(line) {
		return fmt.Errorf("line %d is not a JSON object", r.row.Number)
	}
	clear(r.row.Cells)
	for name, value := range gjson.ParseBytes(line).ForEach {
		index, exists := r.indexes[name.Str]
		if !exists {
			index = len(r.columns)
			r.indexes[name.Str] = index
			r.columns = append(r.columns, Column{Name: name.Str})
			r.row.Cells = append(r.row.Cells, Value{})
		}
		r.row.Cells[index] = NewValue(value)
	}
	return nil
}
