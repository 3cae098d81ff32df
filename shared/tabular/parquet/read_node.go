package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// levels are Parquet's definition and repetition levels.
type levels struct{ definition, repetition int }

// enterList returns the levels of an element of a list that has the levels l.
func (l levels) enterList() levels {
	return levels{definition: l.definition + 1, repetition: l.repetition + 1}
}

// readNode assembles the values of a column, or of a part of one, from its leaf columns.
type readNode struct {
	levels    // of a value that is not null
	valueType tabular.Type
	children  []*readNode
	leaves    []*cursor // all below the node, in the file's order
	decode    decoder   // nil unless the node is a leaf
}

// newFieldNode returns the node of a field of a group that has the levels parent.
func newFieldNode(field parquet.Field, parent levels) (*readNode, error) {
	if field.Repeated() { // a list without the LIST annotation
		element, err := newValueNode(field, parent.enterList())
		if err != nil {
			return nil, err
		}
		return newContainerNode(batch.ColumnList, parent, element), nil
	}
	if field.Optional() {
		parent.definition++
	}
	return newValueNode(field, parent)
}

// newValueNode ignores the repetition of field, which own already includes.
func newValueNode(field parquet.Field, own levels) (*readNode, error) {
	if field.Leaf() {
		valueType, decode := selectDecoder(field.Type())
		return &readNode{levels: own, valueType: valueType, decode: decode, leaves: []*cursor{{}}}, nil
	}
	fields := field.Fields()
	if len(fields) == 1 && fields[0].Repeated() {
		switch getAnnotation(field.Type()).(type) {
		case *format.ListType:
			return newListNode(field.Name(), fields[0], own)
		case *format.MapType:
			return newMapNode(fields[0], own)
		}
	}
	return newGroupNode(field, own)
}

func getAnnotation(columnType parquet.Type) format.LogicalTypeValue {
	if logicalType := columnType.LogicalType(); logicalType != nil {
		return logicalType.Value
	}
	return nil
}

// newListNode applies the format's backward-compatibility rules, by which repeated may itself be the element.
func newListNode(name string, repeated parquet.Field, own levels) (_ *readNode, err error) {
	var element *readNode
	fields := repeated.Fields()
	if len(fields) != 1 || fields[0].Repeated() || repeated.Name() == "array" || repeated.Name() == name+"_tuple" {
		element, err = newValueNode(repeated, own.enterList())
	} else {
		element, err = newFieldNode(fields[0], own.enterList())
	}
	if err != nil {
		return nil, err
	}
	return newContainerNode(batch.ColumnList, own, element), nil
}

// newMapNode returns a list of structs for a map that a JSON object cannot represent.
func newMapNode(repeated parquet.Field, own levels) (*readNode, error) {
	entry, err := newGroupNode(repeated, own.enterList())
	if err != nil {
		return nil, err
	}
	if len(entry.children) != 2 || entry.children[0].decode == nil {
		return newContainerNode(batch.ColumnList, own, entry), nil
	}
	return newContainerNode(batch.ColumnMap, own, entry.children...), nil
}

func newGroupNode(group parquet.Node, own levels) (*readNode, error) {
	fields := group.Fields()
	if len(fields) == 0 {
		return nil, errors.New("a group of the schema has no fields")
	}
	children := make([]*readNode, len(fields))
	for index, field := range fields {
		var err error
		children[index], err = newFieldNode(field, own)
		if err != nil {
			return nil, err
		}
	}
	node := newContainerNode(batch.ColumnStruct, own, children...)
	for index, field := range fields {
		node.valueType.Children[index].Name = field.Name()
	}
	return node, nil
}

func newContainerNode(kind batch.ColumnKind, own levels, children ...*readNode) *readNode {
	node := &readNode{levels: own, valueType: tabular.Type{Kind: kind}, children: children}
	for index, child := range children {
		column := tabular.Column{Type: child.valueType}
		if kind == batch.ColumnMap {
			column.Name = []string{"key", "value"}[index]
		}
		node.valueType.Children = append(node.valueType.Children, column)
		node.leaves = append(node.leaves, child.leaves...)
	}
	return node
}

func (n *readNode) readLeaf() (tabular.Value, error) {
	value, err := n.leaves[0].take()
	if err != nil || value.DefinitionLevel() < n.definition {
		return tabular.Value{}, err
	}
	return n.decode(value)
}

// appendJSON appends the node's next value. It fails once dst is longer than maxBytes.
func (n *readNode) appendJSON(dst []byte, maxBytes int64) ([]byte, error) {
	if int64(len(dst)) > maxBytes {
		return nil, tabular.ErrRowTooLarge
	}
	if n.decode != nil {
		value, err := n.readLeaf()
		return value.AppendJSON(dst), err
	}
	first, err := n.leaves[0].peek()
	switch {
	case err != nil:
		return nil, err
	case first.DefinitionLevel() < n.definition:
		return append(dst, "null"...), n.skipValue()
	case n.valueType.Kind == batch.ColumnStruct:
		return n.appendStruct(dst, maxBytes)
	}
	brackets := "[]"
	if n.valueType.Kind == batch.ColumnMap {
		brackets = "{}"
	}
	if first.DefinitionLevel() == n.definition {
		return append(dst, brackets...), n.skipValue()
	}
	dst, err = n.appendElements(append(dst, brackets[0]), maxBytes)
	return append(dst, brackets[1]), err
}

// skipValue consumes a null or empty value. It has one entry in each leaf, except that DuckDB writes one for each
// element of a null array of fixed size.
func (n *readNode) skipValue() error {
	for _, leaf := range n.leaves {
		for hasMore := true; hasMore; {
			_, err := leaf.take()
			if err == nil {
				hasMore, err = leaf.continuesList(n.repetition)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *readNode) appendStruct(dst []byte, maxBytes int64) (_ []byte, err error) {
	separator := byte('{')
	for index, child := range n.children {
		dst = tabular.NewString(n.valueType.Children[index].Name).AppendJSON(append(dst, separator))
		dst, err = child.appendJSON(append(dst, ':'), maxBytes)
		if err != nil {
			return nil, err
		}
		separator = ','
	}
	return append(dst, '}'), nil
}

// appendElements appends the one or more elements of a list, or entries of a map.
func (n *readNode) appendElements(dst []byte, maxBytes int64) (_ []byte, err error) {
	for {
		if n.valueType.Kind == batch.ColumnMap {
			key, err := n.children[0].readLeaf()
			if err != nil {
				return nil, fmt.Errorf("read a map's key: %w", err)
			}
			dst = append(tabular.NewString(key.Text).AppendJSON(dst), ':')
		}
		dst, err = n.children[len(n.children)-1].appendJSON(dst, maxBytes)
		if err != nil {
			return nil, err
		}
		if hasMore, err := n.leaves[0].continuesList(n.repetition); !hasMore {
			return dst, err
		}
		dst = append(dst, ',')
	}
}
