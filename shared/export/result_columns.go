package export

import (
	"context"

	"github.com/barge/barge/shared/tabular"
)

// ListColumns returns the columns of b's results as a table. b need not have results, or even rows.
func (b *Batch) ListColumns(ctx context.Context) ([]tabular.Column, error) {
	description, err := b.describeInput(ctx).describe()
	if err != nil {
		return nil, err
	}
	if pending := b.Record.PendingInput; pending != nil {
		for _, name := range pending.SchemaFields {
			description.fields = append(description.fields, tabular.Column{Name: name})
		}
	}
	return buildColumns(description.columns, description.fields, b.Record.ColumnPrefix), nil
}
