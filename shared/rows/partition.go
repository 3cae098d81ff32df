package rows

import (
	"slices"
	"strings"
)

// Partition is a column that a shard's directory states instead of its rows, as in year=2026/part-0.parquet.
type Partition struct {
	Name  string
	Value *string // nil is null
}

func encodePartitions(partitions []Partition) (columns object) {
	for _, partition := range partitions {
		column := member{name: []byte(strings.ToValidUTF8(partition.Name, "\ufffd")), value: []byte("null")}
		if partition.Value != nil {
			column.value = appendQuoted(nil, *partition.Value)
		}
		columns = append(columns, column)
	}
	return columns
}

// addPartitions adds the partitions that o lacks, since some programs also write them into the rows.
func (o *object) addPartitions(partitions object) {
	for _, column := range partitions {
		if !slices.ContainsFunc(*o, func(m member) bool { return m.is(string(column.name)) }) {
			*o = append(*o, column)
		}
	}
}

// addPartitionsToSource returns a row's source with the partitions, which become columns of the input.
func (p *parser) addPartitionsToSource(source []byte) ([]byte, *fault) {
	if len(p.partitions) == 0 || source == nil {
		return source, nil
	}
	var columns object
	if f := columns.load(source); f != nil {
		return nil, f
	}
	columns.addPartitions(p.partitions)
	return appendObject(nil, columns), p.columns.add(columns)
}
