package rows

import (
	"bytes"
	"cmp"
)

// table turns the records of a delimited file into rows.
type table struct {
	layout
	header   object // each value is the column's name as JSON
	isSpaced bool   // the header has a space after each separator
	source   []byte

	isResultTable bool // Barge wrote the file, so its cells have the formula guard
	hasJoinedRows bool // warnOfJoinedRows has reported a record
	lastRows      rowHistory

	startLine int // of the first record; 0 while on it

	// A list of prompts is either quoted as CSV or read line by line. These are the first lines that indicate each; a
	// list that has both is rejected.
	multilineCellLine, bareQuoteLine int
	hasUnquotedLine                  bool
}

func (p *parser) readDelimited() {
	if !p.text.isHeadComplete && len(trimSpace(p.text.head)) == 0 {
		p.reject(0, newFatalFault(CodeEmptyFile, "the first %s of the file are blank", formatBytes(headBytes)))
		return
	}
	p.summary.Delimited = true
	firstLine, _, _ := bytes.Cut(p.text.head, []byte("\n"))
	p.text.allowsNUL = bytes.Contains(firstLine, []byte("request_hash")) // in a result table, a response may have one
	found, f := p.chooseLayout()
	if f != nil && !p.isInspecting {
		p.reject(max(found.headerLine, found.firstLine), f)
		return
	}
	t := &table{layout: found}
	if p.Options.NoHeader {
		if f := p.numberColumns(t); f != nil {
			p.reject(0, f)
		}
	}
	reader := p.text.newRecordReader(t.separator, p.Limits.RowBytes)
	for r := &reader.record; !p.isStopped && reader.next(); {
		switch {
		case r.fault != nil:
			p.reject(r.line, r.fault)
			p.isStopped = p.isStopped || t.header == nil
		case t.mayBeJSONL(r) && isJSONRow(reader.raw, p.Limits.Depth):
			p.reject(cmp.Or(t.startLine, r.line), newFatalFault(CodeInvalidJSON,
				`not a JSON object, though line %d is JSON; if each line is a prompt, add a first line that says "prompt"`, r.line))
		case r.line < max(t.headerLine, t.firstLine): // a title
		case t.header == nil && t.headerLine > 0:
			if f := p.readHeader(t, r); f != nil {
				p.reject(r.line, f)
			}
		case !t.isRepeatedHeader(r) && !t.isHeaderUnderline(r):
			p.warnOfJoinedRows(t, reader)
			skippedBefore := p.summary.SkippedRows
			generatedLine, f := p.convertTableRow(t, r)
			t.lastRows.addRow(r, reader.lines.number, p.summary.SkippedRows > skippedBefore)
			p.finishRow(r.line, 0, generatedLine, f)
		}
		t.startLine = cmp.Or(t.startLine, r.line)
	}
	if f := reader.lines.checkLimits(); f != nil {
		p.reject(reader.lines.number, f)
	}
	if !p.isInspecting && !p.isStopped && len(p.problems) == 0 {
		p.checkNoFooter(&t.lastRows)
	}
}

// mayBeJSONL reports whether r is a single line that no confirmed header precedes.
func (t *table) mayBeJSONL(r *record) bool {
	return (t.headerLine == 0 || t.isHeaderGuessed || r.line <= t.headerLine) && !r.spansLines
}

func (p *parser) convertTableRow(t *table, r *record) ([]byte, *fault) {
	if t.header == nil {
		if f := p.addListColumn(t, r); f != nil {
			return nil, f
		}
	}
	if f := t.checkQuotes(r); f != nil {
		return nil, f
	}
	if f := t.checkWidth(r); f != nil || p.isInspecting {
		return nil, f
	}
	trim := t.isSpaced && r.isSpaced()
	t.source = append(t.source[:0], '{')
	p.row = p.row[:0]
	for i, column := range t.header {
		var text []byte
		if i < len(r.cells) {
			text = t.trimPadding(r.cells[i])
			if trim && !r.cells[i].isQuoted {
				text = bytes.Trim(text, " ")
			}
		}
		t.source = append(append(t.source, column.value...), ':')
		start := len(t.source)
		t.source = appendQuoted(t.source, t.decodeCell(text))
		p.row = append(p.row, member{name: column.name, value: t.source[start:]})
		t.source = append(t.source, ',')
	}
	t.source[len(t.source)-1] = '}'
	return p.convertDataRow(t.source, r.line)
}

// addListColumn sets the header of a list of prompts to the one column "prompt".
func (p *parser) addListColumn(t *table, first *record) *fault {
	t.header = object{{name: []byte("prompt"), value: []byte(`"prompt"`)}}
	if p.builder.hasExplicitColumns() {
		return newFatalFault(CodeMissingColumn, `no header names %s; the file begins %s. `+
			`In a list with no header, the one column is "prompt". `+
			`For a table with no header, add --no-header; for one row per file, add --each-file`,
			quoteNames(p.builder.listPromptColumns()), quoteText(first.cells[0].text))
	}
	return p.columns.add(t.header)
}

func (t *table) checkQuotes(r *record) *fault {
	const quotingRemedy = `put the whole text in quotes, and write each quote inside it as ""`
	allQuotedSoFar := t.startLine > 0 && !t.hasUnquotedLine
	if r.hasUnclosedQuote && (t.headerLine > 0 || t.separator != noSeparator || allQuotedSoFar) {
		return newFatalFault(CodeInvalidCSV, "a quote opens a cell here and is not closed at the end of it; "+quotingRemedy)
	}
	if t.separator != noSeparator {
		return nil
	}
	if r.hasSecondCell && t.headerLine == 0 {
		return newFatalFault(CodeAmbiguousInput, "this line has several cells, but the file is read as a list of prompts; "+
			`add a first line that names the columns, or that says "prompt" if each line is one whole prompt`)
	}
	t.hasUnquotedLine = t.hasUnquotedLine || !r.cells[0].isQuoted
	if r.spansLines && t.multilineCellLine == 0 {
		t.multilineCellLine = r.line
	}
	if r.hasBareQuote && t.bareQuoteLine == 0 {
		t.bareQuoteLine = r.line
	}
	if t.multilineCellLine > 0 && t.bareQuoteLine > 0 {
		return newFatalFault(CodeInvalidCSV, "the quotes on line %d may join several lines into one prompt, as in CSV, "+
			"but those on line %d are not CSV; there, "+quotingRemedy, t.multilineCellLine, t.bareQuoteLine)
	}
	return nil
}

// checkWidth allows a row to omit trailing empty cells, as spreadsheets do. It rejects a row with a single cell,
// which is more likely a footer or the continuation of an unquoted multiline text.
func (t *table) checkWidth(r *record) *fault {
	switch width := r.width(); {
	case t.isHeaderGuessed: // different options may select a different header
		return nil
	case width > len(t.header):
		return newFault(
			CodeInvalidCSV,
			"the row has %d cells, but the header has %d; put text that holds %q in quotes",
			width,
			len(t.header),
			t.separator,
		)
	case len(r.cells) == 1 && len(t.header) > 1:
		return newFault(CodeInvalidCSV, "the row has one cell, but the header has %d; if it is a footer, remove it. "+
			"Otherwise separate cells with %q, and put text that holds a line break in quotes",
			len(t.header), t.separator)
	}
	return nil
}
