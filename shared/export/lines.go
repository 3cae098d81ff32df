package export

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

// Line is the result of one row.
type Line struct {
	Row    int
	Failed bool   // the line is in the error file, which includes skipped rows
	JSON   []byte // with no line feed; valid until the next Line
}

// NeedsRetry reports whether the row belongs in a retry of its batch: it did
// not succeed, and was not skipped.
func (l Line) NeedsRetry() bool { return l.Failed && l.getErrorCode() != result.CodeSkipped }

// IsDeadLetter reports whether the row ran and failed permanently.
func (l Line) IsDeadLetter() bool { return l.NeedsRetry() && !result.IsNotRunCode(l.getErrorCode()) }

// GetIncompleteKind returns the kind under which the batch's totals count the row.
func (l Line) GetIncompleteKind() batch.IncompleteKind { return result.ParseIncompleteKind(l.JSON) }

func (l Line) getErrorCode() string { return gjson.GetBytes(l.JSON, "error.code").Str }

// Lines yields lines in input order, and stops after yielding an error.
type Lines = iter.Seq2[Line, error]

// errStopIteration ends a visit after the consumer of its iterator has stopped.
var errStopIteration = errors.New("iteration stopped")

// newLines converts a function that visits lines to an iterator.
func newLines(each func(visit func(Line) error) error) Lines {
	return func(yield func(Line, error) bool) {
		err := each(func(line Line) error {
			if !yield(line, nil) {
				return errStopIteration
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopIteration) {
			yield(Line{}, err)
		}
	}
}

// lineWriter is the Writer of JSONL.
type lineWriter struct{ out *bufio.Writer }

func newLineWriter(w io.Writer) lineWriter { return lineWriter{out: bufio.NewWriterSize(w, 64<<10)} }

func (w lineWriter) Write(_, resultLine []byte) error {
	_, _ = w.out.Write(resultLine) // the error is sticky
	return w.out.WriteByte('\n')
}

func (w lineWriter) Finish() error { return w.out.Flush() }
func (lineWriter) Close()          {}

// WriteJSONL writes each line and a line feed.
func WriteJSONL(w io.Writer, lines Lines) error {
	out := newLineWriter(w)
	for line, err := range lines {
		if err != nil {
			return err
		}
		if err := out.Write(nil, line.JSON); err != nil {
			return err
		}
	}
	return out.Finish()
}
