package parquet

import (
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// writeNode splits the values of a column, or of a part of one, into its leaf columns.
type writeNode struct {
	levels    // of a value that is not null
	valueType tabular.Type
	schema    parquet.Node
	children  []*writeNode
	leaves    []*writeNode // all below the node, in the file's order

	// Only a leaf has these.
	encode encoder
	values []parquet.Value

	cells []tabular.Value // a buffer for the fields of a struct
}

// newWriteNode returns the node of a required value that has the levels own.
func newWriteNode(valueType tabular.Type, own levels) *writeNode {
	n := &writeNode{levels: own, valueType: valueType}
	switch {
	case len(valueType.Children) == 0: // also a struct with no fields, which Parquet cannot store
		n.schema, n.encode = selectEncoder(valueType)
		n.leaves = []*writeNode{n}
	case valueType.Kind == batch.ColumnList:
		n.schema = parquet.List(n.addOptionalChild(valueType.Children[0].Type, own.enterList()))
	case valueType.Kind == batch.ColumnMap:
		key := n.addChild(valueType.Children[0].Type, own.enterList())
		n.schema = parquet.Map(key, n.addOptionalChild(valueType.Children[1].Type, own.enterList()))
	default:
		group := orderedGroup{Group: parquet.Group{}, names: tabular.ListNames(valueType.Children)}
		for _, field := range valueType.Children {
			group.Group[field.Name] = n.addOptionalChild(field.Type, own)
		}
		n.schema = group
		n.cells = make([]tabular.Value, len(n.children))
	}
	return n
}

func (n *writeNode) addChild(valueType tabular.Type, own levels) parquet.Node {
	child := newWriteNode(valueType, own)
	n.children = append(n.children, child)
	n.leaves = append(n.leaves, child.leaves...)
	return child.schema
}

func (n *writeNode) addOptionalChild(valueType tabular.Type, parent levels) parquet.Node {
	parent.definition++
	return parquet.Optional(n.addChild(valueType, parent))
}

// orderedGroup is a parquet.Group whose fields are not sorted by name.
type orderedGroup struct {
	parquet.Group
	names []string
}

func (g orderedGroup) Fields() []parquet.Field {
	sorted := g.Group.Fields()
	fields := make([]parquet.Field, len(g.names))
	for index, name := range g.names {
		sortedIndex, _ := slices.BinarySearchFunc(sorted, name, func(field parquet.Field, name string) int {
			return strings.Compare(field.Name(), name)
		})
		fields[index] = sorted[sortedIndex]
	}
	return fields
}

// addValue buffers value at that repetition level. A value that lacks the node's type becomes null.
func (n *writeNode) addValue(value tabular.Value, repetition int) {
	opening := "{"
	if n.valueType.Kind == batch.ColumnList {
		opening = "["
	}
	switch {
	case value.IsNull():
		n.addPlaceholder(n.definition-1, repetition)
	case n.encode != nil:
		n.addLeafValue(value.Text, repetition)
	case value.IsString || !strings.HasPrefix(value.Text, opening):
		n.addPlaceholder(n.definition-1, repetition)
	case n.valueType.Kind == batch.ColumnStruct:
		n.addStruct(value.Text, repetition)
	case strings.TrimSpace(value.Text[1:len(value.Text)-1]) == "":
		n.addPlaceholder(n.definition, repetition)
	default:
		n.addElements(value.Text, repetition)
	}
}

// addPlaceholder buffers a null or empty value, which has one entry in each leaf.
func (n *writeNode) addPlaceholder(definition, repetition int) {
	for _, leaf := range n.leaves {
		leaf.values = append(leaf.values, parquet.NullValue().Level(repetition, definition, 0))
	}
}

func (n *writeNode) addLeafValue(text string, repetition int) {
	encoded, isValid := n.encode(text)
	if !isValid {
		n.addPlaceholder(n.definition-1, repetition)
		return
	}
	n.values = append(n.values, encoded.Level(repetition, n.definition, 0))
}

func (n *writeNode) addStruct(object string, repetition int) {
	clear(n.cells)
	for name, member := range gjson.Parse(object).ForEach {
		index := slices.IndexFunc(n.valueType.Children, func(field tabular.Column) bool { return field.Name == name.Str })
		if index >= 0 {
			n.cells[index] = tabular.NewValue(member)
		}
	}
	n.addFields(n.cells, repetition)
}

func (n *writeNode) addFields(cells []tabular.Value, repetition int) {
	for index, child := range n.children {
		child.addValue(cells[index], repetition)
	}
}

// addElements buffers the one or more elements of a list, or entries of a map.
func (n *writeNode) addElements(container string, repetition int) {
	last := n.children[len(n.children)-1]
	inside := container[1 : len(container)-1]
	// Splitting a vector takes half the time of gjson, which parses each number too.
	if last.valueType.Kind == batch.ColumnFloat && !strings.ContainsAny(inside, `"[{`) {
		for element := range strings.SplitSeq(inside, ",") {
			last.addLeafValue(strings.TrimSpace(element), repetition)
			repetition = n.repetition + 1
		}
		return
	}
	for key, element := range gjson.Parse(container).ForEach {
		if n.valueType.Kind == batch.ColumnMap {
			n.children[0].addLeafValue(key.Str, repetition)
		}
		last.addValue(tabular.NewValue(element), repetition)
		repetition = n.repetition + 1
	}
}
