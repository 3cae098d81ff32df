package rows

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/barge/barge/shared/formula"
)

// This file reads a result table: a CSV file that Barge wrote.

var resultColumn = regexp.MustCompile(`^barge_(id|status|answer|request_hash)$`)

// isResultHeader reports whether r is the header of a result table.
func (r *record) isResultHeader() bool {
	var names []string
	for _, c := range r.cells {
		names = append(names, string(bytes.TrimSpace(c.text)))
	}
	return slices.ContainsFunc(names, resultColumn.MatchString) || len(findColumnPrefixes(names)) > 0
}

// decodeCell removes the formula guard from a cell of a result table. In any
// other file, a leading apostrophe is the user's.
func (t *table) decodeCell(text []byte) []byte {
	if t.isResultTable {
		return unescapeFormula(text)
	}
	return text
}

func unescapeFormula(text []byte) []byte {
	if len(text) == 0 || text[0] != '\'' {
		return text
	}
	return []byte(formula.Unescape(string(text)))
}
