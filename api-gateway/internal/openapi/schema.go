package openapi

import (
	"encoding/json/jsontext"
	"reflect"
	"strings"
	"time"

	"github.com/barge/barge/api-gateway/internal/httpapi"
)

// Schema is a JSON Schema.
type Schema struct {
	Ref        string             `json:"$ref,omitzero"`
	Type       string             `json:"type,omitzero"`
	Format     string             `json:"format,omitzero"`
	AnyOf      []*Schema          `json:"anyOf,omitzero"`
	Items      *Schema            `json:"items,omitzero"`
	Properties map[string]*Schema `json:"properties,omitzero"`
	Required   []string           `json:"required,omitzero"`
	Values     *Schema            `json:"additionalProperties,omitzero"`
}

// Schemas holds the schemas of named structs, by name.
type Schemas map[string]*Schema

var schemaOverrides = map[reflect.Type]*Schema{
	reflect.TypeFor[jsontext.Value](): {Type: "object"},
	reflect.TypeFor[httpapi.Binary](): {Type: "string", Format: "binary"},
	reflect.TypeFor[time.Time]():      {Type: "string", Format: "date-time"},
}

// describeType returns the schema of t's JSON encoding, and adds the named structs within t to s.
func (s Schemas) describeType(t reflect.Type) *Schema {
	if schema, ok := schemaOverrides[t]; ok {
		return schema
	}
	switch t.Kind() {
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return &Schema{Type: "integer"}
	case reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Pointer:
		return &Schema{AnyOf: []*Schema{s.describeType(t.Elem()), {Type: "null"}}}
	case reflect.Slice:
		return &Schema{Type: "array", Items: s.describeType(t.Elem())}
	case reflect.Map:
		return &Schema{Type: "object", Values: s.describeType(t.Elem())}
	case reflect.Struct:
		return s.describeStruct(t)
	default:
		panic("openapi: no schema for " + t.String())
	}
}

func (s Schemas) describeStruct(t reflect.Type) *Schema {
	schema := &Schema{Type: "object", Properties: map[string]*Schema{}}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		schema.Properties[name] = s.describeType(field.Type)
		if !strings.Contains(options, "omit") {
			schema.Required = append(schema.Required, name)
		}
	}
	if t.Name() == "" {
		return schema
	}
	s[formatSchemaName(t)] = schema
	return &Schema{Ref: "#/components/schemas/" + formatSchemaName(t)}
}

// formatSchemaName capitalizes the name of t, and converts List[path/api.File] to FileList.
func formatSchemaName(t reflect.Type) string {
	name, argument, _ := strings.Cut(strings.TrimSuffix(t.Name(), "]"), "[")
	name = argument[strings.LastIndex(argument, ".")+1:] + name
	return strings.ToUpper(name[:1]) + name[1:]
}
