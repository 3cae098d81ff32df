package translation

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v4"
	"github.com/tidwall/gjson"
)

// validateRequest round-trips body through an SDK's type, which drops unknown fields and values of the wrong type,
// and returns the differences and the missing required fields.
func validateRequest[Params any](body []byte) []string {
	var params Params
	if err := json.Unmarshal(body, &params); err != nil {
		return []string{err.Error()}
	}
	// The SDK decodes every object in tool_choice as its first variant.
	if chat, ok := any(&params).(*openai.ChatCompletionNewParams); ok &&
		gjson.GetBytes(body, "tool_choice.type").Str == "function" {
		named := decodeJSON[openai.ChatCompletionNamedToolChoiceParam]([]byte(gjson.GetBytes(body, "tool_choice").Raw))
		chat.ToolChoice = openai.ChatCompletionToolChoiceOptionUnionParam{OfFunctionToolChoice: &named}
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		return []string{err.Error()}
	}
	var original, roundTripped any
	if json.Unmarshal(body, &original) != nil || json.Unmarshal(encoded, &roundTripped) != nil {
		return []string{"not JSON"}
	}
	return append(diffJSON("", original, roundTripped), findUnsetRequired("", reflect.ValueOf(params))...)
}

func diffJSON(path string, original, roundTripped any) (violations []string) {
	// Anthropic's Go types expand the string shorthand into one text block.
	if text, ok := original.(string); ok &&
		reflect.DeepEqual(roundTripped, []any{map[string]any{"type": "text", "text": text}}) {
		return nil
	}
	switch ours := original.(type) {
	case map[string]any:
		if roundTripped, ok := roundTripped.(map[string]any); ok {
			for name := range ours {
				violations = append(violations, diffJSON(path+"."+name, ours[name], roundTripped[name])...)
			}
			for name := range roundTripped {
				if _, ok := ours[name]; !ok {
					violations = append(violations, path+"."+name+" is missing")
				}
			}
			return violations
		}
	case []any:
		if roundTripped, ok := roundTripped.([]any); ok && len(ours) == len(roundTripped) {
			for i := range ours {
				violations = append(violations, diffJSON(fmt.Sprint(path, ".", i), ours[i], roundTripped[i])...)
			}
			return violations
		}
	}
	if !reflect.DeepEqual(original, roundTripped) {
		return []string{fmt.Sprintf("%s is %v, but the SDK read %v", path, original, roundTripped)}
	}
	return nil
}

// findUnsetRequired finds the required fields that an SDK omits when they are unset.
func findUnsetRequired(path string, v reflect.Value) (violations []string) {
	switch v.Kind() {
	case reflect.Pointer:
		return findUnsetRequired(path, v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			violations = append(violations, findUnsetRequired(fmt.Sprint(path, ".", i), v.Index(i))...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				violations = append(violations, findUnsetRequired(path+"."+field.Name, value)...)
			} else if field.Tag.Get("api") == "required" && strings.Contains(field.Tag.Get("json"), "omitzero") {
				violations = append(violations, path+"."+field.Name+" is missing")
			}
		}
	}
	return violations
}

// validateResponse decodes body, and returns the fields that the SDK's metadata marks as unknown, malformed or
// missing.
func validateResponse[Response any](body []byte) []string {
	var response Response
	if err := json.Unmarshal(body, &response); err != nil {
		return []string{err.Error()}
	}
	return validateFields("", reflect.ValueOf(response))
}

type fieldMetadata interface {
	Raw() string
	Valid() bool
}

func validateFields(path string, v reflect.Value) (violations []string) {
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			violations = append(violations, validateFields(fmt.Sprint(path, ".", i), v.Index(i))...)
		}
	}
	if v.Kind() != reflect.Struct {
		return violations
	}
	if union := v.MethodByName("AsAny"); union.IsValid() {
		v = union.Call(nil)[0].Elem()
		if !v.IsValid() {
			return []string{path + " is of an unknown type"}
		}
	}
	metadataByField := v.FieldByName("JSON")
	for _, name := range metadataByField.FieldByName("ExtraFields").MapKeys() {
		violations = append(violations, path+"."+name.String()+" is unknown")
	}
	for field, value := range v.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || name == "" {
			continue
		}
		metadata, _ := reflect.TypeAssert[fieldMetadata](metadataByField.FieldByName(field.Name))
		fieldPath := path + "." + name
		switch {
		case metadata.Valid():
			violations = append(violations, validateFields(fieldPath, value)...)
		case metadata.Raw() == "null":
		case metadata.Raw() != "":
			violations = append(violations, fieldPath+" is malformed")
		case strings.Contains(string(field.Tag), "required") || field.Tag.Get("default") != "":
			violations = append(violations, fieldPath+" is missing")
		}
	}
	return violations
}

func TestValidatorsDetectViolations(t *testing.T) {
	for expected, violations := range map[string][]string{
		".stop is":               validateRequest[anthropic.MessageNewParams]([]byte(`{"stop":["a"]}`)),
		".max_tokens is missing": validateRequest[anthropic.MessageNewParams]([]byte(`{"model":"m"}`)),
		".Messages is missing":   validateRequest[openai.ChatCompletionNewParams]([]byte(`{"model":"m"}`)),
		".messages.0.extra is": validateRequest[openai.ChatCompletionNewParams](
			[]byte(`{"messages":[{"role":"user","content":"a","extra":1}]}`),
		),
		".content.0.citations is missing": validateResponse[anthropic.Message](
			[]byte(`{"content":[{"type":"text","text":"a"}]}`),
		),
		".content.0 is of an unknown type": validateResponse[anthropic.Message]([]byte(`{"content":[{"type":"prose"}]}`)),
		".usage.extra is unknown":          validateResponse[openai.ChatCompletion]([]byte(`{"usage":{"extra":1}}`)),
		".created is malformed":            validateResponse[openai.ChatCompletion]([]byte(`{"created":[]}`)),
	} {
		if !slices.ContainsFunc(violations, func(violation string) bool { return strings.HasPrefix(violation, expected) }) {
			t.Errorf("%q is not among %q", expected, violations)
		}
	}
}
