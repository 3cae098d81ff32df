package panel

import "strings"

// minOmittedBytes is the length of the shortest prefix that an excerpt omits.
const minOmittedBytes = 100

// findOmittedPrefix returns the text before the first placeholder of template, if it is long enough to hide a row's own
// values in an excerpt. A short label on the placeholder's line is not part of it.
func findOmittedPrefix(template string) string {
	prefix, _, _ := strings.Cut(template, "{{")
	if lineStart := strings.LastIndexByte(prefix, '\n') + 1; len(prefix)-lineStart < minOmittedBytes {
		prefix = prefix[:lineStart]
	}
	if len(prefix) < minOmittedBytes {
		return ""
	}
	return prefix
}

// omitPrefix replaces prefix in prompt with an ellipsis.
func omitPrefix(prompt, prefix string) string {
	rest, hasPrefix := strings.CutPrefix(prompt, prefix)
	if prefix == "" || !hasPrefix {
		return prompt
	}
	return "… " + rest
}
