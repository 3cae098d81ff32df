package rows

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
)

const (
	maxSampleRecords = 60
	maxTitleRows     = 30
)

var separators = []byte{'\t', ';', ',', '|'}

// layout is the separator and the header position of a delimited file.
type layout struct {
	separator       byte // noSeparator for one column
	headerLine      int  // 0 for a list of prompts with no header
	isHeaderGuessed bool // the header lacks the columns that the options need
	columnCount     int  // set only for Options.NoHeader

	// For a list with no header:
	firstLine int    // the line of the first prompt
	padding   []byte // the empty cells that end each line
}

// sample is the first records of a file, as read with one separator.
type sample struct {
	separator byte
	records   []record
}

// chooseLayout detects the layout of the input, subject to the options.
func (p *parser) chooseLayout() (layout, *fault) {
	if p.Options.NoHeader {
		return findHeaderlessLayout(p.text, p.builder.listPromptColumns())
	}
	found, f := findLayout(p.text, p.builder.listPromptColumns(), p.builder.hasExplicitColumns())
	if found.headerLine == 0 {
		f = cmp.Or(p.checkNotDocument(), f)
	}
	return found, f
}

// findLayout searches for a header that has requestedColumns. If there is none, it distinguishes a table, which is
// then rejected, from a list of prompts. hasExplicitColumns is true if the options name the columns.
func findLayout(t *decodedInput, requestedColumns []string, hasExplicitColumns bool) (layout, *fault) {
	samples := readSamples(t)
	unsplit := readSample(t, noSeparator)
	listHeaderIndex := slices.IndexFunc(unsplit.records, func(r record) bool { return r.hasColumns(requestedColumns) })

	var found layout
	for _, s := range samples {
		index := s.findHeader(requestedColumns, hasExplicitColumns)
		// A one-column header above this record takes precedence, unless the record has an id column.
		if index < 0 ||
			listHeaderIndex >= 0 && unsplit.records[listHeaderIndex].line < s.records[index].line &&
				!s.records[index].hasIDColumn() {
			continue
		}
		if line := s.records[index].line; found.headerLine == 0 || line < found.headerLine {
			found = layout{separator: s.separator, headerLine: line}
		}
	}
	switch {
	case found.headerLine > 0:
		return found, nil
	case listHeaderIndex == 0:
		return layout{headerLine: unsplit.records[0].line}, nil
	}
	for _, s := range samples {
		if index := s.findTable(); index >= 0 {
			return layout{separator: s.separator, headerLine: s.records[index].line, isHeaderGuessed: true}, nil
		}
	}
	return unsplit.findListLayout(listHeaderIndex, hasExplicitColumns)
}

// readSamples returns a sample for each separator that occurs in the head of t.
func readSamples(t *decodedInput) []sample {
	var samples []sample
	for _, separator := range separators {
		if bytes.IndexByte(t.head, separator) >= 0 {
			samples = append(samples, readSample(t, separator))
		}
	}
	return samples
}

func readSample(t *decodedInput, separator byte) sample {
	s := sample{separator: separator}
	head := &decodedInput{source: &limitedReader{}, head: t.head, isHeadComplete: true}
	reader := head.newRecordReader(separator, 2*headBytes)
	for reader.next() {
		cloned := reader.record
		cloned.cells = slices.Clone(cloned.cells)
		for i, c := range cloned.cells {
			cloned.cells[i].text = bytes.Clone(c.text)
		}
		s.records = append(s.records, cloned)
		if len(s.records) == maxSampleRecords {
			return s
		}
	}
	if !t.isHeadComplete && len(s.records) > 1 { // the last record of the head is truncated
		cut := slices.IndexFunc(s.records, func(r record) bool { return r.hasUnclosedQuote })
		if cut < 1 {
			cut = len(s.records) - 1
		}
		s.records = s.records[:cut]
	}
	return s
}

// findHeader returns the index of the record that has requestedColumns, or -1.
func (s sample) findHeader(requestedColumns []string, hasExplicitColumns bool) int {
	paddedIndex := -1
	for index, r := range s.records[:min(len(s.records), maxTitleRows)] {
		isAsWide := func(below record) bool { return len(below.cells) >= r.width() }
		switch {
		case len(r.cells) < 2 || !r.hasColumns(requestedColumns):
		case r.countFilledCells() == 1: // a header or a title, padded with empty cells
			if paddedIndex < 0 && (index == 0 || s.records[index-1].countFilledCells() == 1) {
				paddedIndex = index
			}
		case r.hasIDColumn():
			return index
		case s.followsTableRow(index):
			// A data row below the actual header, in which a value equals a requested column name.
		case hasExplicitColumns || s.isTabular(r) || r.hasOnlyNames() && s.mostRecordsBelowMatch(index, isAsWide):
			return index
		}
	}
	return paddedIndex
}

// followsTableRow reports whether the record at index is directly below a tabular record that has at least as
// many filled cells.
func (s sample) followsTableRow(index int) bool {
	if index == 0 {
		return false
	}
	above := s.records[index-1]
	r := s.records[index]
	return above.line == r.line-1 && above.countFilledCells() >= r.countFilledCells() && s.isTabular(above)
}

// findTable returns the index of the header of a table, or -1 for prose.
func (s sample) findTable() int {
	for index, r := range s.records[:min(len(s.records), maxTitleRows)] {
		hasUnnamedIndexColumn := index == 0 && r.width() == 2
		if r.countFilledCells() < 2 && !hasUnnamedIndexColumn {
			continue
		}
		rowsBelow := len(s.records) - index - 1
		hasUniformWidth := s.mostRecordsBelowMatch(
			index,
			func(b record) bool { return len(b.cells) == len(r.cells) && s.isTabular(b) },
		)
		split := s.mostRecordsBelowMatch(index, func(b record) bool { return len(b.cells) > 1 })
		switch named := r.hasOnlyNames(); {
		case named && (s.isTabular(r) || r.hasIDColumn()) && index == 0 && split,
			index == 0 && r.cells[0].isQuoted && r.cells[1].isQuoted && !r.cells[1].hasLeadingSpace,
			named && hasUniformWidth && rowsBelow > 0,
			s.isTabular(r) && hasUniformWidth && rowsBelow > index:
			return index
		}
	}
	if len(s.records) > 1 && s.isTabular(s.records[0]) && s.mostRecordsBelowMatch(0, s.hasSeveralCells) {
		return 0
	}
	return -1
}

// hasSeveralCells reports whether r is tabular, or is as wide as a tabular first
// record but ends in empty cells.
func (s sample) hasSeveralCells(r record) bool {
	first := s.records[0]
	return s.isTabular(r) || len(r.cells) == len(first.cells) && r.width() < len(r.cells) && s.isTabular(first)
}

// mostRecordsBelowMatch reports whether matches is true for most records after index, or there are none.
func (s sample) mostRecordsBelowMatch(index int, matches func(record) bool) bool {
	below := s.records[index+1:]
	matchCount := 0
	for _, r := range below {
		if matches(r) {
			matchCount++
		}
	}
	return 2*matchCount > len(below) || len(below) == 0
}

var (
	thousandsGroupPattern = regexp.MustCompile(`^\d{3}(\D|$)`)
	// sentencePattern matches text that is not a column name: five or more words, a clause, or a sentence.
	sentencePattern = regexp.MustCompile(`(?i)(\S+\s+){4}\S|^(and|or|but) |[.?!]$`)
)

// isTabular reports whether r has a separator that would not occur in prose: one that has no space after it, is
// outside brackets, and is not inside a number.
func (s sample) isTabular(r record) bool {
	brackets := 0
	for i := 1; i < r.width(); i++ {
		before := r.cells[i-1]
		after := r.cells[i]
		for _, pair := range []string{"()", "[]", "{}"} {
			brackets += bytes.Count(before.text, []byte(pair[:1])) - bytes.Count(before.text, []byte(pair[1:]))
		}
		switch {
		case before.isQuoted && after.isQuoted:
			return true
		case i == 1 && before.isBlank():
		case s.separator == '\t':
			return true
		case brackets > 0, after.hasLeadingSpace:
		case s.separator == ',' && endsInDigit(before.text) && thousandsGroupPattern.Match(after.text):
		default:
			return true
		}
	}
	return false
}

func endsInDigit(text []byte) bool {
	return len(text) > 0 && '0' <= text[len(text)-1] && text[len(text)-1] <= '9'
}
