package stream

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDeltaDepth bounds the number of times that an event is scanned. Deeper values are replaced, not merged.
const maxDeltaDepth = 8

// labelNames are the string members that a server may repeat in each delta. Any other string is a fragment.
var labelNames = []string{"role", "id", "type", "format", "channel"}

// textItemTypes are the types of array item that arrive in fragments even if they have no index.
var textItemTypes = []string{"text", "thinking", "reasoning.text", "reasoning.summary"}

// mergeDelta merges delta into n, which is the member name of its parent. It appends strings and
// array items, merges objects, and replaces other values. Unknown members follow the same rules.
func (d *document) mergeDelta(n *node, name string, delta gjson.Result, depth int) {
	switch {
	case delta.Type == gjson.String && !slices.Contains(labelNames, name):
		d.mergeString(n, name, delta, depth)
	case delta.IsObject() && depth < maxDeltaDepth:
		d.convert(n, kindObject)
		for memberName, value := range delta.ForEach {
			d.mergeDelta(d.ensureMember(n, memberName.Str), memberName.Str, value, depth+1)
		}
	case delta.IsArray() && depth < maxDeltaDepth:
		d.mergeArray(n, delta, depth)
	default:
		d.update(n, delta)
	}
}

func (d *document) mergeString(n *node, name string, delta gjson.Result, depth int) {
	switch {
	case name == "name" && n.kind == kindString && string(n.content) == delta.Raw[1:len(delta.Raw)-1]:
		// Some servers repeat a function's name with each fragment of its arguments.
	case n.kind == kindList && len(n.items) > 0: // Mistral's content changes from parts to text
		if delta.Str != "" {
			d.mergeItem(n, gjson.Parse(`{"type":"text","text":`+delta.Raw+`}`), depth)
		}
	default:
		d.appendText(n, delta)
	}
}

func (d *document) mergeArray(n *node, delta gjson.Result, depth int) {
	if n.kind == kindString && len(n.content) > 0 { // the content changes from text to parts
		if !delta.Get("0").Exists() {
			return
		}
		text := n.parse()
		d.reset(n, kindList)
		d.mergeItem(n, gjson.Parse(`{"type":"text","text":`+text.Raw+`}`), depth)
	}
	d.convert(n, kindList)
	for _, item := range delta.ForEach {
		d.mergeItem(n, item, depth)
	}
}

func (d *document) mergeItem(list *node, delta gjson.Result, depth int) {
	const noIndex = -1
	index := int64(noIndex)
	if value := delta.Get("index"); value.Type == gjson.Number {
		index = value.Int()
	}
	item := list.itemsByIndex[index]
	if item == nil || !continuesItem(item, delta, index != noIndex) {
		item = d.addItem(list, index)
	}
	d.mergeDelta(item, "", delta, depth+1)
}

// continuesItem reports whether delta is a fragment of item, the latest one with the same index or with none.
func continuesItem(item *node, delta gjson.Result, hasIndex bool) bool {
	isDifferent := func(name string) bool {
		value := delta.Get(name)
		return value.Str != "" && !item.members[name].isEmpty() && !item.members[name].hasValue(value.Raw)
	}
	function := delta.Get("function")
	switch {
	case isDifferent("type"):
		return false
	case function.Exists(): // some servers give every tool call the same index, or none
		isNamed := function.Get("name").Str != ""
		return !isNamed || !isDifferent("id") && (hasIndex || delta.Get("id").Str != "")
	case hasIndex:
		return true
	default:
		return slices.Contains(textItemTypes, delta.Get("type").Str) && item.members["signature"].isEmpty()
	}
}

// appendArrays appends value to n if it is an array, or each array in it if it is an object, as log probabilities are.
func (d *document) appendArrays(n *node, value gjson.Result) {
	if !value.IsObject() {
		d.appendArray(n, value)
		return
	}
	for name, member := range value.ForEach {
		d.appendArray(d.ensureMember(n, name.Str), member)
	}
}

func (d *document) appendArray(n *node, value gjson.Result) {
	if value.IsArray() {
		d.appendRawItems(n, strings.TrimSpace(value.Raw[1:len(value.Raw)-1]))
	} else {
		d.update(n, value)
	}
}
