package schema

import "github.com/tidwall/gjson"

// ListFieldValues returns the values that the top-level property name allows, or nil unless it is an enum, a boolean
// or a union of those and null.
func (s *Schema) ListFieldValues(name string) []gjson.Result {
	nodeCount := 0
	var listValues func(subschema gjson.Result) []gjson.Result
	listValues = func(subschema gjson.Result) (values []gjson.Result) {
		nodeCount++
		switch {
		case nodeCount > maxTypeNodes:
			return nil
		case subschema.Get("enum").IsArray():
			return subschema.Get("enum").Array()
		case subschema.Get("const").Exists():
			return []gjson.Result{subschema.Get("const")}
		case subschema.Get(`\$ref`).Exists():
			return listValues(s.resolveReference(subschema.Get(`\$ref`).Str))
		case subschema.Get("type").Exists():
			return listTypeValues(subschema.Get("type").Array())
		}
		for _, alternative := range append(subschema.Get("anyOf").Array(), subschema.Get("oneOf").Array()...) {
			alternativeValues := listValues(alternative)
			if len(alternativeValues) == 0 {
				return nil
			}
			values = append(values, alternativeValues...)
		}
		return values
	}
	return listValues(s.getProperties().Get(gjson.Escape(name)))
}

func listTypeValues(typeNames []gjson.Result) (values []gjson.Result) {
	for _, typeName := range typeNames {
		switch typeName.Str {
		case "boolean":
			values = append(values, gjson.Parse("true"), gjson.Parse("false"))
		case "null":
			values = append(values, gjson.Parse("null"))
		default:
			return nil
		}
	}
	return values
}
