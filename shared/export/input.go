package export

import (
	"context"
	"errors"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/schema"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
)

// Input describes the rows whose results a Writer writes.
type Input struct {
	Endpoint string
	// Columns, ColumnTypes and Delimited are those of the rows.Summary.
	Columns     []string
	ColumnTypes batch.ColumnTypes
	Delimited   bool
	// ColumnPrefix replaces "barge_" in the names of the result columns.
	ColumnPrefix string
	// Scratch configures the temporary file for the text that does not fit the cells of a workbook.
	Scratch spool.Options
	// ForEachLine visits the batch lines in order, and returns the first error. It may be called several times.
	ForEachLine func(visit func(batchLine []byte) error) error
}

func (b *Batch) describeInput(ctx context.Context) Input {
	record := b.Record
	return Input{
		Endpoint: record.Endpoint, Columns: record.Columns, ColumnTypes: record.ColumnTypes, Delimited: record.Delimited,
		ColumnPrefix: record.ColumnPrefix,
		Scratch:      b.source.scratch,
		ForEachLine: func(visit func([]byte) error) error {
			inputs := b.Inputs(ctx)
			for row := 1; row <= record.Total; row++ {
				line, _, err := inputs.Read(row)
				if err != nil {
					return err
				}
				if err := visit(line); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// inputDescription is the columns that an Input adds to the result columns.
type inputDescription struct {
	columns []tabular.Column
	fields  []tabular.Column // of the schema against which responses are validated
}

func (in Input) describe() (*inputDescription, error) {
	description := &inputDescription{}
	for _, name := range in.Columns {
		description.columns = append(description.columns, tabular.Column{Name: name, Type: in.ColumnTypes[name]})
	}
	err := in.ForEachLine(func(batchLine []byte) error {
		if compiled := CompileRowSchema(in.Endpoint, batchLine); compiled != nil {
			description.fields = compiled.ListColumns()
		}
		return errStopIteration
	})
	if errors.Is(err, errStopIteration) {
		err = nil
	}
	return description, err
}

// CompileRowSchema returns the schema against which the response to batchLine is validated, or nil if there is none.
func CompileRowSchema(endpoint string, batchLine []byte) *schema.Schema {
	line := rows.ParseLine(batchLine)
	if !line.CheckSchema {
		return nil
	}
	compiled, err := schema.Compile(schema.FromRequest(endpoint, line.Body))
	if err != nil {
		return nil
	}
	return compiled
}
