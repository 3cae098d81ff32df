// Package formula escapes CSV cells that a spreadsheet could evaluate as
// formulas, and reverses that escaping.
package formula

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Some spreadsheets treat the full-width signs as the ASCII ones.
const formulaSigns = "=+-@＝＋－＠"

var negativeNumber = regexp.MustCompile(`^-(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

// Escape prefixes an apostrophe to text that a spreadsheet could evaluate as a
// formula. It replaces invalid UTF-8 with U+FFFD.
func Escape(text string) string {
	if !utf8.ValidString(text) { // much faster than ToValidUTF8 on valid text
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	if needsEscape(text) {
		return "'" + text
	}
	return text
}

// Unescape reverses Escape. It keeps an apostrophe that Escape would not have added.
func Unescape(cell string) string {
	if strings.HasPrefix(cell, "'") && needsEscape(cell) {
		return cell[1:]
	}
	return cell
}

// needsEscape ignores leading apostrophes, so that Unescape can distinguish those
// of the text from the one that Escape adds. A negative number is not a formula.
func needsEscape(text string) bool {
	text = strings.TrimLeft(text, "'")
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	first, _ := utf8.DecodeRuneInString(visible)
	return strings.ContainsRune(formulaSigns, first) && !negativeNumber.MatchString(text) ||
		strings.HasPrefix(text, "\t") || strings.HasPrefix(text, "\r")
}
