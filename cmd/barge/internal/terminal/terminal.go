// Package terminal escapes the control characters in untrusted text before it is written to a terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/transform"
)

// IsTerminal reports whether file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// EscapeLine collapses the white space in text to single spaces, and escapes its control characters.
func EscapeLine(text string) string {
	text, _, _ = transform.String(escaper{}, strings.Join(strings.Fields(text), " ")) // escaper never fails
	return text
}

// NewEscapingWriter returns a writer that escapes control characters, except line feeds and tabs, as \uXXXX. Its Close
// flushes, and leaves w open.
func NewEscapingWriter(w io.Writer) io.WriteCloser { return transform.NewWriter(w, escaper{}) }

type escaper struct{ transform.NopResetter }

func (escaper) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if !atEOF && !utf8.FullRune(src[read:]) {
			return written, read, transform.ErrShortSrc
		}
		r, size := utf8.DecodeRune(src[read:])
		escaped := src[read : read+size]
		if needsEscape(r) || r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(nil, `\u%04x`, r)
		}
		if len(escaped) > len(dst)-written {
			return written, read, transform.ErrShortDst
		}
		written += copy(dst[written:], escaped)
		read += size
	}
	return written, read, nil
}

func needsEscape(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}
