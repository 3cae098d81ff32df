package result

import (
	"errors"
	"fmt"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/rows"
)

// NewMissing returns the failed result of a row of record that has no stored one.
// It reads the row's id from inputs, and uses row-N if the input is not found.
func NewMissing(record *batch.Record, inputs *blob.RowReader, row int, cause Error) (*Result, error) {
	line := Line{Batch: record.ID, Error: &cause, Generation: Generation{Row: row}}
	input, _, err := inputs.Read(row)
	switch {
	case errors.Is(err, blob.ErrNotFound):
		line.CustomID = fmt.Appendf(nil, `"row-%d"`, row)
	case err != nil:
		return nil, err
	default:
		parsed := rows.ParseLine(input)
		line.CustomID = parsed.CustomID
		line.Generation.RequestHash = rows.RequestHash(record.Endpoint, parsed.Body)
	}
	return &Result{Row: row, Failed: true, Cause: cause, Line: line.Encode()}, nil
}
