package protocol

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// IsJSON reports whether text is valid JSON. gjson's faster check recurses without a depth limit,
// so it is used only for text of up to 8 KiB.
func IsJSON(text []byte) bool {
	if len(text) <= 8<<10 {
		return gjson.ValidBytes(text)
	}
	return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	// The only error is invalid UTF-8, which is replaced.
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text)
	return string(quoted)
}

func quoteOrNull(text string) string {
	if text == "" {
		return "null"
	}
	return Quote(text)
}

// Truncate limits text from a row or an upstream to 2,000 bytes, for use in an error message.
func Truncate(text string) string {
	const maxBytes = 2000
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "..."
}

// replaceInvalidUTF8 replaces each invalid byte of text with U+FFFD, as Quote does.
func replaceInvalidUTF8(text string) string { return string([]rune(text)) }

// ParseContainer parses text if it is a valid JSON object or array. Otherwise the result does not
// exist.
func ParseContainer(text string) gjson.Result {
	value := gjson.Parse(text)
	if value.Type != gjson.JSON || !IsJSON([]byte(text)) {
		return gjson.Result{}
	}
	return value
}

// memberList collects the members of a JSON object, each as `"name":value`.
type memberList []string

// add appends a member, unless rawValue is null or empty.
func (l *memberList) add(name, rawValue string) {
	if !IsEmptyJSON(rawValue) {
		*l = append(*l, Quote(name)+":"+rawValue)
	}
}

// addAllExcept appends the members of object whose names are not in excluded.
func (l *memberList) addAllExcept(object gjson.Result, excluded ...string) {
	if !object.IsObject() {
		return
	}
	for name, value := range object.ForEach {
		if !slices.Contains(excluded, name.Str) {
			l.add(name.Str, value.Raw)
		}
	}
}

// encode returns the JSON object, or "" if it has no members.
func (l memberList) encode() string {
	if len(l) == 0 {
		return ""
	}
	return "{" + strings.Join(l, ",") + "}"
}

// IsEmptyJSON reports whether raw is absent, null, "", [] or {}.
func IsEmptyJSON(raw string) bool {
	return slices.Contains([]string{"", "null", `""`, "[]", "{}"}, raw)
}

func encodeArray(rawItems []string) string { return "[" + strings.Join(rawItems, ",") + "]" }

// appendItem returns the JSON of array with rawItem at its end.
func appendItem(array gjson.Result, rawItem string) string {
	var items []string
	for _, item := range array.Array() {
		items = append(items, item.Raw)
	}
	return encodeArray(append(items, rawItem))
}

// rawUnlessEmpty returns the JSON of list, or "" if it has no items.
func rawUnlessEmpty(list gjson.Result) string {
	if len(list.Array()) == 0 {
		return ""
	}
	return list.Raw
}

// unwrapSingleItem returns the only item of list, or else rawUnlessEmpty(list).
func unwrapSingleItem(list gjson.Result) string {
	if items := list.Array(); len(items) == 1 {
		return items[0].String()
	}
	return rawUnlessEmpty(list)
}
