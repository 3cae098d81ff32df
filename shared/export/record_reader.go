package export

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/tabular"
)

// Record is the result columns of one row of a table.
type Record struct {
	protocol.Sample
	ID, Status, Model         string
	RequestHash, RouteHash    string
	InputTokens, OutputTokens int64
	Cost                      batch.Money
	// SampleNumber counts from 1. It is 0 if the file has no ColumnSample.
	SampleNumber int
}

// RecordReader reads the result columns of the last step that wrote a table.
type RecordReader struct {
	table   tabular.Reader
	indexes map[string]int // of the result columns, by their names with the default prefix

	lastCells []tabular.Value
}

// NewRecordReader returns an error if table lacks a column that identifies its results.
func NewRecordReader(table tabular.Reader) (*RecordReader, error) {
	names := tabular.ListNames(table.Columns())
	prefix := findLastPrefix(names)
	r := &RecordReader{table: table, indexes: map[string]int{}}
	for index, name := range names {
		if rest, hasPrefix := strings.CutPrefix(name, prefix); hasPrefix {
			r.indexes[columnPrefix+rest] = index
		}
	}
	for _, name := range []string{ColumnStatus, ColumnID, ColumnAnswer, ColumnRequestHash} {
		if _, exists := r.indexes[name]; !exists {
			return nil, fmt.Errorf("the header has no column %s%s", prefix, strings.TrimPrefix(name, columnPrefix))
		}
	}
	if _, exists := r.indexes[ColumnRouteHash]; !exists {
		// In a file from before these columns, their names belong to schema fields or input columns.
		delete(r.indexes, ColumnSample)
		delete(r.indexes, ColumnIncomplete)
		delete(r.indexes, ColumnExtra)
	}
	return r, nil
}

// findLastPrefix returns the prefix of the rightmost result columns among names, or the default prefix.
func findLastPrefix(names []string) string {
	for _, name := range slices.Backward(names) {
		prefix, isHash := strings.CutSuffix(name, "request_hash")
		if isHash && slices.Contains(names, prefix+"status") && slices.Contains(names, prefix+"finish_reason") {
			return prefix
		}
	}
	return columnPrefix
}

// Read returns the next record, or io.EOF.
func (r *RecordReader) Read() (*Record, error) {
	row, err := r.table.Read()
	if err != nil {
		return nil, err
	}
	r.lastCells = row.Cells
	getCell := func(column string) string {
		index, exists := r.indexes[column]
		if !exists {
			return ""
		}
		return row.Cells[index].Text
	}
	return &Record{
		Text:         getCell(ColumnAnswer),
		FinishReason: getCell(ColumnFinishReason),
		Incomplete:   batch.IncompleteKind(getCell(ColumnIncomplete)),
		Extra:        getCell(ColumnExtra),
		ID:           getCell(ColumnID),
		Status:       getCell(ColumnStatus),
		Model:        getCell(ColumnModel),
		RequestHash:  getCell(ColumnRequestHash),
		RouteHash:    getCell(ColumnRouteHash),
		InputTokens:  int64(parseNumber(getCell(ColumnInputTokens))),
		OutputTokens: int64(parseNumber(getCell(ColumnOutputTokens))),
		Cost:         batch.Dollars(parseNumber(getCell(ColumnCost))),
		SampleNumber: int(parseNumber(getCell(ColumnSample))),
	}, nil
}

// parseNumber accepts "7.0", which pandas writes for an integer column that has
// empty cells. It returns 0 for a cell that is not a number.
func parseNumber(cell string) float64 {
	number, _ := strconv.ParseFloat(cell, 64)
	return number
}
