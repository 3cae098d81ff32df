package translate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol"
)

// value is a JSON value, with its offset in the document.
type value = gjson.Result

// typeSet is a set of JSON types.
type typeSet uint8

const (
	typeString typeSet = 1 << iota
	typeNumber
	typeBool
	typeArray
	typeObject
	typeAny = typeString | typeNumber | typeBool | typeArray | typeObject
)

// typeOf returns 0 for a null or missing value.
func typeOf(v *value) typeSet {
	switch v.Type {
	case gjson.String:
		return typeString
	case gjson.Number:
		return typeNumber
	case gjson.True, gjson.False:
		return typeBool
	case gjson.JSON:
		if v.IsArray() {
			return typeArray
		}
		return typeObject
	default:
		return 0
	}
}

func (types typeSet) String() string {
	var names []string
	for bit, name := range []string{"a string", "a number", "true or false", "an array", "an object"} {
		if types&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// isSet reports whether v is present and not null.
func isSet(v value) bool { return v.Type != gjson.Null }

func isBlank(text value) bool { return strings.TrimSpace(text.Str) == "" }

func isEmpty(v value) bool {
	return !isSet(v) || v.Type == gjson.JSON && strings.TrimSpace(v.Raw[1:len(v.Raw)-1]) == ""
}

// field declares one member of an object, for readStrict and readLenient.
type field struct {
	name        string
	destination *value
	types       typeSet
	isRequired  bool
}

func required(name string, types typeSet, destination *value) field {
	return field{name: name, destination: destination, types: types, isRequired: true}
}
func optional(name string, types typeSet, destination *value) field {
	return field{name: name, destination: destination, types: types}
}

// ignored accepts a member without reading it: a hint, or a tag that was already read.
func ignored(name string) field { return field{name: name, types: typeAny} }

// defaultValues has the default of each field that the other dialect lacks. A field with that
// value has no effect, so it can be omitted.
var defaultValues = map[string]string{
	"n": "1", "frequency_penalty": "0", "presence_penalty": "0", "logprobs": "false", "top_logprobs": "0",
	"logit_bias": "{}", "modalities": `["text"]`, "verbosity": `"medium"`, "stream": "false", "functions": "[]",
	"inference_geo": `"global"`, "speed": `"standard"`, "citations": "[]", "defer_loading": "false",
	"allowed_callers": `["direct"]`, "input_examples": "[]", "caller": `{"type":"direct"}`,
}

func isDefaultValue(name string, v value) bool {
	if v.Type == gjson.Number {
		return defaultValues[name] == strconv.FormatFloat(v.Num, 'g', -1, 64)
	}
	return defaultValues[name] == compactJSON(v.Raw)
}

// reader reads a JSON document and retains the first error, so that its callers need not check for
// one after each step.
type reader struct {
	document string
	err      *FieldError
}

func (r *reader) parse(body []byte) value {
	r.document = strings.TrimSpace(string(body))
	root := gjson.Parse(r.document)
	if !root.IsObject() || !protocol.IsJSON(body) {
		r.err = &FieldError{Field: "body", Message: "must be a valid JSON object"}
		return value{}
	}
	return root
}

func (r *reader) reject(offender value, message string) { r.rejectMember(offender, "", message) }

// rejectMember records an error for the member name of object, which may be absent.
func (r *reader) rejectMember(object value, name, message string) {
	if r.err != nil {
		return
	}
	if object.Index > 0 {
		name = strings.TrimSuffix(object.Path(r.document)+"."+name, ".")
	}
	r.err = &FieldError{Field: protocol.Truncate(name), Message: message}
}

// readStrict reads the members of object into fields, and rejects any other member. A null counts
// as absent, because SDKs write unset fields as null.
func (r *reader) readStrict(object value, fields ...field) { r.readFields(object, true, fields) }

// readLenient ignores unknown members. It is for responses, to which servers add their own.
func (r *reader) readLenient(object value, fields ...field) { r.readFields(object, false, fields) }

func (r *reader) readFields(object value, isStrict bool, fields []field) {
	if isSet(object) && !object.IsObject() {
		r.reject(object, "must be an object")
		return
	}
	object.ForEach(func(key, v value) bool {
		if !isSet(v) {
			return true
		}
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == key.Str })
		switch {
		case i < 0:
			if isStrict && !isDefaultValue(key.Str, v) {
				r.rejectMember(object, key.Str, messageUnsupported)
			}
		case typeOf(&v)&fields[i].types == 0:
			r.reject(v, "must be "+fields[i].types.String())
		case fields[i].destination == nil:
		case isSet(*fields[i].destination):
			r.reject(v, "is given twice")
		default:
			*fields[i].destination = v
		}
		return r.err == nil
	})
	for i := range fields {
		if f := &fields[i]; f.isRequired && !isSet(*f.destination) {
			r.rejectMember(object, strings.Clone(f.name), "is required")
		}
	}
}

const messageUnsupported = "is unknown or has no equivalent in the upstream's dialect"

// readTag returns the discriminator member of object, such as its type or role.
func (r *reader) readTag(object value, name string) string {
	if !object.IsObject() {
		r.reject(object, "must be an object")
		return ""
	}
	return object.Get(name).Str
}

// rejectTag rejects object because its discriminator member is missing or unsupported.
func (r *reader) rejectTag(object value, name string) {
	var tag value
	r.readLenient(object, required(name, typeString, &tag))
	r.reject(tag, protocol.Truncate(tag.Raw)+" is unknown, is not allowed here or has no equivalent in the other dialect")
}

// forEachElement visits the elements of array until an error is recorded.
func (r *reader) forEachElement(array value, visit func(value)) {
	if !array.IsArray() {
		return
	}
	array.ForEach(func(_, v value) bool {
		if !isSet(v) {
			r.reject(v, "must not be null")
		}
		visit(v)
		return r.err == nil
	})
}

func (r *reader) checkTokenLimit(limit value) {
	if isSet(limit) && (limit.Num < 1 || limit.Num > 1<<53 || limit.Num != float64(int64(limit.Num))) {
		r.reject(limit, "must be a whole number, at least 1")
	}
}
