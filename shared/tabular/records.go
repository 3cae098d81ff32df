package tabular

import (
	"bufio"
	"bytes"
	"io"

	"github.com/tidwall/pretty"

	"github.com/barge/barge/shared/protocol"
)

type recordsWriter struct {
	out   *bufio.Writer
	names [][]byte // each column's name as JSON, with its colon
}

// NewRecordsWriter returns a Writer of JSONL in which each row is an object with a member for each column.
func NewRecordsWriter(w io.Writer, columns []Column) Writer {
	writer := recordsWriter{out: bufio.NewWriterSize(w, writeBufferBytes)}
	for _, column := range columns {
		writer.names = append(writer.names, append(NewString(column.Name).AppendJSON(nil), ':'))
	}
	return writer
}

func (w recordsWriter) Write(cells []Value) error {
	line := append(w.out.AvailableBuffer(), '{')
	for index, cell := range cells {
		line = append(cell.AppendJSON(append(line, w.names[index]...)), ',')
	}
	line[len(line)-1] = '}'
	if bytes.ContainsAny(line, "\r\n") { // a model may indent the JSON of a schema field
		line = pretty.Ugly(line)
	}
	_, err := w.out.Write(append(protocol.EscapeSeparators(line), '\n'))
	return err
}

func (w recordsWriter) Finish() error { return w.out.Flush() }
func (recordsWriter) Close()          {}
