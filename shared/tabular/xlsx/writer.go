package xlsx

import (
	"archive/zip"
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/formula"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
)

const (
	resultSheetName = "results"
	// maxNumberDigits is the number of significant digits that Excel retains when it loads a number.
	maxNumberDigits = 15
)

type writer struct {
	archive   *zip.Writer
	out       *bufio.Writer // of the current sheet
	startErr  error         // of the header; Write and Finish return it
	sheets    []string
	rowNumber int
	columns   []sheetColumn
	styles    styleList
	overflows *stringStore
	cells     []tabular.Value // a buffer for the current row
}

type sheetColumn struct {
	letters string
	kind    batch.ColumnKind
	format  numberFormat
}

// NewWriter returns a writer of a workbook with one sheet, in which no cell is a formula. Text that does not fit a
// cell continues in a second sheet, which is buffered in scratch.
func NewWriter(w io.Writer, columns []tabular.Column, scratch spool.Options) tabular.Writer {
	writer := &writer{archive: zip.NewWriter(w), overflows: newStringStore(scratch)}
	writer.archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.BestSpeed)
	})
	writer.startErr = writer.startSheet(resultSheetName, columns)
	return writer
}

func (w *writer) startSheet(name string, columns []tabular.Column) error {
	if len(columns) > MaxColumns {
		return tabular.Unsupportedf("a sheet holds %d columns, and the results have %d", MaxColumns, len(columns))
	}
	w.sheets = append(w.sheets, name)
	part, err := w.archive.Create(fmt.Sprintf("xl/worksheets/sheet%d.xml", len(w.sheets)))
	if err != nil {
		return err
	}
	w.out = bufio.NewWriterSize(part, 64<<10)
	w.rowNumber = 0
	w.columns = nil
	var header []tabular.Value
	for index, column := range columns {
		w.columns = append(w.columns, sheetColumn{
			letters: formatColumnLetters(index), kind: column.Type.Kind, format: parseNumberFormat(column.Type.NumberFormat),
		})
		header = append(header, tabular.NewString(column.Name))
	}
	fmt.Fprintf(w.out, sheetStart, len(columns))
	return w.Write(header)
}

func (w *writer) Write(cells []tabular.Value) error {
	if w.startErr != nil {
		return w.startErr
	}
	for index, cell := range cells {
		text, err := splitText(cell.Text, w.overflows)
		if err != nil {
			return err
		}
		w.cells = append(w.cells[:index], tabular.Value{Text: text, IsString: cell.IsString || len(text) != len(cell.Text)})
	}
	return w.writeRow(w.cells)
}

func (w *writer) writeRow(cells []tabular.Value) error {
	w.rowNumber++
	if w.rowNumber > MaxRows {
		return tabular.Unsupportedf("a sheet holds %d rows below its header, and the results have more; "+
			"choose another format", MaxRows-1)
	}
	rowNumber := strconv.Itoa(w.rowNumber)
	line := append(append(append(w.out.AvailableBuffer(), `<row r="`...), rowNumber...), `">`...)
	for index, cell := range cells {
		if cell.Text == "" {
			continue
		}
		column := &w.columns[index]
		line = append(append(append(line, `<c r="`...), column.letters...), rowNumber...)
		line = append(w.appendCellContent(line, column, cell), "</c>"...)
	}
	_, err := w.out.Write(append(line, "</row>"...))
	return err
}

// appendCellContent appends what follows the cell's reference. A value that Excel would round becomes text.
func (w *writer) appendCellContent(line []byte, column *sheetColumn, cell tabular.Value) []byte {
	if w.rowNumber == 1 {
		return appendText(line, headerStyle, cell.Text)
	}
	isLiteral := !cell.IsString || column.kind == batch.ColumnBool || column.isNumeric()
	switch {
	case isLiteral && cell.Text == "true":
		return append(line, `" t="b"><v>1</v>`...)
	case isLiteral && cell.Text == "false":
		return append(line, `" t="b"><v>0</v>`...)
	case isLiteral && column.fitsNumber(cell.Text):
		return appendNumber(line, w.styles.findIndex(column.selectFormat(batch.ColumnNull)), cell.Text)
	case column.hasTimes():
		instant, kind, isTime := tabular.ParseTime(cell.Text)
		if serial, isExact := toSerial(instant, kind); isTime && isExact {
			style := w.styles.findIndex(column.selectFormat(kind))
			return appendNumber(line, style, strconv.FormatFloat(serial, 'f', -1, 64))
		}
	}
	if formula.Escape(cell.Text) != cell.Text {
		return appendText(line, quotedStyle, cell.Text)
	}
	return appendText(line, defaultStyle, cell.Text)
}

func (c *sheetColumn) isNumeric() bool {
	return c.kind == batch.ColumnInt || c.kind == batch.ColumnFloat
}

func (c *sheetColumn) hasTimes() bool {
	return defaultTimeFormats[c.kind] != "" || c.format.kind != batch.ColumnNull
}

// fitsNumber reports whether text is a JSON number that a cell holds. A cell is a float64, so it holds any float.
func (c *sheetColumn) fitsNumber(text string) bool {
	if text[0] == '[' || text[0] == '{' {
		return false
	}
	switch tabular.InferType(tabular.Value{Text: text}).Kind {
	case batch.ColumnInt:
		return len(strings.TrimPrefix(text, "-")) <= maxNumberDigits
	case batch.ColumnFloat:
		return c.kind != batch.ColumnDecimal || tabular.CountSignificantDigits(text) <= maxNumberDigits
	default:
		return false
	}
}

var defaultTimeFormats = map[batch.ColumnKind]string{
	batch.ColumnDate: dateFormat, batch.ColumnTime: timeFormat, batch.ColumnTimestamp: timestampFormat,
}

// selectFormat returns the code for a value of kind, which is ColumnNull for a number.
func (c *sheetColumn) selectFormat(kind batch.ColumnKind) string {
	if c.format.kind == kind && c.format.mask == "" {
		return c.format.code
	}
	return defaultTimeFormats[kind]
}

func appendNumber(line []byte, styleIndex int, number string) []byte {
	return append(append(append(appendStyle(line, styleIndex), `"><v>`...), number...), "</v>"...)
}

func appendText(line []byte, styleIndex int, text string) []byte {
	line = append(appendStyle(line, styleIndex), `" t="inlineStr"><is><t xml:space="preserve">`...)
	return append(appendEscaped(line, text), "</t></is>"...)
}

func appendStyle(line []byte, styleIndex int) []byte {
	if styleIndex == defaultStyle {
		return line
	}
	return strconv.AppendInt(append(line, `" s="`...), int64(styleIndex), 10)
}

func (w *writer) endSheet() error {
	_, _ = w.out.WriteString(sheetEnd) // Flush returns the error
	return w.out.Flush()
}

func (w *writer) Finish() error {
	err := w.startErr
	if err == nil {
		err = w.endSheet()
	}
	if err == nil && len(w.overflows.ends) > 0 {
		err = w.writeOverflowSheet()
	}
	if err == nil {
		err = writeMetadata(w.archive, w.sheets, w.styles)
	}
	if err != nil {
		return err
	}
	return w.archive.Close()
}

func (w *writer) writeOverflowSheet() error {
	if err := w.startSheet(overflowSheetName, []tabular.Column{{Name: "part"}, {Name: "text"}}); err != nil {
		return err
	}
	for index := range w.overflows.ends {
		text, err := w.overflows.get(index)
		if err != nil {
			return err
		}
		if err := w.writeRow([]tabular.Value{{Text: strconv.Itoa(index + 1)}, tabular.NewString(text)}); err != nil {
			return err
		}
	}
	return w.endSheet()
}

func (w *writer) Close() { w.overflows.file.Close() }
