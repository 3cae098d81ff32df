package rows

import "bytes"

// noSeparator makes each record one cell.
const noSeparator = 0

// recordReader reads CSV. Unlike encoding/csv, it limits the size of a record, treats an unpaired quote as text
// without consuming the following lines, and reports how each cell was written, which distinguishes a table from
// prose.
type recordReader struct {
	text      *decodedInput
	lines     *lineReader
	separator byte

	record          // valid until the next call of next
	raw      []byte // the record's lines so far
	unquoted []byte
}

func (t *decodedInput) newRecordReader(separator byte, limit int64) *recordReader {
	return &recordReader{text: t, lines: t.newLineReader(detectLineTerminator(t.head), limit), separator: separator}
}

// detectLineTerminator returns LF, except for Excel's "CSV (Macintosh)", which ends rows with CR and has LF only
// inside quoted cells.
func detectLineTerminator(head []byte) byte {
	end := byte('\n')
	quoted := false
	for _, c := range bytes.TrimSuffix(head, []byte("\r")) { // the LF of a final CR may follow the head
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\n' && !quoted:
			return '\n'
		case c == '\r' && !quoted:
			end = '\r'
		}
	}
	return end
}

// next moves to the next record that is not empty.
func (r *recordReader) next() bool {
	for r.lines.next() {
		r.record = record{line: r.lines.number, cells: r.cells[:0]}
		r.raw = append(r.raw[:0], r.lines.text...)
		r.unquoted = r.unquoted[:0]
		for index := 0; index <= len(r.raw) && r.fault == nil; index++ {
			index = r.readCell(index)
			if len(r.cells) > maxCells {
				r.fault = newTooManyColumnsFault()
			}
		}
		if r.fault == nil {
			r.fault = r.text.checkEncoding(r.raw)
		}
		if r.fault != nil || !r.isEmpty() {
			return true
		}
		r.lines.blankCount++
	}
	return false
}

// maxCells is the width of an Excel sheet, to which it may pad a row.
const maxCells = 16384

// readCell reads the cell at the offset start, and returns its end offset.
func (r *recordReader) readCell(start int) int {
	open := start
	for open < len(r.raw) && r.raw[open] == ' ' && r.separator != noSeparator {
		open++
	}
	if open < len(r.raw) && r.raw[open] == '"' {
		if end, ok := r.readQuoted(open); ok {
			r.cells[len(r.cells)-1].hasLeadingSpace = open > start
			return end
		}
	}
	text := r.raw[start:]
	if end := bytes.IndexByte(text, r.separator); end >= 0 && r.separator != noSeparator {
		text = text[:end]
	}
	r.hasBareQuote = r.hasBareQuote || bytes.IndexByte(text, '"') >= 0
	r.cells = append(r.cells, cell{text: text, hasLeadingSpace: open > start})
	return start + len(text)
}

// readQuoted reads the cell whose opening quote is at the offset open. If it is not a valid quoted cell,
// readQuoted pushes back the lines that it consumed.
func (r *recordReader) readQuoted(open int) (end int, ok bool) {
	savedLength := len(r.raw)
	savedLineNumber := r.lines.number
	start := len(r.unquoted)
	for index := open + 1; ; {
		quote := bytes.IndexByte(r.raw[index:], '"')
		if quote < 0 {
			r.unquoted = append(r.unquoted, r.raw[index:]...)
			index = len(r.raw)
			if r.appendNextLine() {
				continue
			}
			r.hasUnclosedQuote = true
			break
		}
		r.unquoted = append(r.unquoted, r.raw[index:index+quote]...)
		index += quote + 1
		if index < len(r.raw) && r.raw[index] == '"' {
			r.unquoted = append(r.unquoted, '"')
			index++
			continue
		}
		if end, ok = r.findCellEnd(index); ok {
			r.cells = append(r.cells, cell{text: r.unquoted[start:], isQuoted: true})
			r.spansLines = r.spansLines || len(r.raw) > savedLength
			return end, true
		}
		if r.separator != noSeparator && len(r.raw) == savedLength && r.raw[index-2] == ' ' {
			return r.readUnescapedQuotes(open, index)
		}
		r.hasSecondCell = r.separator == noSeparator && startsNextCell(r.raw[index:], len(r.raw) > savedLength)
		r.hasUnclosedQuote = r.hasUnclosedQuote || len(r.raw) > savedLength ||
			r.raw[index-2] == '\\' && r.separator != noSeparator
		break
	}
	if len(r.raw) > savedLength && r.fault == nil {
		r.lines.unread(r.raw[savedLength:], savedLineNumber)
		r.raw = r.raw[:savedLength]
	}
	r.unquoted = r.unquoted[:start]
	return 0, false
}

// startsNextCell reports whether rest, the text after a closing quote, starts with
// a separator. Prose has a space after it, but has no quotation that spansLines.
func startsNextCell(rest []byte, spansLines bool) bool {
	return len(rest) > 1 && bytes.IndexByte(separators, rest[0]) >= 0 && (rest[1] != ' ' || spansLines)
}

// readUnescapedQuotes reads a quoted cell whose inner quotes, the first of which precedes index, are not doubled:
// "She said "hi"". Manually edited tables have such cells.
func (r *recordReader) readUnescapedQuotes(open, index int) (end int, ok bool) {
	for quotes := 1; index < len(r.raw); index++ {
		if r.raw[index] != '"' {
			continue
		}
		if end, ok = r.findCellEnd(index + 1); ok && quotes%2 == 0 {
			r.cells = append(r.cells, cell{text: r.raw[open+1 : index], isQuoted: true})
			return end, true
		}
		quotes++
	}
	r.hasUnclosedQuote = true
	r.cells = append(r.cells, cell{text: r.raw[open:]})
	return len(r.raw), true
}

// appendNextLine appends the next line to r.raw, and reports whether there was one.
func (r *recordReader) appendNextLine() bool {
	lineBreak := r.lines.getLineBreak()
	more := r.lines.next()
	if r.lines.isTooLong || more && int64(len(r.raw)+len(r.lines.text)) >= r.lines.limit {
		r.fault = newFatalFault(
			CodeRowTooLarge,
			"a quote opens here and is not closed within the limit of %s for a row",
			formatBytes(r.lines.limit),
		)
		return false
	}
	if more {
		r.raw = append(append(r.raw, lineBreak...), r.lines.text...)
	}
	return more
}

// findCellEnd returns the end offset of a cell whose closing quote precedes index. ok is false if text other than
// padding follows that quote.
func (r *recordReader) findCellEnd(index int) (end int, ok bool) {
	padding := " "
	if r.separator == noSeparator {
		padding = cellPadding
	}
	end = len(r.raw) - len(bytes.TrimLeft(r.raw[index:], padding))
	return end, end == len(r.raw) || r.raw[end] == r.separator
}
