package promptcache

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// minLineBytes is the size of a line with a shared text of 512 bytes, or a few image URLs.
const minLineBytes = 640

// IsApplicable reports, without reading its rows, whether they could share a prefix.
func IsApplicable(record *batch.Record) bool {
	switch record.Endpoint {
	case endpoint.Embeddings, endpoint.Moderations, endpoint.Images:
		return false
	}
	return record.Total > 1 && record.Lines.MaxLineBytes >= minLineBytes
}

// Input is the rows of a batch.
type Input struct {
	RowCount int
	Bytes    int64
	// ForEachRow visits the rows to be grouped, in the order of their index from 0. It is called once or twice.
	ForEachRow func(visit func(rowIndex int, endpointPath string, body []byte)) error
}

// GroupRows groups the rows that share a prefix on upstream, if there are at least minRowCount. The Grouping is nil
// without any group. Only a row whose prompt starts like another's is translated and parsed.
func GroupRows(upstream *config.Upstream, input Input, minRowCount int) (*Grouping, error) {
	signatures := make([]uint32, input.RowCount)
	var prompt []byte
	err := input.ForEachRow(func(rowIndex int, _ string, body []byte) {
		prompt = AppendPrompt(prompt[:0], body)
		signatures[rowIndex] = computeSignature(prompt)
	})
	repeated := findRepeated(signatures)
	if err != nil || len(repeated) == 0 {
		return nil, err
	}
	x := newIndex(upstream, input.Bytes)
	err = input.ForEachRow(func(rowIndex int, endpointPath string, body []byte) {
		if _, isRepeated := slices.BinarySearch(repeated, signatures[rowIndex]); isRepeated {
			x.skipToRow(rowIndex)
			x.addRow(endpointPath, body)
		}
	})
	if err != nil {
		return nil, err
	}
	x.skipToRow(input.RowCount)
	return x.groupRows(minRowCount), nil
}

// promptMembers are the members of a request body, in the order in which a model reads them.
var promptMembers = [...]string{"model", "tools", "system", "instructions", "messages", "input", "prompt"}

// AppendPrompt appends the JSON of the members of a request body that a model reads, in that order.
func AppendPrompt(buffer, body []byte) []byte {
	var members [len(promptMembers)]string
	for name, value := range gjson.ParseBytes(body).ForEach {
		if index := slices.Index(promptMembers[:], name.Str); index >= 0 {
			members[index] = value.Raw
		}
	}
	for _, member := range members {
		buffer = append(buffer, member...)
	}
	return buffer
}

// computeSignature returns a hash of what prompt has in common with any other in its group, or 0 if it is too short.
func computeSignature(prompt []byte) uint32 {
	start, _, hasURL := bytes.Cut(prompt[:min(len(prompt), minPrefixBytes)], []byte(`url"`)) // see minMediaBytes
	if !hasURL && len(start) < minPrefixBytes {
		return 0
	}
	return max(uint32(xxh3.Hash(start)), 1)
}

// findRepeated returns the signatures besides 0 that occur more than once, sorted.
func findRepeated(signatures []uint32) (repeated []uint32) {
	sorted := slices.Clone(signatures)
	slices.Sort(sorted)
	for i := 1; i < len(sorted); i++ {
		if sorted[i] != 0 && sorted[i] == sorted[i-1] {
			repeated = append(repeated, sorted[i])
		}
	}
	return slices.Compact(repeated)
}
