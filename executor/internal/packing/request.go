// Package packing lets embeddings rows share a call. It merges their requests, splits the outcome into one for each
// row, and finds how large a call the server accepts.
//
// It takes no lock and reads no clock.
package packing

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
)

// Size is the size of a row or of a call. Bytes stands in for tokens too, since only the server can count those.
type Size struct{ Inputs, Bytes int }

// Plus returns the sum of s and other.
func (s Size) Plus(other Size) Size {
	return Size{Inputs: s.Inputs + other.Inputs, Bytes: s.Bytes + other.Bytes}
}

// Min returns the smaller of s and other in each dimension.
func (s Size) Min(other Size) Size {
	return Size{Inputs: min(s.Inputs, other.Inputs), Bytes: min(s.Bytes, other.Bytes)}
}

func (s Size) exceeds(other Size) bool { return s.Inputs > other.Inputs || s.Bytes > other.Bytes }

// Request is the body of a row that can share a call.
type Request struct {
	Size Size

	parameters  string // the members other than "input", each followed by a comma
	hasTokenIDs bool   // a call cannot mix token IDs and text
	inputs      string // the JSON values, separated by commas
	weight      int64  // its estimated tokens, times batch.BytesPerToken
}

// ParseRequest returns nil if the embeddings request in body needs a call of its own: its inputs are not all text or
// all token IDs, or one is empty, which most servers reject.
func ParseRequest(body []byte) *Request {
	object := gjson.ParseBytes(body)
	var parameters strings.Builder
	inputMemberCount := 0
	for name, value := range object.ForEach {
		if name.Str == "input" {
			inputMemberCount++
		} else {
			parameters.WriteString(name.Raw + ":" + value.Raw + ",")
		}
	}
	if inputMemberCount != 1 {
		return nil
	}
	inputs := protocol.ListInputs(object)
	r := &Request{parameters: parameters.String(), hasTokenIDs: inputs[0].IsArray()}
	values := make([]string, len(inputs))
	for i, input := range inputs {
		weight := weighInput(input)
		if weight == 0 || input.IsArray() != r.hasTokenIDs {
			return nil
		}
		r.weight += weight
		values[i] = input.Raw
	}
	r.inputs = strings.Join(values, ",")
	r.Size = Size{Inputs: len(inputs), Bytes: len(r.inputs)}
	return r
}

// weighInput returns 0 unless input is text or an array of token IDs.
func weighInput(input gjson.Result) (weight int64) {
	if !input.IsArray() {
		return int64(len(input.Str))
	}
	for _, id := range input.ForEach {
		if id.Type != gjson.Number {
			return 0
		}
		weight += batch.BytesPerToken
	}
	return weight
}

// IsCompatible reports whether r and other differ only in their inputs.
func (r *Request) IsCompatible(other *Request) bool {
	return r.hasTokenIDs == other.hasTokenIDs && r.parameters == other.parameters
}

// MergeRequests returns the body of one call for compatible requests.
func MergeRequests(requests []*Request) []byte {
	body := []byte("{" + requests[0].parameters + `"input":[`)
	for _, r := range requests {
		body = append(append(body, r.inputs...), ',')
	}
	return append(body[:len(body)-1], "]}"...)
}
