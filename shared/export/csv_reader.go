package export

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/barge/barge/shared/formula"
	"github.com/barge/barge/shared/tabular"
)

// maxHeaderBytes is how far into a file NewCSVReader searches for ColumnStatus.
const maxHeaderBytes = 1 << 20

// resultHeader matches a result column and a separator next to it. Spreadsheets save with that of their locale.
var resultHeader = regexp.MustCompile(
	`([,;\t|]) ?"?` + ColumnStatus + `\b|(?:\b` + ColumnStatus + `|request_hash)"?([,;\t|])`)

type csvReader struct {
	records *csv.Reader
	columns []tabular.Column
	cells   []tabular.Value
}

// NewCSVReader returns a reader of a file in the format CSV, also after a spreadsheet has saved it. text is UTF-8
// with no byte order mark.
func NewCSVReader(text io.Reader) (tabular.Reader, error) {
	buffered := bufio.NewReaderSize(text, maxHeaderBytes)
	head, err := buffered.Peek(maxHeaderBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	match := resultHeader.FindSubmatch(head)
	if match == nil {
		return nil, fmt.Errorf("the header has no column %s", ColumnStatus)
	}
	r := &csvReader{records: csv.NewReader(&quotedCRLFReader{source: buffered})}
	r.records.Comma = rune(slices.Concat(match[1:]...)[0])
	r.records.FieldsPerRecord = -1 // spreadsheets omit empty cells at the end of a line
	r.records.ReuseRecord = true
	header, err := r.records.Read()
	for _, name := range header {
		r.columns = append(r.columns, tabular.Column{Name: formula.Unescape(name)})
	}
	r.cells = make([]tabular.Value, len(header))
	return r, err
}

func (r *csvReader) Columns() []tabular.Column { return r.columns }
func (*csvReader) Close()                      {}

func (r *csvReader) Read() (tabular.Row, error) {
	cells, err := r.records.Read()
	if err != nil {
		return tabular.Row{}, err
	}
	line, _ := r.records.FieldPos(0)
	if len(cells) > len(r.columns) {
		return tabular.Row{}, fmt.Errorf("line %d has %d cells, but the header has %d", line, len(cells), len(r.columns))
	}
	clear(r.cells)
	for index, cell := range cells {
		if !utf8.ValidString(cell) {
			return tabular.Row{}, fmt.Errorf("line %d is not valid UTF-8; save the file as CSV UTF-8", line)
		}
		r.cells[index] = tabular.NewString(formula.Unescape(cell))
	}
	return tabular.Row{Number: line, Cells: r.cells}, nil
}

// quotedCRLFReader doubles the CR of each CRLF inside a quoted cell, because
// csv.Reader removes one CR before every LF.
type quotedCRLFReader struct {
	source   *bufio.Reader
	pending  []byte
	inQuotes bool
}

func (r *quotedCRLFReader) Read(buffer []byte) (int, error) {
	if len(r.pending) == 0 {
		line, err := r.source.ReadBytes('\n')
		if len(line) == 0 || err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if bytes.Count(line, []byte(`"`))%2 == 1 {
			r.inQuotes = !r.inQuotes
		}
		if r.inQuotes && bytes.HasSuffix(line, []byte("\r\n")) {
			line = append(line[:len(line)-1], "\r\n"...)
		}
		r.pending = line
	}
	size := copy(buffer, r.pending)
	r.pending = r.pending[size:]
	return size, nil
}
