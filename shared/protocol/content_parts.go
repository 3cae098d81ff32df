package protocol

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// joinText returns the text of content, which is a string or a list of parts. Reasoning is
// excluded.
func joinText(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var text strings.Builder
	for _, part := range content.Array() {
		if isTextPartType(part.Get("type").Str) {
			text.WriteString(part.Get("text").Str)
		}
	}
	return text.String()
}

func isTextPartType(partType string) bool {
	return partType == "text" || partType == "output_text"
}

// removeText returns the array of content parts without what joinText returns.
// A text part that has citations or logprobs stays, with an empty text.
func removeText(content gjson.Result) string {
	if !content.IsArray() {
		return ""
	}
	var parts []string
	for _, part := range content.Array() {
		if !isTextPartType(part.Get("type").Str) {
			parts = append(parts, part.Raw)
			continue
		}
		var annotations memberList
		annotations.addAllExcept(part, "type", "text")
		if len(annotations) > 0 {
			withoutText, _ := sjson.Set(part.Raw, "text", "") // fails only on an invalid path
			parts = append(parts, withoutText)
		}
	}
	return encodeArray(parts)
}

func encodeTextPart(partType, text string) string {
	return fmt.Sprintf(`{"type":%q,"text":%s}`, partType, Quote(text))
}
