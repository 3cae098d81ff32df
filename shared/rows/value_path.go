package rows

import (
	"encoding/json/jsontext"
	"strconv"
	"strings"
)

// A path is a column's name, followed by member names and array indexes that each start with a dot: meta.turns.0.

// matchesPath reports whether path is the column named found, or a value inside it.
func matchesPath(found []byte, path string) bool {
	for !matchesColumn(found, path) {
		dot := strings.LastIndexByte(path, '.')
		if dot <= 0 {
			return false
		}
		path = path[:dot]
	}
	return true
}

// findRoot returns the value of the column with the longest name that path starts with, or nil, and the rest of path.
func (o object) findRoot(path string) (value []byte, rest string, f *fault) {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		value, f = o.findColumn(path[:end])
		if value != nil || f != nil {
			return value, path[end:], f
		}
	}
	return nil, "", nil
}

// findValue returns the value at path, or nil if there is none. Everything inside null is null.
func (o object) findValue(path string) ([]byte, *fault) {
	value, rest, f := o.findRoot(path)
	if rest == "" {
		return value, f
	}
	for step := range strings.SplitSeq(rest[1:], ".") {
		if isString(value) { // a table's cell holds JSON as text
			value = trimSpace(unquote(value))
			if len(value) == 0 {
				return []byte("null"), nil
			}
			if !jsontext.Value(value).IsValid(allowDuplicateNames) {
				return nil, nil
			}
			value = appendCompact(nil, value)
		}
		if isNull(value) {
			break
		}
		value = findChild(value, step)
	}
	return value, nil
}

// findChild returns the member of an object that step names, or the element of an array that it indexes from 0.
func findChild(container []byte, step string) []byte {
	index, err := strconv.Atoi(step)
	if err != nil || !isArray(container) {
		return findMember(container, step)
	}
	for element := range iterateElements(container) {
		if index == 0 {
			return element
		}
		index--
	}
	return nil
}

// explainMissingPath returns the fault for a path whose column exists in o but has no such value, or nil.
func (o object) explainMissingPath(path string) *fault {
	value, rest, _ := o.findRoot(path) // findValue has returned any fault
	if value == nil {
		return nil
	}
	return newFault(CodeMissingColumn, "there is no value at %s: the column %s has no %s. Members are named in "+
		"their own letter case, and array indexes start at 0", quoteText(path),
		quoteText(strings.TrimSuffix(path, rest)), quoteText(rest[1:]))
}
