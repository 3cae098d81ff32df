package parquet

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

const (
	// rowGroupBytes bounds the memory of a writer, which holds the compressed pages of one row group.
	rowGroupBytes = 64 << 20
	// bufferBytes is the size of the rows that are passed to the column writers at once.
	bufferBytes       = 64 << 10
	cellOverheadBytes = 4
)

type writer struct {
	out                       *parquet.GenericWriter[any]
	root                      *writeNode
	bufferedBytes, groupBytes int
}

// NewWriter returns a writer of a Parquet file in which every column is optional. columns must have distinct names.
func NewWriter(w io.Writer, columns []tabular.Column) tabular.Writer {
	root := newWriteNode(tabular.Type{Kind: batch.ColumnStruct, Children: columns}, levels{})
	schema := parquet.NewSchema("schema", root.schema)
	// Every reader supports this version, encoding and compression.
	options := []parquet.WriterOption{
		schema, parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
		parquet.Compression(&parquet.Snappy), parquet.DataPageStatistics(false),
	}
	for index, path := range schema.Columns() {
		if root.leaves[index].schema.Type().Kind() == parquet.ByteArray {
			options = append(options, parquet.SkipPageBounds(path...)) // which would copy whole texts to the footer
		}
	}
	return &writer{out: parquet.NewGenericWriter[any](w, options...), root: root}
}

func (w *writer) Write(cells []tabular.Value) error {
	w.root.addFields(cells, 0)
	for _, cell := range cells {
		w.bufferedBytes += len(cell.Text) + cellOverheadBytes
	}
	if w.bufferedBytes < bufferBytes {
		return nil
	}
	if err := w.flushValues(); err != nil || w.groupBytes < rowGroupBytes {
		return err
	}
	w.groupBytes = 0
	return w.out.Flush()
}

func (w *writer) flushValues() error {
	w.groupBytes += w.bufferedBytes
	w.bufferedBytes = 0
	for index, column := range w.out.ColumnWriters() {
		leaf := w.root.leaves[index]
		if _, err := column.WriteRowValues(leaf.values); err != nil {
			return err
		}
		clear(leaf.values)
		leaf.values = leaf.values[:0]
	}
	return nil
}

func (w *writer) Finish() error {
	if err := w.flushValues(); err != nil {
		return err
	}
	return w.out.Close()
}

func (*writer) Close() {}
