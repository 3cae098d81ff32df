package rows

import (
	"cmp"
	"io"
	"slices"

	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/compression"
)

// Read validates an input and passes each row, as a batch line, to emit, which may be nil. Rows are emitted as
// they are read, so the caller must discard them if Read fails.
//
// Invalid content or options return an *InvalidError. An error of r or emit is returned unwrapped, and takes
// precedence.
func Read(r io.Reader, in Input, emit func(Row) error) (Summary, error) {
	if in.Options.hasVariants() {
		return readVariants(r, in, emit)
	}
	return read(r, in, emit, false)
}

// Inspect validates an upload before its options are known. It reads a file of batch lines as Read does. For any
// other format it checks only the encoding, syntax and limits, emits nothing, and sets only Rows, Columns,
// ColumnTypes, Sheets, Delimited and Bytes in the Summary. Of a workbook it reads Options.Sheet, or the first sheet.
func Inspect(r io.Reader, in Input, emit func(Row) error) (Summary, error) {
	in.Options = Options{Sheet: in.Options.Sheet}
	return read(r, in, emit, true)
}

// parser is the state of reading one input.
type parser struct {
	Input
	isInspecting bool
	emit         func(Row) error
	text         *decodedInput
	meter        *buffer.Meter
	builder      *requestBuilder
	partitions   object

	summary        Summary
	columns        columnSet
	ids            *idSet
	modelIndexes   map[string]int // index into summary.Models
	endpointLine   int            // the first line that names the endpoint
	generatedBytes int64
	firstRowLine   int
	elementNumber  int // of the current row in a JSON array, from 1; otherwise 0

	hasDataRows    bool // rows of a table or data set
	linesLackModel bool // the first batch line names no model

	problems  []Problem
	emitErr   error
	isStopped bool

	steps stepColumns

	row, body object // of the current line
}

func read(r io.Reader, in Input, emit func(Row) error, isInspecting bool) (Summary, error) {
	in.Limits = in.Limits.withDefaults()
	in.Options.Endpoint = internEndpoint([]byte(in.Options.Endpoint))
	builder, f := newRequestBuilder(in.Options, in.Limits)
	if f != nil {
		return Summary{}, f.toInvalidError(0)
	}
	in.Name = compression.TrimExtension(in.Name)
	p := &parser{
		Input: in, isInspecting: isInspecting, emit: emit, text: openInput(r, in.Limits.FileBytes),
		builder: builder, partitions: encodePartitions(in.Partitions), ids: newIDSet(), modelIndexes: map[string]int{},
	}
	p.startMetering()
	if p.text.source.err == nil {
		p.readRows()
	}
	if len(p.problems) == 0 {
		p.checkAnyRowIsSent()
		p.checkPlaceholdersAreFilled()
	} else {
		p.text.verifyChecksum()
	}

	switch readErr := p.text.getReadError(CodeFileTooLarge); {
	case p.emitErr != nil:
		return Summary{}, p.emitErr
	case readErr != nil:
		return Summary{}, readErr
	case len(p.problems) > 0:
		slices.SortStableFunc(p.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
		return Summary{}, &InvalidError{Problems: p.problems}
	case p.summary.Rows == 0 && in.Format != FormatAuto:
		return Summary{}, newFatalFault(CodeEmptyFile, "requests is empty").toInvalidError(0)
	case p.summary.Rows == 0 && !in.HasSiblings && (!isInspecting || len(p.summary.Sheets) < 2):
		return Summary{}, newFatalFault(CodeEmptyFile, "the file is empty: it has no rows").toInvalidError(0)
	}
	p.summary.Columns = p.columns.names
	p.summary.Bytes = p.text.getStored().bytesRead
	p.warnOfUnusedColumns()
	return p.summary, nil
}

// finishRow counts the row that starts on line, and emits batchLine or records f. It reports whether to continue
// reading.
func (p *parser) finishRow(line int, offset int64, batchLine []byte, f *fault) bool {
	// If the first row that has a prompt lacks the column, the options are wrong for every row.
	if f != nil && f.code == CodeMissingColumn && p.summary.Rows == p.summary.SkippedRows {
		f.isFatal = true
	}
	p.meter.EndItem()
	p.summary.Rows++
	p.firstRowLine = cmp.Or(p.firstRowLine, line)
	switch {
	case p.summary.Rows > p.Limits.Rows:
		p.reject(line, newTooManyRowsFault(p.Limits.Rows))
	case f != nil:
		p.reject(line, f)
	case p.reserveForRow(int64(len(batchLine))) != nil: // a template can make a long line from a short row
	case batchLine != nil && p.emit != nil && len(p.problems) == 0:
		p.emitErr = p.emit(Row{Number: p.summary.Rows, Line: line, Offset: offset, JSON: batchLine})
	}
	hasMaxSentRows := p.MaxSentRows > 0 && p.summary.Rows-p.summary.SkippedRows == p.MaxSentRows
	p.isStopped = p.isStopped || p.emitErr != nil || p.summary.Rows == p.Options.Limit || hasMaxSentRows
	return !p.isStopped
}

func (p *parser) reject(line int, f *fault) {
	if !p.isStopped {
		p.addProblem(line, f)
	}
}

// addProblem records f even if reading has stopped.
func (p *parser) addProblem(line int, f *fault) {
	message := f.message
	if p.Format != FormatAuto && line > 0 {
		message = formatRequestIndex(line) + ": " + message
	} else if p.elementNumber > 0 {
		message = formatElementNumber(p.elementNumber) + ": " + message
	}
	p.problems = append(p.problems, Problem{Line: line, Code: f.code, Message: message})
	p.isStopped = f.isFatal || len(p.problems) == maxProblems
}

func newTooManyRowsFault(limit int) *fault {
	return newFatalFault(CodeTooManyRows, "there are more rows than the limit of %d", limit)
}
