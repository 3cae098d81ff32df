package rows

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/typedfile"
)

// typedTable turns the rows of a Parquet file or a workbook into rows with JSON values.
type typedTable struct {
	table
	reader     *typedfile.Reader
	isWorkbook bool
	nameCounts map[string]int
	bytesRead  int64
	record     record // of the current row, for finding a workbook's footer
}

// readTypedFile reads the input as a file of that format.
func (p *parser) readTypedFile(format *typedfile.Format) {
	options := tabular.ReadOptions{
		MaxBytes: p.Limits.FileBytes, MaxRowBytes: p.Limits.RowBytes, Scratch: p.Scratch,
		Sheet: p.Options.Sheet, AllowsSeveralSheets: p.isInspecting, NoHeader: p.Options.NoHeader,
		UsedColumns: p.builder.listUsedColumns(),
	}
	if p.Options.Limit == 0 {
		options.MaxRows = p.Limits.Rows
	}
	if p.isInspecting {
		options.UsedColumns = nil
	}
	if p.reserveForRow(p.Limits.RowBytes) != nil { // a small file may have large pages
		return
	}
	reader, err := format.Open(p.text.newReader(), options)
	if err != nil {
		p.rejectTypedFile(err)
		return
	}
	defer reader.Close()
	t := &typedTable{reader: reader, isWorkbook: format == typedfile.XLSX, nameCounts: map[string]int{}}
	t.isHeaderGuessed = t.isWorkbook && !p.Options.NoHeader
	p.summary.Delimited = t.isWorkbook
	p.summary.Sheets = reader.ListSheets()
	p.readTypedRows(t)
	isFooterSent := slices.ContainsFunc(t.lastRows.findFooter(), func(row rowOutline) bool { return !row.isSkipped })
	if isFooterSent && !p.isInspecting && !p.isStopped && len(p.problems) == 0 {
		p.checkNoFooter(&t.lastRows)
	}
	p.summary.ColumnTypes = batch.ColumnTypes{}
	for index, column := range t.header {
		p.summary.ColumnTypes[string(column.name)] = reader.Columns()[index].Type
	}
}

func (p *parser) readTypedRows(t *typedTable) {
	for !p.isStopped {
		row, err := t.reader.Read()
		if err == nil && len(t.header) < len(row.Cells) {
			if f := p.extendHeader(t); f != nil {
				p.reject(0, f)
				return
			}
		}
		if err == nil {
			err = p.loadTypedRow(t, row)
		}
		if err != nil {
			p.rejectTypedFile(err)
			return
		}
		var generatedLine []byte
		var f *fault
		skippedBefore := p.summary.SkippedRows
		if !p.isInspecting {
			generatedLine, f = p.convertDataRow(t.source, row.Number)
		}
		if t.isWorkbook {
			t.addToHistory(row, p.summary.SkippedRows > skippedBefore)
		}
		p.finishRow(row.Number, 0, generatedLine, f)
	}
}

// extendHeader adds the reader's columns that t lacks.
func (p *parser) extendHeader(t *typedTable) *fault {
	columns := t.reader.Columns()
	var names record
	for _, column := range columns {
		names.cells = append(names.cells, cell{text: []byte(column.Name)})
	}
	for index := len(t.header); index < len(columns); index++ {
		name := cmp.Or(strings.ToValidUTF8(columns[index].Name, "\ufffd"), formatColumnName(index))
		if t.nameCounts[name] > 0 && !p.isInspecting && p.usesColumn([]byte(name), &names) {
			return newAmbiguousColumnFault(name)
		}
		if columns[index].Type.Kind == batch.ColumnBinary && !p.isInspecting && p.isInPrompt(name) {
			return newFatalFault(CodeInvalidPrompt, "the column %s is binary, not text; cast it to a string", quoteText(name))
		}
		t.addColumn(name, t.nameCounts)
	}
	return p.registerHeader(&t.table)
}

// isInPrompt reports whether column is sent as text, rather than attached or unused.
func (p *parser) isInPrompt(column string) bool {
	b := p.builder
	if b.template == nil && matchesPath([]byte(column), b.promptColumn) {
		return true
	}
	return b.template.insertsColumn([]byte(column)) || b.systemTemplate.insertsColumn([]byte(column))
}

// loadTypedRow sets p.row and t.source.
func (p *parser) loadTypedRow(t *typedTable, row tabular.Row) error {
	t.source = append(t.source[:0], '{')
	p.row = p.row[:0]
	for index, column := range t.header {
		t.source = append(append(t.source, column.value...), ':')
		start := len(t.source)
		t.source = row.Cells[index].AppendJSON(t.source)
		p.row = append(p.row, member{name: column.name, value: t.source[start:]})
		t.bytesRead += int64(len(t.source) - start)
		t.source = append(t.source, ',')
	}
	t.source[len(t.source)-1] = '}'
	if t.bytesRead > p.Limits.FileBytes { // a dictionary repeats a value at no cost
		return tabular.ErrFileTooLarge
	}
	return nil
}

func (t *typedTable) addToHistory(row tabular.Row, isSkipped bool) {
	t.record = record{line: row.Number, cells: t.record.cells[:0]}
	for _, value := range row.Cells {
		t.record.cells = append(t.record.cells, cell{text: []byte(value.Text[:min(len(value.Text), maxFooterBytes+1)])})
	}
	t.lastRows.addRow(&t.record, math.MaxInt32, isSkipped) // which hides gaps, since workbooks have them among data
}

// rejectTypedFile records the error of a typedfile.Reader, unless it is io.EOF.
func (p *parser) rejectTypedFile(err error) {
	_, isDamaged := errors.AsType[*typedfile.DamageError](err)
	_, isUnsupported := errors.AsType[*tabular.UnsupportedError](err)
	switch {
	case isDamaged:
		p.reject(0, newFatalFault(CodeDamagedFile, "%v", err))
	case isUnsupported:
		p.reject(0, newFatalFault(CodeUnsupportedFile, "%v", err))
	case errors.Is(err, tabular.ErrTooManyRows):
		p.reject(0, newTooManyRowsFault(p.Limits.Rows))
	case errors.Is(err, tabular.ErrRowTooLarge):
		p.reject(0, newFatalFault(CodeRowTooLarge, "%v; the limit is %s", err, formatBytes(p.Limits.RowBytes)))
	case errors.Is(err, tabular.ErrFileTooLarge):
		p.reject(0, newFatalFault(CodeFileTooLarge, "%v; the limit is %s", err, formatBytes(p.Limits.FileBytes)))
	case !errors.Is(err, io.EOF) && p.text.source.err == nil: // getReadError reports a failed input
		p.emitErr = err
	}
}
