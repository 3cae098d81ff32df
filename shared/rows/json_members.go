package rows

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
	"slices"
)

// This file splits JSON into subslices, so that request bodies are not copied. It does not validate: on invalid
// JSON the results are unspecified, but nothing panics or recurses.

// member is one member of an object.
type member struct {
	name  []byte // decoded
	value []byte // raw JSON
}

func (m member) is(name string) bool { return string(m.name) == name }

// object is the members of a JSON object, in order.
type object []member

// get returns the value of the first member of that name. Null counts as absent.
func (o object) get(name string) []byte {
	for _, m := range o {
		if m.is(name) && !isNull(m.value) {
			return m.value
		}
	}
	return nil
}

// load replaces o's members with those of text.
func (o *object) load(text []byte) *fault {
	*o = (*o)[:0]
	for m := range iterateMembers(text) {
		if len(*o) == maxColumns {
			return newFault(CodeTooManyColumns, "an object has more than %d fields", maxColumns)
		}
		*o = append(*o, m)
	}
	return nil
}

func iterateMembers(text []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		index := skipSpace(text, 0)
		if !isObject(text[index:]) {
			return
		}
		for index < len(text) && text[index] != '}' {
			nameStart := skipSpace(text, index+1)
			if !isString(text[nameStart:]) {
				return
			}
			nameEnd := findStringEnd(text, nameStart)
			start := skipSpace(text, skipSpace(text, nameEnd)+1)
			end, _ := findValueEnd(text, start)
			if !yield(member{name: unquote(text[nameStart:nameEnd]), value: text[start:end:end]}) {
				return
			}
			index = skipSpace(text, end)
		}
	}
}

// findMember returns the value of the first member of text with that name, or nil.
func findMember(text []byte, name string) []byte {
	for m := range iterateMembers(text) {
		if m.is(name) {
			return m.value
		}
	}
	return nil
}

// iterateElements yields the elements of a JSON array, and nothing for another value.
func iterateElements(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !isArray(text) {
			return
		}
		for offset := 0; offset < len(text) && text[offset] != ']'; {
			start := skipSpace(text, offset+1)
			end, _ := findValueEnd(text, start)
			if end == start || !yield(text[start:end:end]) {
				return
			}
			offset = skipSpace(text, end)
		}
	}
}

// hasOnlyElements reports whether text is a non-empty array whose elements all pass check.
func hasOnlyElements(text []byte, check func(element []byte) bool) bool {
	hasElements := false
	for element := range iterateElements(text) {
		if !check(element) {
			return false
		}
		hasElements = true
	}
	return hasElements
}

// findValueEnd returns the end offset and the nesting depth of the value at start.
func findValueEnd(text []byte, start int) (end, maxDepth int) {
	depth := 0
	for index := start; index < len(text); index++ {
		switch text[index] {
		case '"':
			index = findStringEnd(text, index) - 1
		case '{', '[':
			depth++
			maxDepth = max(maxDepth, depth)
		case '}', ']':
			if depth == 0 {
				return index, maxDepth
			}
			depth--
			if depth == 0 {
				return index + 1, maxDepth
			}
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return index, maxDepth
			}
		}
	}
	return len(text), maxDepth
}

func findStringEnd(text []byte, start int) int {
	for index := start + 1; ; index++ {
		next := bytes.IndexByte(text[index:], '"')
		if next < 0 {
			return len(text)
		}
		index += next
		before := index - 1
		for text[before] == '\\' {
			before--
		}
		if (index-before)%2 == 1 { // an even number of backslashes
			return index + 1
		}
	}
}

// appendCompact appends text without the white space between its tokens.
func appendCompact(dst, text []byte) []byte {
	copyStart := 0
	for index := 0; index < len(text); index++ {
		if text[index] == '"' {
			index = findStringEnd(text, index) - 1
		} else if isSpace(text[index]) {
			dst = append(dst, text[copyStart:index]...)
			copyStart = index + 1
		}
	}
	return append(dst, text[copyStart:]...)
}

func skipSpace(text []byte, index int) int {
	for index < len(text) && isSpace(text[index]) {
		index++
	}
	return min(index, len(text))
}

func trimSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text[skipSpace(text, 0):]
}

// unquote decodes a JSON string, and allocates only if it contains an escape.
func unquote(quoted []byte) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // validated before
	return text
}

func appendQuoted[Text string | []byte](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only on invalid UTF-8, which is rejected earlier
	return dst
}

func isSpace(c byte) bool        { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }
func isArray(value []byte) bool  { return len(value) > 0 && value[0] == '[' }
func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }
func isNull(value []byte) bool   { return string(value) == "null" }
func isNumber(value []byte) bool { return jsontext.Value(value).Kind() == '0' }

func (o *object) set(name string, value []byte) {
	found := false
	for i, m := range *o {
		if m.is(name) {
			(*o)[i].value = value
			found = true
		}
	}
	if !found {
		*o = append(*o, member{name: []byte(name), value: value})
	}
}

func (o *object) remove(name string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return m.is(name) })
}

func appendMember(dst []byte, m member) []byte {
	return appendCompact(append(appendQuoted(dst, m.name), ':'), m.value)
}

func appendObject(dst []byte, o object) []byte {
	dst = append(dst, '{')
	for i, m := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendMember(dst, m)
	}
	return append(dst, '}')
}
