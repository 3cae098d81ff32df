package protocol

import (
	"regexp"
	"strings"
)

var (
	reasoningStartPattern = regexp.MustCompile(`^(?:<(?:think|thinking|reasoning)>|\[THINK\])`)
	reasoningEndPattern   = regexp.MustCompile(`</(?:think|thinking|reasoning)>|\[/THINK\]`)
	// A closing fence ends its line. A JSON string cannot hold a line break, so it cannot hold a closing fence.
	codeBlockPattern = regexp.MustCompile("(?ms)(?:```+|~~~+)(?i:json[5c]?|javascript|js)?(.*?)(?:```+|~~~+)[ \t\r]*$")
)

// ExtractJSON returns the JSON value in a model's text: all of it, what follows its reasoning, or the content
// of its only code block outside the reasoning. If none of these is JSON, it returns the last that it tried.
func ExtractJSON(text string) string {
	text = strings.TrimSpace(text)
	if IsJSON([]byte(text)) {
		return text
	}
	if isJSONCodeBlock(text) {
		return unwrapCodeBlock(text)
	}
	// The start tag is absent if the chat template put it in the prompt.
	if end := reasoningEndPattern.FindStringIndex(text); end != nil {
		return unwrapCodeBlock(strings.TrimSpace(text[end[1]:]))
	}
	if reasoningStartPattern.MatchString(text) { // any JSON in it is a draft
		return text
	}
	return unwrapCodeBlock(text)
}

// isJSONCodeBlock reports whether all of text is one code block of JSON, whose strings may hold a reasoning tag.
func isJSONCodeBlock(text string) bool {
	match := codeBlockPattern.FindStringSubmatch(text)
	return match != nil && match[0] == text && IsJSON([]byte(match[1]))
}

// unwrapCodeBlock returns the content of the only code block in text, or text if it is JSON or has no such block.
func unwrapCodeBlock(text string) string {
	if IsJSON([]byte(text)) {
		return text
	}
	blocks := codeBlockPattern.FindAllStringSubmatch(text, 2)
	if len(blocks) != 1 {
		return text
	}
	return strings.TrimSpace(blocks[0][1])
}
