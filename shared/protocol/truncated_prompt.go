package protocol

import (
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

const (
	// minContextTokens is below the context of every model, so a lower count is not the result of truncation.
	minContextTokens = 120
	// Prose has about 4 bytes in a token. A body with fewer than this is not examined.
	minSuspectBytesPerToken = 6
	maxIdeographsPerToken   = 3
)

// IsPromptTruncated reports whether a server that counted inputTokens for the request body has probably dropped a
// part of its prompt, as Ollama does when the prompt exceeds its context.
func IsPromptTruncated(body []byte, inputTokens int64) bool {
	if inputTokens < minContextTokens || int64(len(body)) < minSuspectBytesPerToken*inputTokens {
		return false
	}
	return 5*inputTokens < 4*countMinTokens(gjson.ParseBytes(body))
}

// countMinTokens returns a count that no common tokenizer falls below for the prompt in value. It omits attachments,
// tools and reasoning, which a server may not count.
func countMinTokens(value gjson.Result) (tokenCount int64) {
	if value.Type != gjson.JSON {
		return countWords(value.Str)
	}
	isArray := value.IsArray()
	if !isArray && value.Get("type").Str == "reasoning" {
		return 0
	}
	for name, member := range value.ForEach {
		switch name.Str {
		case "messages", "input", "prompt", "instructions", "system", "content", "text":
			tokenCount += countMinTokens(member)
		case "":
			if isArray {
				tokenCount += countMinTokens(member)
			}
		}
	}
	return tokenCount
}

// countWords counts maxIdeographsPerToken ideographs as a word, since no space separates them.
func countWords(text string) (wordCount int64) {
	var ideographCount int64
	for word := range strings.FieldsSeq(text) {
		wordCount++
		for _, r := range word {
			if r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) {
				ideographCount++
			}
		}
	}
	return max(wordCount, ideographCount/maxIdeographsPerToken)
}
