package rows

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
)

// maxBlankLines ends the reading of a small compressed file that holds gigabytes of line breaks. A test lowers it.
var maxBlankLines = 20_000_000

// lineReader reads physical lines, and strips the terminator and a CR before it.
type lineReader struct {
	scanner       *bufio.Scanner
	source        *limitedReader
	terminator    byte
	limit         int64
	searchedBytes int   // of the next line, known to contain no terminator
	consumedBytes int64 // the offset of the next line
	isTooLong     bool
	unreadLines   []byte // lines pushed back by unread, each terminated by LF
	blankCount    int    // the lines that the caller has ignored

	hasCR  bool // a CR was stripped from text
	number int
	offset int64
	text   []byte
}

func (t *decodedInput) newLineReader(end byte, limit int64) *lineReader {
	l := &lineReader{scanner: bufio.NewScanner(t.newReader()), source: t.source, terminator: end, limit: limit}
	l.scanner.Buffer(make([]byte, len(t.head)+1), int(min(limit, 1<<30))+len("\r\n"))
	l.scanner.Split(l.split)
	return l
}

func (l *lineReader) split(data []byte, atEOF bool) (int, []byte, error) {
	if index := bytes.IndexByte(data[l.searchedBytes:], l.terminator); index >= 0 {
		index += l.searchedBytes
		l.searchedBytes = 0
		l.consumedBytes += int64(index) + 1
		return index + 1, data[:index], nil
	}
	if atEOF && len(data) > 0 && l.source.err == nil { // after a read error, data is a partial line
		l.searchedBytes = 0
		return len(data), data, nil
	}
	l.searchedBytes = len(data)
	return 0, nil, nil
}

// next advances to the next line. When it returns false, isTooLong reports whether the line at number exceeded
// limit.
func (l *lineReader) next() bool {
	if l.isTooLong || l.blankCount > maxBlankLines {
		return false
	}
	l.offset = l.consumedBytes
	if len(l.unreadLines) > 0 {
		l.number++
		l.text, l.unreadLines, _ = bytes.Cut(l.unreadLines, []byte("\n"))
		l.text, l.hasCR = bytes.CutSuffix(l.text, []byte("\r"))
		return true
	}
	if !l.scanner.Scan() {
		l.isTooLong = errors.Is(l.scanner.Err(), bufio.ErrTooLong)
		if l.isTooLong {
			l.number++
		}
		return false
	}
	l.number++
	l.text, l.hasCR = bytes.CutSuffix(l.scanner.Bytes(), []byte("\r"))
	l.isTooLong = int64(len(l.text)) > l.limit
	return !l.isTooLong
}

// checkLimits returns the fault that made next return false, or nil.
func (l *lineReader) checkLimits() *fault {
	switch {
	case l.isTooLong:
		return newRowTooLargeFault(l.limit)
	case l.blankCount > maxBlankLines:
		return newFatalFault(CodeFileTooLarge, "there are more than %d blank lines", maxBlankLines)
	}
	return nil
}

// getLineBreak returns the line break that follows text.
func (l *lineReader) getLineBreak() []byte {
	if l.hasCR {
		return []byte("\r\n")
	}
	return []byte("\n")
}

// unread pushes back joined, which starts with the line break of the line at number and ends with text.
func (l *lineReader) unread(joined []byte, number int) {
	l.unreadLines = slices.Concat(joined[bytes.IndexByte(joined, '\n')+1:], l.getLineBreak(), l.unreadLines)
	l.hasCR = joined[0] == '\r'
	l.number = number
}
