package export

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/tabular"
)

// InputHasher hashes the same input columns in a batch line and in a row of an earlier table. The hashes are equal
// if the values are, whatever the formats of the two files.
type InputHasher struct {
	records *RecordReader
	indexes map[string]int // in the table, by the input column's name
}

// NewInputHasher returns an InputHasher for those of inputNames that isCompared selects and the table has, or nil
// if there are none.
func (r *RecordReader) NewInputHasher(inputNames []string, isCompared func(name string) bool) *InputHasher {
	tableNames := tabular.ListNames(r.table.Columns())
	var inputColumns []tabular.Column
	for _, name := range inputNames {
		inputColumns = append(inputColumns, tabular.Column{Name: name})
	}
	writtenColumns := buildColumns(inputColumns, nil, findLastPrefix(tableNames))
	hasher := &InputHasher{records: r, indexes: map[string]int{}}
	for inputIndex, name := range inputNames {
		if index := slices.Index(tableNames, writtenColumns[inputIndex].Name); index >= 0 && isCompared(name) {
			hasher.indexes[name] = index
		}
	}
	if len(hasher.indexes) == 0 {
		return nil
	}
	return hasher
}

// HashLastRecord hashes the row that the RecordReader has read last.
func (h *InputHasher) HashLastRecord() (hash uint64) {
	for name, index := range h.indexes {
		hash += hashMember(name, h.records.lastCells[index].Text)
	}
	return hash
}

// HashSource hashes a rows.Line.Source.
func (h *InputHasher) HashSource(source []byte) (hash uint64) {
	for name, value := range gjson.ParseBytes(source).ForEach {
		if _, isCompared := h.indexes[name.Str]; isCompared {
			hash += hashMember(name.Str, tabular.NewValue(value).Text)
		}
	}
	return hash
}

// hashMember returns 0 for an empty or null value. It ignores what a change of format may alter: padding, the
// spelling of numbers and booleans, and the order of an object's members.
func hashMember(name, text string) uint64 {
	text = strings.TrimSpace(text)
	number, numberErr := strconv.ParseFloat(text, 64)
	switch {
	case text == "":
		return 0
	case numberErr == nil:
		text = strconv.FormatFloat(number, 'g', -1, 64)
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		text = strings.ToLower(text)
	case (text[0] == '{' || text[0] == '[') && gjson.Valid(text):
		var sum uint64
		for key, value := range gjson.Parse(text).ForEach { // the key of an element is its index
			sum += hashMember(key.String(), tabular.NewValue(value).Text)
		}
		return xxh3.HashStringSeed(name, sum)
	}
	return xxh3.HashStringSeed(text, xxh3.HashString(name))
}
