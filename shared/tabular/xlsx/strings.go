package xlsx

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
)

const (
	maxStoredStrings  = 16 << 20 // each takes 8 bytes of memory
	stringMemoryBytes = 4 << 20
)

// stringStore is a list of strings that is on disk once it is large.
type stringStore struct {
	file *spool.File
	ends []int64
}

func newStringStore(scratch spool.Options) *stringStore {
	scratch.MemoryLimit = stringMemoryBytes
	return &stringStore{file: spool.New(scratch)}
}

func (s *stringStore) add(text string) error {
	if len(s.ends) == maxStoredStrings {
		return tabular.Unsupportedf("the workbook has more than %d distinct texts", maxStoredStrings)
	}
	_, err := s.file.Write([]byte(text))
	s.ends = append(s.ends, s.file.Size())
	return err
}

func (s *stringStore) get(index int) (string, error) {
	if index < 0 || index >= len(s.ends) {
		return "", fmt.Errorf("there is no string %d among %d", index, len(s.ends))
	}
	var start int64
	if index > 0 {
		start = s.ends[index-1]
	}
	text := make([]byte, s.ends[index]-start)
	if len(text) == 0 {
		return "", nil
	}
	_, err := s.file.ReadAt(text, start)
	return string(text), err
}

// escapedUnits matches UTF-16 code units in the escape of ECMA-376, 22.9.2.19.
var escapedUnits = regexp.MustCompile(`(?:_x[[:xdigit:]]{4}_)+`)

func unescapeText(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapedUnits.ReplaceAllStringFunc(text, func(match string) string {
		var units []uint16
		for digits := range strings.FieldsFuncSeq(match, func(r rune) bool { return r == '_' || r == 'x' }) {
			unit, _ := strconv.ParseUint(digits, 16, 16) // the pattern has checked the digits
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

// appendEscaped appends text as XML that unescapeText restores. It replaces invalid UTF-8 with U+FFFD.
func appendEscaped(dst []byte, text string) []byte {
	for index, r := range text {
		switch {
		case r == '&' || r == '<' || r == '>' || r == '"' || r == '\r':
			dst = append(strconv.AppendInt(append(dst, "&#"...), int64(r), 10), ';')
		case r < ' ' && r != '\t' && r != '\n', r == 0xfffe, r == 0xffff, r == '_' && startsEscape(text[index:]):
			dst = fmt.Appendf(dst, "_x%04X_", r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// startsEscape does not require the final underscore, since the escape of a following character may provide it.
func startsEscape(text string) bool {
	const length = len("_x0000")
	return len(text) >= length && text[1] == 'x' && strings.Trim(text[2:length], "0123456789abcdefABCDEF") == ""
}
