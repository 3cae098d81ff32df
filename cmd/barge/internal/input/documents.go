package input

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/shared/rows"
)

// mediaHeadBytes is enough of a file for rows.IsMedia.
const mediaHeadBytes = 16

// document is the row of one file.
type document struct {
	Path    string  `json:"path"`
	Content *string `json:"content"` // nil for an image or a PDF
}

// readDocuments makes one row of each of files.
func (r *reader) readDocuments(files []inputFile) error {
	options := r.files.Options
	if options.NoHeader {
		return exit.Invalidf("--no-header reads lines, so it cannot be combined with --each-file or a directory of documents")
	}
	options.EachFile = true
	options.IDColumn = cmp.Or(options.IDColumn, rows.PathColumn)
	// Unlike a prompt column, a template never parses a file's text as a conversation.
	if options.Template == "" && cmp.Or(options.PromptColumn, rows.ContentColumn) == rows.ContentColumn {
		options.Template = "{{" + rows.ContentColumn + "}}"
		options.PromptColumn = ""
	}
	if options.Limit > 0 {
		files = files[:min(options.Limit, len(files))]
	}
	documents := &documentReader{files: files, maxBytes: r.files.Limits.RowBytes, indexByPath: map[string]int{}}
	rowsInput := rows.Input{
		Name:           "files.jsonl",
		Options:        options,
		Limits:         r.files.Limits,
		OpenAttachment: documents.reopen,
	}
	found, err := rows.Read(documents, rowsInput, func(row rows.Row) error { return r.emit(row.JSON) })
	if err != nil {
		return documents.explainError(err)
	}
	return r.mergeSummary(files[0].path, found)
}

// documentReader yields files as a JSONL data set of documents. It buffers one file at a time.
type documentReader struct {
	files       []inputFile
	nextIndex   int
	indexByPath map[string]int // by the path column of the rows so far
	maxBytes    int64
	buffer      bytes.Buffer
	err         error
}

// Read implements io.Reader.
func (d *documentReader) Read(p []byte) (int, error) {
	if d.err == nil && d.buffer.Len() == 0 && d.nextIndex < len(d.files) {
		d.err = d.bufferFile(d.nextIndex)
		d.nextIndex++
	}
	if d.err != nil {
		return 0, d.err
	}
	return d.buffer.Read(p)
}

func (d *documentReader) bufferFile(index int) error {
	file := d.files[index]
	opened, err := file.open()
	if err != nil {
		return err
	}
	defer opened.Close()
	row := document{Path: filepath.ToSlash(file.path)}
	d.indexByPath[row.Path] = index
	content := bufio.NewReader(opened)
	head, err := content.Peek(mediaHeadBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return newReadError(file.path, err)
	}
	if !rows.IsMedia(head) {
		text, err := rows.ReadDocument(content, d.maxBytes)
		if err != nil {
			return fmt.Errorf("%s: %w", file.path, err)
		}
		row.Content = new(string(text))
	}
	if err := json.MarshalWrite(&d.buffer, row); err != nil {
		return exit.Invalidf("the file name %q is not valid UTF-8; rename the file", file.path)
	}
	return d.buffer.WriteByte('\n')
}

// reopen opens the file of a row, and no other.
func (d *documentReader) reopen(path string) (io.ReadCloser, error) {
	index, isListed := d.indexByPath[path]
	if !isListed {
		return nil, fs.ErrNotExist
	}
	return d.files[index].open()
}

// explainError returns the failure to read a file if there was one, and otherwise
// err. It replaces the line numbers in a *rows.InvalidError with the files' paths.
func (d *documentReader) explainError(err error) error {
	if d.err != nil {
		return d.err
	}
	invalid, isInvalid := errors.AsType[*rows.InvalidError](err)
	if !isInvalid {
		return err
	}
	for index, problem := range invalid.Problems {
		if problem.Line > 0 && problem.Code != rows.CodeInvalidAttachment { // which quotes the path itself
			problem.Message = d.files[problem.Line-1].path + ": " + problem.Message
		}
		invalid.Problems[index] = rows.Problem{Code: problem.Code, Message: problem.Message}
	}
	return invalid
}
