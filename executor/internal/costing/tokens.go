package costing

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// imageTokens is assumed for an image, which is billed by its resolution and not by its size in bytes.
const imageTokens = 2000

var (
	// base64Starts precede the content of a data URL, and that of a source in Anthropic's dialect.
	base64Starts = [][]byte{[]byte(";base64,"), []byte(`"data":"`), []byte(`"data": "`)}
	// imageSignatures are the first bytes of PNG, JPEG, GIF and WebP in base64.
	imageSignatures = [][]byte{[]byte("iVBOR"), []byte("/9j/"), []byte("R0lG"), []byte("UklG")}
	// outputMembers are the members of a response that hold what the model generated, in any dialect.
	outputMembers = []string{"content", "text", "arguments", "reasoning", "reasoning_content", "thinking", "refusal"}
)

// countTextTokens counts a token for every batch.BytesPerToken ASCII bytes, and for each other character.
func countTextTokens(text []byte) int64 {
	var asciiCount, otherCount int64
	for _, b := range text {
		if b < utf8.RuneSelf {
			asciiCount++
		} else if utf8.RuneStart(b) {
			otherCount++
		}
	}
	return (asciiCount+batch.BytesPerToken-1)/batch.BytesPerToken + otherCount
}

// countInputTokens estimates the input tokens of a request body.
func countInputTokens(body []byte) int64 {
	tokenCount := countTextTokens(body)
	for _, start := range base64Starts {
		for _, content, found := bytes.Cut(body, start); found; _, content, found = bytes.Cut(content, start) {
			if slices.ContainsFunc(imageSignatures, func(signature []byte) bool { return bytes.HasPrefix(content, signature) }) {
				var encoded []byte
				encoded, content, _ = bytes.Cut(content, []byte(`"`))
				tokenCount += imageTokens - countTextTokens(encoded)
			}
		}
	}
	return tokenCount
}

// countBilledInputTokens is countInputTokens, but counts only the inputs of an embeddings request, to which no chat
// template adds tokens.
func countBilledInputTokens(endpointPath string, body []byte) (tokenCount int64) {
	if endpointPath != endpoint.Embeddings {
		return countInputTokens(body)
	}
	for _, input := range protocol.ListInputs(gjson.ParseBytes(body)) {
		switch {
		case input.Type == gjson.String:
			tokenCount += countTextTokens([]byte(input.Str))
		case input.Get("0").Type == gjson.Number: // token IDs
			tokenCount += input.Get("#").Int()
		default:
			return countInputTokens(body)
		}
	}
	return tokenCount
}

// countOutputTokens estimates the generated tokens in a response, or in a part of one.
func countOutputTokens(container gjson.Result) (tokenCount int64) {
	container.ForEach(func(name, value gjson.Result) bool {
		switch {
		case value.Type == gjson.String && slices.Contains(outputMembers, name.Str):
			tokenCount += countTextTokens([]byte(value.Str))
		case name.Str == "input": // of a tool call in Anthropic's dialect
			tokenCount += countTextTokens([]byte(value.Raw))
		case value.Type == gjson.JSON && name.Str != "logprobs":
			tokenCount += countOutputTokens(value)
		}
		return true
	})
	return tokenCount
}
