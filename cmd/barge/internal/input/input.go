// Package input reads the files of a command as one series of rows.
package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
)

// Files are the input paths, with the options that convert them to rows. A path is a file, a directory,
// an S3 URL, or "-" for standard input.
type Files struct {
	Paths   []string
	Options rows.Options
	Limits  rows.Limits
	// ScratchDir holds the temporary copy of a Parquet file or a workbook. The default is os.TempDir().
	ScratchDir string
}

// Summary describes the rows of all files together.
type Summary struct {
	Rows        int
	SkippedRows int // among Rows
	Endpoint    string
	Columns     []string
	ColumnTypes batch.ColumnTypes
	Delimited   bool       // true of every file
	Models      []ModelUse // in order of first use
	Warnings    []string   // which Read has printed
}

// ModelUse locates the first row that requests a model.
type ModelUse struct {
	Name, Path string
	Line       int
}

// Read validates the files and passes each row to emit, as a batch line that is
// valid during the call. If it fails, the rows so far must be discarded.
func (f Files) Read(emit func(line []byte) error) (*Summary, error) {
	files, isEachFile, err := f.listFiles()
	if err != nil {
		return nil, err
	}
	r := &reader{files: f, emit: emit, isWarned: map[string]bool{}}
	if isEachFile {
		err = r.readDocuments(files)
	} else {
		err = r.readDataFiles(files)
	}
	if err != nil {
		return nil, err
	}
	return &r.summary, nil
}

type reader struct {
	files         Files
	emit          func(line []byte) error
	summary       Summary
	fileIndexByID map[xxh3.Uint128]int32 // nil for a single file, whose ids package rows checks
	dataFiles     []inputFile
	isWarned      map[string]bool // by message
}

// countInputRows counts the rows that have been read, without their variants for further models and samples.
func (r *reader) countInputRows() int { return r.summary.Rows / r.files.Options.CountVariants() }

// readDataFiles reads the rows that files hold.
func (r *reader) readDataFiles(files []inputFile) error {
	r.dataFiles = files
	if len(files) > 1 {
		r.fileIndexByID = map[xxh3.Uint128]int32{}
	}
	for index, file := range files {
		hasLimitRows := r.files.Options.Limit > 0 && r.countInputRows() == r.files.Options.Limit
		if hasLimitRows && file.directory != "" { // a named file is still opened, to report a wrong name
			continue
		}
		content, err := file.open()
		if err != nil {
			return err
		}
		if !hasLimitRows {
			err = r.readFile(index, content)
		}
		content.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", file.path, suggestEachFile(file, err))
		}
	}
	if r.summary.Rows == r.summary.SkippedRows {
		return exit.Invalidf("nothing would be sent: none of the %d files has a row with a prompt", len(files))
	}
	return nil
}

// warn prints the first warning with each message, since shards would repeat it.
func (r *reader) warn(path string, warning rows.Problem) {
	if r.isWarned[warning.Message] {
		return
	}
	r.isWarned[warning.Message] = true
	text := path + ": " + warning.String()
	r.summary.Warnings = append(r.summary.Warnings, text)
	fmt.Fprintln(os.Stderr, "Warning:", terminal.EscapeLine(text))
}

// suggestEachFile adds that remedy to the error of a text file that could not be
// read as rows, since the file may be a document.
func suggestEachFile(file inputFile, err error) error {
	invalid, isInvalid := errors.AsType[*rows.InvalidError](err)
	isNamedDataFile := file.directory == "" && slices.Contains(dataExtensions, getExtension(file.path))
	if !isInvalid || isNamedDataFile || file.path == "-" {
		return err
	}
	first := &invalid.Problems[0]
	layoutCodes := []string{rows.CodeInvalidCSV, rows.CodeMissingColumn, rows.CodeInvalidJSON}
	isLayoutError := slices.Contains(layoutCodes, first.Code)
	if isLayoutError && !strings.Contains(first.Message, "--each-file") {
		first.Message += ". If the whole file is one prompt, add --each-file"
	}
	return err
}

func (r *reader) readFile(index int, content io.Reader) error {
	file := r.dataFiles[index]
	directory := file.getAttachmentDirectory()
	rowsInput := rows.Input{
		Name: filepath.Base(file.path), Options: r.files.Options, Limits: r.files.Limits,
		RowsBefore: r.countInputRows(), HasSiblings: len(r.dataFiles) > 1, Partitions: file.listPartitions(),
		Scratch:        spool.Options{Directory: r.files.ScratchDir},
		Warn:           func(warning rows.Problem) { r.warn(file.path, warning) },
		OpenAttachment: func(path string) (io.ReadCloser, error) { return openAttachment(directory, path) },
	}
	if rowsInput.Options.Limit > 0 {
		rowsInput.Options.Limit -= r.countInputRows()
	}
	found, err := rows.Read(content, rowsInput, func(row rows.Row) error {
		if err := r.registerID(index, row); err != nil {
			return err
		}
		return r.emit(row.JSON)
	})
	if err != nil {
		return err
	}
	if found.Rows > 0 {
		return r.mergeSummary(file.path, found)
	}
	if file.directory == "" { // Spark writes empty shards
		rowsInput.Warn(rows.Problem{Message: "the file has no rows"})
	}
	return nil
}

// registerID keeps ids distinct across files, since all results go to one output.
func (r *reader) registerID(index int, row rows.Row) error {
	if r.fileIndexByID == nil {
		return nil
	}
	id := gjson.ParseBytes(rows.ParseLine(row.JSON).CustomID).Str
	key := xxh3.HashString128(id)
	if otherIndex, isDuplicate := r.fileIndexByID[key]; isDuplicate {
		return exit.Invalidf("line %d: the id %.80q is also in %s; files that run together need distinct ids", row.Line, id,
			r.dataFiles[otherIndex].path)
	}
	r.fileIndexByID[key] = int32(index)
	return nil
}

func (r *reader) mergeSummary(path string, found rows.Summary) error {
	total := &r.summary
	endpoint, err := found.ResolveEndpoint(r.files.Options.Endpoint)
	if err != nil {
		return err
	}
	total.Endpoint = cmp.Or(total.Endpoint, endpoint)
	if total.Endpoint != endpoint {
		return exit.Invalidf("its rows are for %s, but those of %s are for %s; run the files apart", endpoint,
			total.Models[0].Path, total.Endpoint)
	}
	total.Delimited = found.Delimited && (total.Delimited || total.Rows == 0)
	total.ColumnTypes = tabular.MergeTypes(total.Columns, total.ColumnTypes, found.Columns, found.ColumnTypes)
	total.Rows += found.Rows
	if total.Rows > r.files.Limits.Rows {
		return exit.Invalidf("the files together have more rows than the limit of %d", r.files.Limits.Rows)
	}
	total.SkippedRows += found.SkippedRows
	for _, column := range found.Columns {
		if !slices.Contains(total.Columns, column) {
			total.Columns = append(total.Columns, column)
		}
	}
	for _, model := range found.Models {
		if !slices.ContainsFunc(total.Models, func(m ModelUse) bool { return m.Name == model.Name }) {
			total.Models = append(total.Models, ModelUse{Name: model.Name, Path: path, Line: model.FirstLine})
		}
	}
	return nil
}

// CheckRoutes returns an error for the first model that has no route in cfg.
func (s *Summary) CheckRoutes(cfg *config.Config) error {
	advice := "add it to `models` in the configuration"
	if len(cfg.Models) == 0 {
		advice = "give --upstream URL or --config FILE, or set OPENAI_API_KEY or ANTHROPIC_API_KEY; --model echo needs none"
	}
	for _, model := range s.Models {
		if _, hasRoute := cfg.Route(model.Name); !hasRoute {
			return exit.Invalidf("%s: line %d: no upstream serves the model %.80q; %s", model.Path, model.Line, model.Name,
				advice)
		}
	}
	return nil
}
