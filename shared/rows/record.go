package rows

import (
	"bytes"
	"slices"
)

// record is one row of a delimited file.
type record struct {
	line  int
	cells []cell

	spansLines       bool // a quoted cell holds a line break
	hasBareQuote     bool // a quote was treated as text, which RFC 4180 does not allow
	hasUnclosedQuote bool // an opening quote has no valid closing quote
	// hasSecondCell is true if a record read with noSeparator starts with a quoted
	// cell that a separator follows, as in a table.
	hasSecondCell bool
	fault         *fault
}

type cell struct {
	text            []byte
	isQuoted        bool
	hasLeadingSpace bool
}

// cellPadding is the characters that spreadsheets write for empty cells.
const cellPadding = " ,;\t"

func (r *record) isEmpty() bool {
	if len(r.cells) == 1 && len(bytes.TrimLeft(r.cells[0].text, cellPadding)) == 0 {
		return true
	}
	return r.width() == 0
}

// width returns the number of cells, excluding trailing blank ones.
func (r *record) width() int {
	width := len(r.cells)
	for width > 0 && r.cells[width-1].isBlank() {
		width--
	}
	return width
}

func (c cell) isBlank() bool { return len(bytes.TrimSpace(c.text)) == 0 }

// isSpaced reports whether a space follows each separator.
func (r *record) isSpaced() bool {
	for _, c := range r.cells[1:] {
		if len(c.text) > 0 && !c.hasLeadingSpace && !c.isQuoted {
			return false
		}
	}
	return len(r.cells) > 1
}

func (r *record) hasColumn(name string) bool {
	return slices.ContainsFunc(r.cells, func(c cell) bool {
		unescaped := unescapeFormula(c.text)
		isEscaped := len(unescaped) < len(c.text)
		return matchesPath(c.text, name) || isEscaped && matchesColumn(unescaped, name) && r.isResultHeader()
	})
}

func (r *record) hasColumns(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !r.hasColumn(name) })
}

func (r *record) hasIDColumn() bool { return r.hasColumn("custom_id") || r.hasColumn("id") }

func (r *record) hasOnlyNames() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return sentencePattern.Match(bytes.TrimSpace(c.text)) })
}

func (r *record) countFilledCells() int {
	filled := 0
	for _, c := range r.cells {
		if !c.isBlank() {
			filled++
		}
	}
	return filled
}
