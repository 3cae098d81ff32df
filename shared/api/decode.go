package api

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"net/http"
	"reflect"
	"strings"
)

// Decode decodes a caller's JSON into value. Its *Error names the invalid field.
func Decode(data []byte, value any, options ...json.Options) error {
	err := json.Unmarshal(data, value, options...)
	if err == nil {
		return nil
	}
	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semanticErr.JSONPointer == "" {
		return Errorf(http.StatusBadRequest, "invalid_json", "The request's body must be one valid JSON object.")
	}
	field := strings.ReplaceAll(string(semanticErr.JSONPointer[1:]), "/", ".")
	if errors.Is(err, json.ErrUnknownName) {
		return BadParam(field, "This request takes no field %.100q.", field)
	}
	return BadParam(field, "The field %.100q has the wrong type: it takes %s.", field, describeType(semanticErr.GoType))
}

// DecodeOptional is Decode for a body that may be empty. It rejects a field that
// value does not have.
func DecodeOptional(data []byte, value any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	return Decode(data, value, json.RejectUnknownMembers(true))
}

func describeType(expected reflect.Type) string {
	if expected != nil {
		switch expected.Kind() {
		case reflect.String:
			return "a string"
		case reflect.Bool:
			return "true or false"
		case reflect.Int, reflect.Int64:
			return "a whole number"
		case reflect.Slice:
			return "an array"
		}
	}
	return "an object"
}
