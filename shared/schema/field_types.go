package schema

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// These bound the type of one field, whose references may be recursive.
const (
	maxTypeDepth = 12
	maxTypeNodes = 500
)

var typesByName = map[string]tabular.Type{
	"null":    {},
	"boolean": {Kind: batch.ColumnBool},
	"integer": tabular.InferType(tabular.Value{Text: "0"}),
	"number":  {Kind: batch.ColumnFloat, Size: 64},
	"string":  {Kind: batch.ColumnString},
}

var mixedType = tabular.Type{Kind: batch.ColumnMixed}

// ListColumns returns the top-level properties in the order of the document, with their types.
func (s *Schema) ListColumns() (columns []tabular.Column) {
	for name, property := range s.getProperties().ForEach {
		converter := typeConverter{schema: s}
		fieldType := converter.convert(property, 0)
		if converter.isTooLarge {
			fieldType = mixedType
		}
		columns = append(columns, tabular.Column{Name: name.Str, Type: fieldType})
	}
	return columns
}

func (s *Schema) getProperties() gjson.Result {
	if properties := s.document.Get("properties"); properties.Exists() {
		return properties
	}
	// Generators put a recursive or named root among the definitions.
	return s.resolveReference(s.document.Get(`\$ref`).Str).Get("properties")
}

// resolveReference returns the subschema at a JSON pointer such as #/$defs/Item. It does not exist for other forms.
func (s *Schema) resolveReference(reference string) gjson.Result {
	steps := strings.Split(reference, "/")
	if steps[0] != "#" {
		return gjson.Result{}
	}
	subschema := s.document
	for _, step := range steps[1:] {
		subschema = subschema.Get(gjson.Escape(step))
	}
	return subschema
}

// typeConverter converts the subschema of one field to a column type.
type typeConverter struct {
	schema     *Schema
	nodeCount  int
	isTooLarge bool
}

func (c *typeConverter) convert(subschema gjson.Result, depth int) (converted tabular.Type) {
	c.nodeCount++
	c.isTooLarge = c.isTooLarge || depth > maxTypeDepth || c.nodeCount > maxTypeNodes
	if c.isTooLarge {
		return mixedType
	}
	names := subschema.Get("type").Array()
	alternatives := append(subschema.Get("anyOf").Array(), subschema.Get("oneOf").Array()...)
	switch {
	case len(names) > 0:
		for _, name := range names {
			converted = tabular.Unify(converted, c.convertNamedType(name.Str, subschema, depth))
		}
	case subschema.Get(`\$ref`).Exists():
		return c.convert(c.schema.resolveReference(subschema.Get(`\$ref`).Str), depth+1)
	case subschema.Get("enum").Exists():
		for _, value := range subschema.Get("enum").Array() {
			converted = tabular.Unify(converted, tabular.InferType(tabular.NewValue(value)))
		}
	case len(alternatives) > 0:
		for _, alternative := range alternatives {
			converted = tabular.Unify(converted, c.convert(alternative, depth+1))
		}
	default:
		return mixedType
	}
	return converted
}

func (c *typeConverter) convertNamedType(name string, subschema gjson.Result, depth int) tabular.Type {
	if scalarType, isScalar := typesByName[name]; isScalar {
		return scalarType
	}
	if name == "array" && !subschema.Get("prefixItems").Exists() {
		return tabular.NewListType(c.convert(subschema.Get("items"), depth+1))
	}
	structType := tabular.Type{Kind: batch.ColumnStruct}
	for fieldName, property := range subschema.Get("properties").ForEach {
		field := tabular.Column{Name: fieldName.Str, Type: c.convert(property, depth+1)}
		structType.Children = append(structType.Children, field)
	}
	if len(structType.Children) == 0 {
		return mixedType
	}
	return structType
}
