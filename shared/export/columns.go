package export

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/tabular"
)

const columnPrefix = "barge_"

// The result columns, which follow the input's columns.
const (
	ColumnID           = columnPrefix + "id"
	ColumnStatus       = columnPrefix + "status"
	ColumnAnswer       = columnPrefix + "answer"
	ColumnFinishReason = columnPrefix + "finish_reason"
	ColumnError        = columnPrefix + "error"
	ColumnModel        = columnPrefix + "model"
	ColumnInputTokens  = columnPrefix + "input_tokens"
	ColumnOutputTokens = columnPrefix + "output_tokens"
	ColumnRequestHash  = columnPrefix + "request_hash"
	ColumnRouteHash    = columnPrefix + "route_hash"
	ColumnSample       = columnPrefix + "sample"
	ColumnIncomplete   = columnPrefix + "incomplete"
	ColumnExtra        = columnPrefix + "extra"
	ColumnCost         = columnPrefix + "cost_usd"
)

// The values of ColumnStatus.
const (
	StatusSucceeded = "succeeded"
	StatusFailed    = "failed"
	StatusCancelled = "cancelled"
	StatusExpired   = "expired"
	StatusSkipped   = "skipped"
)

// sampleResult is what one row of a table is made from: a result, and one sample of its response.
type sampleResult struct {
	id, status, failure string
	generation          gjson.Result
	sample              protocol.Sample
	answer              tabular.Value
	sampleIndex         int
	rowSample           int // rows.Line.Sample
}

// resultColumn defines a result column for every format.
type resultColumn struct {
	name      string
	valueType tabular.Type
	getValue  func(*sampleResult) tabular.Value
}

// resultColumns are in the order of the file.
var resultColumns = []resultColumn{
	newTextColumn(ColumnID, func(r *sampleResult) string { return r.id }),
	newTextColumn(ColumnStatus, func(r *sampleResult) string { return r.status }),
	{name: ColumnAnswer, valueType: stringType, getValue: func(r *sampleResult) tabular.Value { return r.answer }},
	newTextColumn(ColumnFinishReason, func(r *sampleResult) string { return r.sample.FinishReason }),
	newTextColumn(ColumnError, func(r *sampleResult) string { return r.failure }),
	newGenerationColumn(ColumnModel, "model"),
	newSummableColumn(ColumnInputTokens, int64Type, "usage.input_tokens"),
	newSummableColumn(ColumnOutputTokens, int64Type, "usage.output_tokens"),
	newGenerationColumn(ColumnRequestHash, "request_hash"),
	newGenerationColumn(ColumnRouteHash, "route_hash"),
	{name: ColumnSample, valueType: int64Type, getValue: getSampleNumber},
	newTextColumn(ColumnIncomplete, func(r *sampleResult) string { return string(r.sample.Incomplete) }),
	newTextColumn(ColumnExtra, func(r *sampleResult) string { return r.sample.Extra }),
	newSummableColumn(ColumnCost, tabular.Type{Kind: batch.ColumnFloat, Size: 64}, "cost_usd"),
}

var (
	stringType = tabular.Type{Kind: batch.ColumnString}
	int64Type  = tabular.Type{Kind: batch.ColumnInt, Size: 64}
)

// newTextColumn returns a column of strings that is null where getText returns "".
func newTextColumn(name string, getText func(*sampleResult) string) resultColumn {
	return resultColumn{name: name, valueType: stringType, getValue: func(r *sampleResult) tabular.Value {
		text := getText(r)
		return tabular.Value{Text: text, IsString: text != ""}
	}}
}

// newGenerationColumn returns a column with the string at path in the result's generation.
func newGenerationColumn(name, path string) resultColumn {
	return newTextColumn(name, func(r *sampleResult) string { return r.generation.Get(path).Str })
}

// newSummableColumn returns a column with the number at path in the result's generation. Only a result's first
// sample has the number and the others have 0, so that the column can be summed.
func newSummableColumn(name string, valueType tabular.Type, path string) resultColumn {
	return resultColumn{name: name, valueType: valueType, getValue: func(r *sampleResult) tabular.Value {
		value := tabular.NewValue(r.generation.Get(path))
		if r.sampleIndex > 0 && !value.IsNull() {
			value.Text = "0"
		}
		return value
	}}
}

func getSampleNumber(r *sampleResult) tabular.Value {
	return tabular.Value{Text: strconv.Itoa(max(r.rowSample, r.sampleIndex+1))}
}

// buildColumns returns the input's columns, the result columns and the schema's fields, with names that are unique
// in any letter case. The result columns are never renamed, since programs depend on their names.
func buildColumns(inputColumns, fields []tabular.Column, prefix string) []tabular.Column {
	prefix = cmp.Or(prefix, columnPrefix)
	usedNames := map[string]bool{}
	reserveName := func(name string) string {
		uniqueName := name
		for n := 2; usedNames[strings.ToLower(uniqueName)]; n++ {
			uniqueName = fmt.Sprintf("%s_%d", name, n)
		}
		usedNames[strings.ToLower(uniqueName)] = true
		return uniqueName
	}
	columns := slices.Clone(inputColumns)
	for _, column := range resultColumns {
		name := prefix + strings.TrimPrefix(column.name, columnPrefix)
		columns = append(columns, tabular.Column{Name: reserveName(name), Type: column.valueType})
	}
	for _, field := range fields {
		if usedNames[strings.ToLower(prefix+field.Name)] {
			field.Name = "answer_" + field.Name
		}
		columns = append(columns, tabular.Column{Name: reserveName(prefix + field.Name), Type: field.Type})
	}
	for index := range inputColumns {
		columns[index].Name = reserveName(columns[index].Name)
	}
	return columns
}

func indexNames(names []string, first int) map[string]int {
	at := make(map[string]int, len(names))
	for i, name := range names {
		at[name] = first + i
	}
	return at
}
