package formula

import (
	"testing"
	"unicode/utf8"
)

var escapedByText = map[string]string{
	"":           "",
	"plain":      "plain",
	"'tis":       "'tis",
	"-1.5e3":     "-1.5e3",
	"'-1":        "'-1",
	"=1+1":       "'=1+1",
	"- item":     "'- item",
	"@name":      "'@name",
	" \u200b+1":  "' \u200b+1",
	"＝1":         "'＝1",
	"\tindented": "'\tindented",
	"'=quoted":   "''=quoted",
}

func TestEscapePrefixesOnlyFormulas(t *testing.T) {
	for text, expected := range escapedByText {
		if actual := Escape(text); actual != expected {
			t.Errorf("Escape(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func FuzzUnescapeReversesEscape(f *testing.F) {
	for text := range escapedByText {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if actual := Unescape(Escape(text)); actual != text && utf8.ValidString(text) {
			t.Fatalf("Unescape(Escape(%q)) = %q", text, actual)
		}
	})
}
