package rows

import (
	"encoding/json/v2"
	"slices"

	"github.com/barge/barge/shared/batch"
)

// tableMember is the member of a first batch line that describes the table from which the lines were generated.
const tableMember = "barge_table"

// The upper bounds of a batch.ColumnType, which a writer allocates by.
const (
	maxColumnTypeSize  = 1 << 16
	maxColumnTypeScale = 100
)

// Table is the part of a Summary that generated batch lines do not show.
type Table struct {
	ColumnTypes batch.ColumnTypes `json:"column_types,omitempty"`
	Delimited   bool              `json:"delimited,omitzero"`
}

// AddTo returns firstLine, which Read emitted, with a member from which Read restores t.
func (t Table) AddTo(firstLine []byte) ([]byte, error) {
	if findMember(firstLine, tableMember) != nil {
		return firstLine, nil
	}
	encoded, err := json.Marshal(t, json.Deterministic(true))
	return slices.Concat(firstLine[:len(firstLine)-1], []byte(`,"`+tableMember+`":`), encoded, []byte("}")), err
}

// loadTableMember restores the Table that p.row holds, if it is the first batch line.
func (p *parser) loadTableMember() *fault {
	if p.summary.Rows > 0 || p.row.get(tableMember) == nil {
		return nil
	}
	var table Table
	encoded := p.row.get(tableMember)
	isValid := len(encoded) <= 2*maxColumnBytes && json.Unmarshal(encoded, &table) == nil
	for _, columnType := range table.ColumnTypes {
		isValid = isValid && isValidColumnType(columnType)
	}
	if !isValid {
		return newFatalFault(CodeInvalidRequest, "%s is invalid or larger than %s", tableMember,
			formatBytes(2*maxColumnBytes))
	}
	p.summary.ColumnTypes = table.ColumnTypes
	p.summary.Delimited = table.Delimited
	return nil
}

func isValidColumnType(t batch.ColumnType) bool {
	hasInvalidChild := slices.ContainsFunc(t.Children, func(c batch.Column) bool { return !isValidColumnType(c.Type) })
	isInRange := 0 <= t.Size && t.Size <= maxColumnTypeSize && 0 <= t.Scale && t.Scale <= maxColumnTypeScale
	lacksChildren := t.Kind == batch.ColumnList && len(t.Children) != 1 ||
		t.Kind == batch.ColumnMap && len(t.Children) != 2
	return isInRange && !lacksChildren && !hasInvalidChild
}
