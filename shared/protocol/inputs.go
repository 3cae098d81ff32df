package protocol

import "github.com/tidwall/gjson"

// ListInputs returns the inputs of an embeddings or moderations request, of which
// there is at least one. An array of token IDs is a single input.
func ListInputs(request gjson.Result) []gjson.Result {
	input := request.Get("input")
	if inputs := input.Array(); len(inputs) > 0 && inputs[0].Type != gjson.Number {
		return inputs
	}
	return []gjson.Result{input}
}
