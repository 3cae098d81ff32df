// Package typedfile opens the formats whose columns have types: Parquet and xlsx.
package typedfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/parquet"
	"github.com/barge/barge/shared/tabular/xlsx"
)

// Format is a file format whose reader needs random access.
type Format struct {
	description string
	newReader   func(*io.SectionReader, tabular.ReadOptions) (tabular.Reader, error)
}

// The formats.
var (
	Parquet = &Format{description: "Parquet file", newReader: parquet.NewReader}
	XLSX    = &Format{description: "workbook", newReader: xlsx.NewReader}
)

// Detect returns the format of a file with that name whose content starts with head, or nil.
func Detect(name string, head []byte) *Format {
	extension := strings.ToLower(path.Ext(name))
	switch {
	// A list of prompts may start with these letters, but a Parquet file also has NUL bytes.
	case bytes.HasPrefix(head, []byte("PAR1")) && bytes.IndexByte(head, 0) >= 0, extension == ".parquet":
		return Parquet
	case !bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return nil
	case bytes.Contains(head, []byte("xl/work")), slices.Contains([]string{".xlsx", ".xlsm"}, extension):
		return XLSX
	}
	return nil
}

// DamageError is the error of a file that violates its format.
type DamageError struct {
	format *Format
	cause  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the %s is damaged or incomplete: %.300v", e.format.description, e.cause)
}

// Reader is a tabular.Reader of a temporary copy of a file. It turns a panic of the decoder into a *DamageError.
type Reader struct {
	tabular.Reader
	format  *Format
	content *spool.File
}

// Open copies content to options.Scratch and returns a Reader, which the caller must Close.
func (f *Format) Open(content io.Reader, options tabular.ReadOptions) (*Reader, error) {
	r := &Reader{format: f, content: spool.New(options.Scratch)}
	_, err := io.Copy(r.content, content)
	if err == nil {
		err = f.classifyError(panics.Catch(func() (err error) {
			r.Reader, err = f.newReader(r.content.Reader(), options)
			if errors.Is(err, io.EOF) { // callers take it for the end of the rows
				return io.ErrUnexpectedEOF
			}
			return err
		}))
	}
	if err != nil {
		r.content.Close()
		return nil, err
	}
	return r, nil
}

// Read implements tabular.Reader.
func (r *Reader) Read() (row tabular.Row, err error) {
	err = panics.Catch(func() (err error) {
		row, err = r.Reader.Read()
		return err
	})
	return row, r.format.classifyError(err)
}

// Close implements tabular.Reader.
func (r *Reader) Close() {
	r.Reader.Close()
	r.content.Close()
}

// ListSheets returns the visible sheets that have data, or nil if the file is not a workbook.
func (r *Reader) ListSheets() []string {
	if workbook, isWorkbook := r.Reader.(*xlsx.Reader); isWorkbook {
		return workbook.Sheets
	}
	return nil
}

// classifyError wraps err in a *DamageError, unless it has another cause.
func (f *Format) classifyError(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped io.EOF is a truncated file
		return err
	}
	_, isUnsupported := errors.AsType[*tabular.UnsupportedError](err)
	_, isScratchError := errors.AsType[*fs.PathError](err)
	otherCauses := []error{tabular.ErrTooManyRows, tabular.ErrFileTooLarge, tabular.ErrRowTooLarge, disk.ErrFull}
	isCause := func(cause error) bool { return errors.Is(err, cause) }
	if isUnsupported || isScratchError || slices.ContainsFunc(otherCauses, isCause) {
		return err
	}
	return &DamageError{format: f, cause: err}
}
