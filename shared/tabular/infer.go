package tabular

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
)

const (
	// exactIntegerBits is the Size of an integer that a float64 holds exactly: 53 bits and the sign.
	exactIntegerBits = 54
	maxFloatDigits   = 17
	maxInferredDepth = 8
)

// InferType returns a type that holds value, a JSON value, without loss.
func InferType(value Value) Type { return inferNestedType(value, 0) }

func inferNestedType(value Value, depth int) Type {
	switch {
	case value.IsString:
		return Type{Kind: batch.ColumnString}
	case value.IsNull():
		return Type{}
	case value.Text == "true" || value.Text == "false":
		return Type{Kind: batch.ColumnBool}
	case value.Text[0] != '[' && value.Text[0] != '{':
		return inferNumberType(value.Text)
	case depth == maxInferredDepth:
		return Type{Kind: batch.ColumnMixed}
	case value.Text[0] == '{':
		return inferStructType(value.Text, depth)
	}
	var elementType Type
	for _, element := range gjson.Parse(value.Text).ForEach {
		elementType = Unify(elementType, inferNestedType(NewValue(element), depth+1))
	}
	return NewListType(elementType)
}

func inferStructType(object string, depth int) Type {
	structType := Type{Kind: batch.ColumnStruct}
	for name, member := range gjson.Parse(object).ForEach {
		isRepeated := slices.ContainsFunc(structType.Children, func(field Column) bool { return field.Name == name.Str })
		if isRepeated || len(structType.Children) == maxStructFields {
			return Type{Kind: batch.ColumnMixed}
		}
		field := Column{Name: strings.Clone(name.Str), Type: inferNestedType(NewValue(member), depth+1)}
		structType.Children = append(structType.Children, field)
	}
	return structType
}

func inferNumberType(text string) Type {
	if !strings.ContainsAny(text, ".eE") {
		integer, err := strconv.ParseInt(text, 10, 64)
		switch {
		case err != nil:
			return Type{Kind: batch.ColumnMixed}
		case integer < -1<<(exactIntegerBits-1) || integer > 1<<(exactIntegerBits-1):
			return Type{Kind: batch.ColumnInt, Size: 64}
		}
		return Type{Kind: batch.ColumnInt, Size: exactIntegerBits}
	}
	if _, err := strconv.ParseFloat(text, 64); err != nil || CountSignificantDigits(text) > maxFloatDigits {
		return Type{Kind: batch.ColumnMixed}
	}
	return Type{Kind: batch.ColumnFloat, Size: 64}
}

// InferTextType returns the type of text, a cell of a delimited file. It is a number or a boolean only if text is
// how that value is written, so 00501 and 1.10 are strings. Empty text is null.
func InferTextType(text string) Type {
	switch {
	case text == "", text == "true", text == "false":
		return InferType(Value{Text: text})
	case isCanonicalNumber(text):
		return inferNumberType(text)
	}
	return Type{Kind: batch.ColumnString}
}

func isCanonicalNumber(text string) bool {
	if strings.Trim(text, "-.0123456789") != "" || text == "-0" {
		return false
	}
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.FormatInt(integer, 10) == text
	}
	number, err := strconv.ParseFloat(text, 64)
	shortest := strconv.FormatFloat(number, 'f', -1, 64)
	return err == nil && (text == shortest || text == shortest+".0")
}

// CountSignificantDigits counts the digits of a JSON number from the first that is not 0 to the last.
func CountSignificantDigits(number string) int {
	if exponentIndex := strings.IndexAny(number, "eE"); exponentIndex >= 0 {
		number = number[:exponentIndex]
	}
	digits := strings.Trim(number, "-0.")
	return len(digits) - strings.Count(digits, ".")
}

// NewListType returns the type of a list of elementType.
func NewListType(elementType Type) Type {
	return Type{Kind: batch.ColumnList, Children: []Column{{Type: elementType}}}
}
