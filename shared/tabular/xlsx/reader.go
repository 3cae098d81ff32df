// Package xlsx reads and writes Excel workbooks as streams.
//
// It decodes the XML itself, because excelize's streaming reader omits the types and number formats of cells, and
// its streaming writer truncates long text.
package xlsx

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/barge/barge/shared/tabular"
)

// The limits of a sheet in Excel.
const (
	MaxRows       = 1 << 20 // with the header
	MaxColumns    = 1 << 14
	MaxCellLength = 1<<15 - 1
)

// Reader reads one sheet. A column that has no header and no value in the first rows is appended to Columns when
// its first value is read.
type Reader struct {
	// Sheets names the visible sheets that have data.
	Sheets []string

	book    *workbook
	sheet   *sheetReader
	merged  *mergedCells
	pending []sheetRow // read while searching for the header
	isAtEnd bool
	columns []tabular.Column
	indexes map[int]int // in columns, by the sheet's column index
	cells   []tabular.Value
}

// NewReader returns a *Reader of the sheet that options select.
func NewReader(content *io.SectionReader, options tabular.ReadOptions) (tabular.Reader, error) {
	r := &Reader{indexes: map[int]int{}, book: &workbook{
		options: options, strings: newStringStore(options.Scratch),
		overflows: &overflowStore{parts: newStringStore(options.Scratch)},
	}}
	if err := r.open(content); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(content *io.SectionReader) error {
	if err := r.book.load(content); err != nil {
		return err
	}
	dataSheets, err := r.book.listDataSheets()
	if err != nil {
		return err
	}
	for _, sheet := range dataSheets {
		r.Sheets = append(r.Sheets, sheet.Name)
	}
	sheet, err := r.book.selectSheet(dataSheets)
	if err != nil {
		return err
	}
	if r.merged, err = r.book.loadMergedCells(sheet); err != nil {
		return err
	}
	if r.sheet, err = r.book.openSheet(sheet); err != nil {
		return err
	}
	return r.readHeader()
}

func (r *Reader) readHeader() error {
	for len(r.pending) <= maxTitleRows && !r.isAtEnd {
		if err := r.bufferRow(); err != nil {
			return err
		}
	}
	names := map[int]string{} // by the sheet's column index
	if len(r.pending) > 0 && !r.book.options.NoHeader {
		headerIndex := findHeader(r.pending, r.book.options.UsedColumns)
		for _, c := range r.pending[headerIndex].cells {
			names[c.columnIndex] = strings.TrimSpace(c.value.Text)
		}
		r.pending = r.pending[headerIndex+1:]
	}
	for _, row := range r.pending {
		for _, c := range row.cells {
			names[c.columnIndex] += ""
		}
	}
	for _, columnIndex := range slices.Sorted(maps.Keys(names)) {
		r.addColumn(columnIndex, names[columnIndex])
	}
	return nil
}

func (r *Reader) bufferRow() error {
	row, err := r.sheet.readRow()
	r.isAtEnd = errors.Is(err, io.EOF)
	if r.isAtEnd {
		return nil
	} else if err != nil {
		return err
	}
	r.merged.fillRow(&row)
	r.pending = append(r.pending, row)
	return nil
}

func (r *Reader) addColumn(columnIndex int, name string) {
	r.indexes[columnIndex] = len(r.columns)
	r.columns = append(r.columns, tabular.Column{Name: cmp.Or(name, fmt.Sprintf("column_%d", columnIndex+1))})
	r.cells = append(r.cells, tabular.Value{})
}

// Columns implements tabular.Reader.
func (r *Reader) Columns() []tabular.Column { return r.columns }

// Read implements tabular.Reader. It omits empty rows.
func (r *Reader) Read() (tabular.Row, error) {
	if len(r.pending) == 0 && !r.isAtEnd {
		if err := r.bufferRow(); err != nil {
			return tabular.Row{}, err
		}
	}
	if len(r.pending) == 0 {
		return tabular.Row{}, io.EOF
	}
	row := r.pending[0]
	r.pending = r.pending[1:]
	clear(r.cells)
	bytesLeft := r.book.options.MaxRowBytes
	for _, c := range row.cells {
		if err := r.setCell(c, bytesLeft); err != nil {
			return tabular.Row{}, fmt.Errorf("cell %s: %w", formatReference(c.columnIndex, row.number), err)
		}
		bytesLeft -= int64(len(r.cells[r.indexes[c.columnIndex]].Text))
	}
	return tabular.Row{Number: row.number, Cells: r.cells}, nil
}

func (r *Reader) setCell(c cell, maxBytes int64) (err error) {
	if _, exists := r.indexes[c.columnIndex]; !exists {
		r.addColumn(c.columnIndex, "")
	}
	index := r.indexes[c.columnIndex]
	column := &r.columns[index]
	isColumn := func(name string) bool { return isSameName(name, column.Name) }
	if c.value.IsNull() && slices.ContainsFunc(r.book.options.UsedColumns, isColumn) {
		return tabular.Unsupportedf("the formula has no stored result; open the workbook in a spreadsheet and save it")
	}
	numberFormat := cmp.Or(column.Type.NumberFormat, c.valueType.NumberFormat)
	column.Type = tabular.Unify(column.Type, c.valueType)
	column.Type.NumberFormat = numberFormat
	c.value.Text, err = r.book.overflows.joinText(c.value.Text, maxBytes)
	r.cells[index] = c.value
	return err
}

// Close implements tabular.Reader.
func (r *Reader) Close() {
	if r.sheet != nil {
		_ = r.sheet.Close() // it only releases the decompressor
	}
	r.book.strings.file.Close()
	r.book.overflows.parts.file.Close()
}
