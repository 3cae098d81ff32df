package schema

import (
	"fmt"
	"testing"
)

func TestListFieldValuesResolvesEnumsAndBooleans(t *testing.T) {
	compiled, err := Compile([]byte(`{"$defs": {"Tone": {"type": "string", "enum": ["warm", "cold"]}}, "properties": {
		"a.b": {"enum": [1, "two"]}, "flag": {"type": "boolean"}, "text": {"type": ["boolean", "string"]},
		"optional": {"anyOf": [{"$ref": "#/$defs/Tone"}, {"const": 3}, {"type": "null"}]},
		"open": {"anyOf": [{"$ref": "#/$defs/Tone"}, {"type": "string"}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{
		"a.b": `[1 "two"]`, "flag": "[true false]", "optional": `["warm" "cold" 3 null]`, "text": "[]", "open": "[]",
	} {
		var values []string
		for _, value := range compiled.ListFieldValues(name) {
			values = append(values, value.Raw)
		}
		if fmt.Sprint(values) != expected {
			t.Errorf("%s has %v, expected %s", name, values, expected)
		}
	}
}
