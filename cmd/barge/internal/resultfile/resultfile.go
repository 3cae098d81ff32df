// Package resultfile reads and compares outputs of Barge, in any format.
package resultfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/tabular"
)

// Entry is one line of an output: a row in JSONL, and a sample in a table.
type Entry struct {
	ID, RequestHash, RouteHash string
	// Succeeded is the status that the file states. The response may still be unfinished.
	Succeeded bool

	// Record is nil in JSONL.
	Record *export.Record
	// Line and its response Body are empty in a table.
	Line, Body gjson.Result

	hasResponse      bool // with a 2xx status, so it was paid for even if the row failed
	hasForeignMember bool // a JSONL member that Barge does not write
}

// Reader reads one output.
type Reader struct {
	text *bufio.Reader
	// These are nil for JSONL.
	table   tabular.Reader
	records *export.RecordReader

	hasOtherSheets bool // a workbook has data that the user added
}

// IsTable reports whether entries have a Record.
func (r *Reader) IsTable() bool { return r.table != nil }

// NewInputHasher is export.RecordReader.NewInputHasher. It returns nil for JSONL, which has no input columns.
func (r *Reader) NewInputHasher(inputNames []string, isCompared func(name string) bool) *export.InputHasher {
	if !r.IsTable() {
		return nil
	}
	return r.records.NewInputHasher(inputNames, isCompared)
}

// ForEachEntry visits the entries in order, and stops at the first error.
func (r *Reader) ForEachEntry(visit func(*Entry) error) error {
	if r.IsTable() {
		return r.visitRecords(visit)
	}
	return r.visitLines(visit)
}

func (r *Reader) visitRecords(visit func(*Entry) error) error {
	for {
		record, err := r.records.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot be read as an output of Barge: %w", err)
		}
		succeeded := record.Status == export.StatusSucceeded
		err = visit(&Entry{
			ID: record.ID, RequestHash: record.RequestHash, RouteHash: record.RouteHash,
			Succeeded: succeeded, Record: record,
			hasResponse: succeeded || record.Text != "" || record.Extra != "",
		})
		if err != nil {
			return err
		}
	}
}

func (r *Reader) visitLines(visit func(*Entry) error) error {
	lines := bufio.NewScanner(r.text)
	lines.Buffer(nil, math.MaxInt32)
	for lineNumber := 1; lines.Scan(); lineNumber++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		entry, isResult := parseLine(gjson.ParseBytes(line))
		if !isResult || !gjson.ValidBytes(line) {
			return newInvalidLineError(lineNumber)
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return lines.Err()
}

func newInvalidLineError(lineNumber int) error {
	return fmt.Errorf("line %d is not a result that Barge wrote: it is not whole JSON with a generation.request_hash",
		lineNumber)
}

func parseLine(line gjson.Result) (entry *Entry, isResult bool) {
	entry = &Entry{Line: line}
	hasError := false
	for name, value := range line.ForEach { // each Get would scan the response again
		switch name.Str {
		case "id", "request":
		case "custom_id":
			entry.ID = value.String()
		case "response":
			entry.hasResponse = value.Get("status_code").Int()/100 == 2
			entry.Body = value.Get("body")
		case "error":
			hasError = value.IsObject()
		case "generation":
			requestHash := value.Get("request_hash")
			isResult = requestHash.Exists()
			entry.RequestHash = requestHash.Str
			entry.RouteHash = value.Get("route_hash").Str
		default:
			entry.hasForeignMember = true
		}
	}
	entry.Succeeded = entry.hasResponse && !hasError
	return entry, isResult
}
