// Package parquet reads and writes Parquet files as tables of JSON values.
package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/barge/barge/shared/tabular"
)

const cursorBufferValues = 128

type reader struct {
	file    *parquet.File
	content *io.SectionReader
	options tabular.ReadOptions
	columns []tabular.Column
	root    *readNode

	nextGroupIndex int
	groupRowsLeft  int64
	pageBytes      int64 // decompressed, of the row groups that were opened
	row            tabular.Row
	buffer         []byte
}

// NewReader returns a reader of content that holds one page of each column in memory.
func NewReader(content *io.SectionReader, options tabular.ReadOptions) (tabular.Reader, error) {
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	if err := checkFooter(file.Metadata(), options); err != nil {
		return nil, err
	}
	root, err := newGroupNode(file.Root(), levels{})
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, content: content, options: options, root: root, columns: root.valueType.Children}
	r.row.Cells = make([]tabular.Value, len(r.columns))
	if options.MaxRows > 0 {
		err = r.checkRepeatedText()
	}
	return r, err
}

func (r *reader) Columns() []tabular.Column { return r.columns }

func (r *reader) Read() (tabular.Row, error) {
	for r.groupRowsLeft <= 0 {
		if err := r.openNextGroup(); err != nil {
			return tabular.Row{}, err
		}
	}
	r.groupRowsLeft--
	r.row.Number++
	bytesLeft := r.options.MaxRowBytes
	for index, node := range r.root.children {
		cell, err := r.readCell(node, bytesLeft)
		bytesLeft -= int64(len(cell.Text))
		if err == nil && bytesLeft < 0 {
			err = tabular.ErrRowTooLarge
		}
		if err != nil {
			return r.row, fmt.Errorf("row %d, column %.80q: %w", r.row.Number, r.columns[index].Name, err)
		}
		r.row.Cells[index] = cell
	}
	return r.row, nil
}

func (r *reader) readCell(node *readNode, maxBytes int64) (_ tabular.Value, err error) {
	if node.decode != nil {
		return node.readLeaf()
	}
	r.buffer, err = node.appendJSON(r.buffer[:0], maxBytes)
	if string(r.buffer) == "null" {
		return tabular.Value{}, err
	}
	return tabular.Value{Text: string(r.buffer)}, err
}

func (r *reader) openNextGroup() error {
	for _, leaf := range r.root.leaves {
		if leaf.source == nil {
			continue
		}
		if _, err := leaf.peek(); !errors.Is(err, errNoMoreValues) {
			return errors.Join(fmt.Errorf("row group %d has more values than rows", r.nextGroupIndex), err)
		}
		leaf.close()
	}
	if r.nextGroupIndex == len(r.file.RowGroups()) {
		return io.EOF
	}
	metadata := &r.file.Metadata().RowGroups[r.nextGroupIndex]
	group := r.file.RowGroups()[r.nextGroupIndex]
	r.nextGroupIndex++
	if metadata.NumRows == 0 {
		return nil
	}
	groupBytes, err := checkPages(r.content, metadata)
	if err != nil {
		return fmt.Errorf("row group %d: %w", r.nextGroupIndex, err)
	}
	r.pageBytes += groupBytes
	if r.pageBytes > r.options.MaxBytes {
		return tabular.ErrFileTooLarge
	}
	for index, leaf := range r.root.leaves {
		leaf.source = parquet.NewColumnChunkValueReader(group.ColumnChunks()[index])
	}
	r.groupRowsLeft = metadata.NumRows
	return nil
}

func (r *reader) Close() {
	for _, leaf := range r.root.leaves {
		leaf.close()
	}
}

var errNoMoreValues = errors.New("the column has fewer values than rows")

// cursor reads the values of one leaf column in one row group.
type cursor struct {
	source parquet.ColumnChunkValueReader
	buffer [cursorBufferValues]parquet.Value
	unread []parquet.Value
}

// peek returns the next value, which is valid until the one after it is read.
func (c *cursor) peek() (parquet.Value, error) {
	if len(c.unread) == 0 {
		valueCount, err := c.source.ReadValues(c.buffer[:])
		if err != nil && !errors.Is(err, io.EOF) {
			return parquet.Value{}, err
		}
		if valueCount == 0 {
			return parquet.Value{}, errNoMoreValues
		}
		c.unread = c.buffer[:valueCount]
	}
	return c.unread[0], nil
}

func (c *cursor) take() (parquet.Value, error) {
	value, err := c.peek()
	if err == nil {
		c.unread = c.unread[1:]
	}
	return value, err
}

// continuesList reports whether the next value is inside the current value of a node with that repetition level.
func (c *cursor) continuesList(repetition int) (bool, error) {
	next, err := c.peek()
	if errors.Is(err, errNoMoreValues) {
		return false, nil
	}
	return next.RepetitionLevel() > repetition, err
}

func (c *cursor) close() {
	if c.source != nil {
		_ = c.source.Close() // it only releases buffers
		c.source = nil
	}
}
