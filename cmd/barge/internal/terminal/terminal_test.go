package terminal

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapeLineEscapesControlCharacters(t *testing.T) {
	for text, expected := range map[string]string{
		"plain é 日本 👍":          "plain é 日本 👍",
		"a\x1b[2Jb\u009b\x7f":   `a\u001b[2Jb\u009b\u007f`,
		"one\r\ntwo\tthree":     "one two three",
		"cod\u202eexe \x9b\xe2": `cod\u202eexe \ufffd\ufffd`,
	} {
		if actual := EscapeLine(text); actual != expected {
			t.Errorf("EscapeLine(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func FuzzEscapingWriterIgnoresWriteBoundaries(f *testing.F) {
	f.Add("é\u009b31m\r\n\t日本\xe2\x80", 3)
	f.Add(strings.Repeat("\x00é", 3000), 4097)
	f.Fuzz(func(t *testing.T, text string, splitOffset int) {
		escapeParts := func(parts ...string) string {
			var out strings.Builder
			w := NewEscapingWriter(&out)
			for _, part := range parts {
				if _, err := w.Write([]byte(part)); err != nil {
					t.Fatal(err)
				}
			}
			w.Close()
			return out.String()
		}
		splitOffset = min(max(splitOffset, 0), len(text))
		whole := escapeParts(text)
		if split := escapeParts(text[:splitOffset], text[splitOffset:]); split != whole {
			t.Errorf("whole %q, split %q", whole, split)
		}
		if !utf8.ValidString(whole) ||
			strings.ContainsFunc(whole, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q gave %q", text, whole)
		}
	})
}
