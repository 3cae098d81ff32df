package schema

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// instance is a JSON value with an identity, by which its results are memoized.
type instance struct {
	value    any
	parent   *instance
	depth    int
	name     string     // in parent, if that is an object
	children []instance // the items of an array, or the members of an object in the order of their names
	// valueCount and textBytes include the descendants. textBytes counts strings and names.
	valueCount, textBytes int
	// numberCost is the sum of the steps that parsing each number as an exact fraction takes.
	numberCost          int
	hasOutOfRangeNumber bool
}

// parseJSON decodes JSON for the validator, and rejects out-of-range numbers. The validator
// computes with exact fractions, so a number such as 1e999999 stalls it, and a larger one makes it
// panic.
func parseJSON(text io.Reader) (*instance, error) {
	value, err := jsonschema.UnmarshalJSON(text)
	if err != nil {
		return nil, err
	}
	parsed := newInstance(value)
	if parsed.hasOutOfRangeNumber {
		return nil, errors.New("a number is out of range")
	}
	return parsed, nil
}

func newInstance(value any) *instance {
	root := &instance{value: value}
	root.addDescendants()
	return root
}

func (in *instance) addDescendants() {
	switch value := in.value.(type) {
	case string:
		in.textBytes = len(value)
	case json.Number:
		in.measureNumber(string(value))
	case []any:
		in.children = make([]instance, len(value))
		for index, item := range value {
			in.children[index].value = item
		}
	case map[string]any:
		in.children = make([]instance, 0, len(value))
		for name, member := range value {
			in.children = append(in.children, instance{value: member, name: name})
		}
		slices.SortFunc(in.children, func(a, b instance) int { return strings.Compare(a.name, b.name) })
	}
	in.valueCount = 1
	for index := range in.children {
		child := &in.children[index]
		child.parent = in
		child.depth = in.depth + 1
		child.addDescendants()
		in.valueCount += child.valueCount
		in.textBytes += child.textBytes + len(child.name)
		in.numberCost += child.numberCost
		in.hasOutOfRangeNumber = in.hasOutOfRangeNumber || child.hasOutOfRangeNumber
	}
}

func (in *instance) measureNumber(text string) {
	const maxDigits, maxExponentDigits, digitsPerStep = 1000, 3, 16
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	exponent = strings.TrimLeft(exponent, "+-0")
	in.hasOutOfRangeNumber = len(text) > maxDigits || len(exponent) > maxExponentDigits
	in.numberCost = 1 + len(text)/digitsPerStep + len(exponent)*len(exponent)
}

// formatPointer returns the JSON pointer of in.
func (in *instance) formatPointer() string {
	if in.parent == nil {
		return ""
	}
	token := strings.NewReplacer("~", "~0", "/", "~1").Replace(in.name)
	if _, isItem := in.parent.value.([]any); isItem {
		for index := range in.parent.children {
			if &in.parent.children[index] == in {
				token = strconv.Itoa(index)
			}
		}
	}
	return in.parent.formatPointer() + "/" + token
}
