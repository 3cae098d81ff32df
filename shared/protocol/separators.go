package protocol

import "bytes"

// separators maps the characters at which some clients split lines to their JSON escapes. In valid JSON they occur
// only inside strings.
var separators = [...][2]string{{"\u2028", `\u2028`}, {"\u2029", `\u2029`}, {"\u0085", `\u0085`}}

// EscapeSeparators returns line, which is JSON, with the characters in separators escaped.
func EscapeSeparators(line []byte) []byte {
	for _, s := range separators {
		if bytes.Contains(line, []byte(s[0])) {
			line = bytes.ReplaceAll(line, []byte(s[0]), []byte(s[1]))
		}
	}
	return line
}
