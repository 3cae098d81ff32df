package schema

import (
	"slices"

	"github.com/tidwall/gjson"
)

// Strict reports whether the schema is certainly within the subset that OpenAI accepts with
// "strict": true. OpenAI rejects a strict request with any other schema.
func (s *Schema) Strict() bool {
	return s.document.Get("type").Str == "object" && isStrict(s.document, 0)
}

// OpenAI has raised its limits over time. These are within the lowest.
const (
	maxStrictDepth = 5
	maxStrictBytes = 7500
)

func isStrict(node gjson.Result, depth int) bool {
	ok := node.IsObject() && depth <= maxStrictDepth && len(node.Raw) <= maxStrictBytes
	switch node.Get("type").Str {
	case "object":
		ok = ok && node.Get("additionalProperties").Type == gjson.False && node.Get("properties").IsObject()
	case "array":
		ok = ok && node.Get("items").Exists()
	case "":
		return false
	}
	required := node.Get("required").Array()
	node.ForEach(func(keyword, value gjson.Result) bool {
		switch keyword.Str {
		case "type", "title", "description", "enum", "required", "additionalProperties":
		case "items":
			ok = ok && isStrict(value, depth+1)
		case "properties":
			properties := value.Map()
			ok = ok && len(properties) == len(required)
			for name, property := range properties {
				ok = ok && slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name }) &&
					isStrict(property, depth+1)
			}
		default:
			ok = false
		}
		return ok
	})
	return ok
}
