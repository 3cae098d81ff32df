package tabular

import (
	"bufio"
	"io"
	"strings"

	"github.com/barge/barge/shared/formula"
)

const (
	// Without byteOrderMark, Excel decodes the file with the system's legacy code page.
	byteOrderMark    = "\ufeff"
	writeBufferBytes = 64 << 10
)

type csvWriter struct{ out *bufio.Writer }

// NewCSVWriter returns a Writer of CSV in which no cell is a formula. It ignores the types of columns.
func NewCSVWriter(w io.Writer, columns []Column) Writer {
	writer := csvWriter{out: bufio.NewWriterSize(w, writeBufferBytes)}
	header := make([]Value, len(columns))
	for index, column := range columns {
		header[index] = NewString(column.Name)
	}
	// bufio.Writer retains an error, which Write or Finish returns.
	_, _ = writer.out.WriteString(byteOrderMark)
	_ = writer.Write(header)
	return writer
}

// Write quotes semicolons and tabs, unlike encoding/csv, because a spreadsheet may split a cell there and evaluate
// the remainder as a formula.
func (w csvWriter) Write(cells []Value) error {
	line := w.out.AvailableBuffer()
	for _, cell := range cells {
		text := formula.Escape(cell.Text)
		if strings.ContainsAny(text, ",;\t\"\r\n") || strings.HasPrefix(text, " ") {
			line = append(append(append(line, '"'), strings.ReplaceAll(text, `"`, `""`)...), `",`...)
		} else {
			line = append(append(line, text...), ',')
		}
	}
	line[len(line)-1] = '\n'
	_, err := w.out.Write(line)
	return err
}

func (w csvWriter) Finish() error { return w.out.Flush() }
func (csvWriter) Close()          {}
