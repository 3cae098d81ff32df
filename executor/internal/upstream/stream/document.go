package stream

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
)

// document is a JSON object under construction. Text stays in its escaped form, so that a character
// or a surrogate pair that is split between two events is whole again.
type document struct {
	root      *node
	size      int // at most the length of the encoded root
	nodeCount int
	maxBytes  int
}

// nodeBytes is the memory of a node, without its content.
const nodeBytes = 128

type nodeKind uint8

const (
	kindValue   nodeKind = iota // content is JSON, or empty for null
	kindString                  // content is the text between the quotes
	kindRawList                 // content is the text between the brackets
	kindList
	kindObject
)

// node is a JSON value. A nil *node is null.
type node struct {
	kind    nodeKind
	content []byte

	names   []string // of members, in order; may include deleted ones
	members map[string]*node

	items        []*node
	itemsByIndex map[int64]*node // by the index that events give
}

func newDocument(maxBytes int) *document {
	return &document{root: &node{kind: kindObject}, maxBytes: maxBytes}
}

// isTooLarge also bounds the memory of a document with very many small values.
func (d *document) isTooLarge() bool {
	const minNodeLimit = 4096
	return d.size > d.maxBytes || d.nodeCount > max(d.maxBytes/nodeBytes, minNodeLimit)
}

// reset gives n the kind and no content.
func (d *document) reset(n *node, kind nodeKind) {
	d.size -= len(n.content) // the size of any children remains, so a server cannot replace them without limit
	*n = node{kind: kind}
}

func (d *document) convert(n *node, kind nodeKind) {
	if n.kind != kind {
		d.reset(n, kind)
	}
}

// ensureMember returns the member name of parent, which it adds as null if necessary.
func (d *document) ensureMember(parent *node, name string) *node {
	if member := parent.members[name]; member != nil {
		return member
	}
	d.convert(parent, kindObject)
	member := new(node)
	if d.isTooLarge() { // the caller discards the document after this event
		return member
	}
	if parent.members == nil {
		parent.members = map[string]*node{}
	}
	name = strings.Clone(name) // so that it does not retain its event
	parent.names = append(parent.names, name)
	parent.members[name] = member
	d.size += len(name)
	d.nodeCount++
	return member
}

// addItem appends a null to list. From now on it is the item with index.
func (d *document) addItem(list *node, index int64) *node {
	d.convert(list, kindList)
	item := new(node)
	if d.isTooLarge() { // as in ensureMember
		return item
	}
	if list.itemsByIndex == nil {
		list.itemsByIndex = map[int64]*node{}
	}
	list.items = append(list.items, item)
	list.itemsByIndex[index] = item
	d.nodeCount++
	return item
}

// ensureItem returns the item of list with index, which it adds as null if necessary.
func (d *document) ensureItem(list *node, index int64) *node {
	if item := list.itemsByIndex[index]; item != nil {
		return item
	}
	return d.addItem(list, index)
}

func (d *document) appendContent(n *node, content string) {
	n.content = append(n.content, content...)
	d.size += len(content)
}

func (d *document) set(n *node, rawJSON string) {
	if n.kind != kindValue || string(n.content) != rawJSON {
		d.reset(n, kindValue)
		d.appendContent(n, rawJSON)
	}
}

// update sets n to value, unless value is empty and n is not null.
func (d *document) update(n *node, value gjson.Result) {
	if n.isNull() || !protocol.IsEmptyJSON(value.Raw) {
		d.set(n, value.Raw)
	}
}

// updateMembers calls update for each member of object.
func (d *document) updateMembers(n *node, object gjson.Result) {
	if !object.IsObject() {
		return
	}
	for name, value := range object.ForEach {
		d.update(d.ensureMember(n, name.Str), value)
	}
}

// appendText appends the JSON string fragment to the string n.
func (d *document) appendText(n *node, fragment gjson.Result) {
	d.convert(n, kindString)
	d.appendContent(n, fragment.Raw[1:len(fragment.Raw)-1])
}

// appendRawItems appends rawItems, which are JSON values separated by commas, to the array n.
func (d *document) appendRawItems(n *node, rawItems string) {
	d.convert(n, kindRawList)
	if len(n.content) > 0 && rawItems != "" {
		d.appendContent(n, ",")
	}
	d.appendContent(n, rawItems)
}

func (n *node) isNull() bool {
	return n == nil || n.kind == kindValue && (len(n.content) == 0 || string(n.content) == "null")
}

// isEmpty reports whether n is null, "", [] or {}.
func (n *node) isEmpty() bool {
	if n != nil && n.kind == kindValue {
		return len(n.content) <= len("null") && protocol.IsEmptyJSON(string(n.content))
	}
	return n == nil || len(n.content)+len(n.items)+len(n.members) == 0
}

// hasValue reports whether n was set to exactly rawJSON.
func (n *node) hasValue(rawJSON string) bool {
	return n != nil && n.kind == kindValue && string(n.content) == rawJSON
}

func (n *node) parse() gjson.Result { return gjson.ParseBytes(n.appendJSON(nil)) }

func (n *node) appendJSON(out []byte) []byte {
	if n.isNull() {
		return append(out, "null"...)
	}
	switch n.kind {
	case kindString:
		return append(append(append(out, '"'), n.content...), '"')
	case kindRawList:
		return append(append(append(out, '['), n.content...), ']')
	case kindList:
		out = append(out, '[')
		for i, item := range n.items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out)
		}
		return append(out, ']')
	case kindObject:
		return n.appendMembers(out)
	default:
		return append(out, n.content...)
	}
}

func (n *node) appendMembers(out []byte) []byte {
	out = append(out, '{')
	start := len(out)
	for _, name := range n.names {
		member := n.members[name]
		if member == nil {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = append(out, protocol.Quote(name)...)
		out = member.appendJSON(append(out, ':'))
	}
	return append(out, '}')
}
