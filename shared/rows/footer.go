package rows

import (
	"bytes"
	"regexp"
	"slices"
)

const (
	maxFooterRows  = 4
	historyRows    = 3 * maxFooterRows
	maxFooterBytes = 120
)

// footerText matches the first cell of the lines that reports put under their data.
var footerText = regexp.MustCompile(`(?i)^[\s(*#-]*(` +
	`((grand |sub-? ?)?(totals?|totale|totaal|summe|gesamt|suma?|count|average|mean|rows|records)` +
	`|合计|合計|总计|итого)` +
	`( (rows|records|count|items))?[\s:=]*([\d.,]+( \pL+)?)?[\s.)*]*$` +
	`|total( \pL+){1,3} ?: *[\d.,]+$` +
	`|[\d.,]+ (rows?|records?|row\(s\))( (affected|selected|exported|returned|found|in set.*|(in )?total))?[\s.)]*$` +
	`|page \d+( ?(of|/) ?\d+)?$` +
	`|end( of (the )?(report|file|list|data|export|table))?[\s*-]*$` +
	`|(report )?(generated|exported|printed|downloaded|last updated)(:| (on|by|at|from)\b| \d)` +
	`|(data )?sources?: |©|copyright (©|\(c\)|\d{4})|confidential( information)?( ?[-–:].*)?$` +
	")|^(```|[-=_*]{3,})$")

// rowOutline is what footer detection needs of a row.
type rowOutline struct {
	line        int
	firstCell   []byte // the first non-blank cell, truncated to maxFooterBytes+1
	filledCount int
	followsGap  bool // an empty row precedes it
	isSkipped   bool
}

// rowHistory holds the last rows of a delimited file.
type rowHistory struct {
	ring     [historyRows]rowOutline
	rowCount int
	gapCount int
	endLine  int // of the latest row
}

// addRow records r, which ends on endLine.
func (h *rowHistory) addRow(r *record, endLine int, isSkipped bool) {
	row := &h.ring[h.rowCount%historyRows]
	*row = rowOutline{
		line: r.line, firstCell: row.firstCell[:0], isSkipped: isSkipped,
		followsGap: h.rowCount > 0 && r.line > h.endLine+1,
	}
	for _, c := range r.cells {
		if c.isBlank() {
			continue
		}
		if row.filledCount == 0 {
			row.firstCell = append(row.firstCell, c.text[:min(len(c.text), maxFooterBytes+1)]...)
		}
		row.filledCount++
	}
	if row.followsGap {
		h.gapCount++
	}
	h.rowCount++
	h.endLine = endLine
}

// listRows returns the recorded rows in order.
func (h *rowHistory) listRows() []rowOutline {
	if h.rowCount <= historyRows {
		return h.ring[:h.rowCount]
	}
	oldest := h.rowCount % historyRows
	return slices.Concat(h.ring[oldest:], h.ring[:oldest])
}

func (r rowOutline) hasFooterText() bool {
	return len(r.firstCell) <= maxFooterBytes && footerText.Match(bytes.Trim(r.firstCell, cellPadding))
}

// findFooter returns the last rows if they differ from the data above them: by
// their wording, or by an empty row above them and fewer cells.
func (h *rowHistory) findFooter() []rowOutline {
	rows := h.listRows()
	for start := max(1, len(rows)-maxFooterRows); start < len(rows); start++ {
		data := rows[:start]
		footer := rows[start:]
		if slices.ContainsFunc(data, rowOutline.hasFooterText) {
			return nil
		}
		minFilled := slices.MinFunc(data, func(a, b rowOutline) int { return a.filledCount - b.filledCount }).filledCount
		isSparse := func(r rowOutline) bool { return r.filledCount < minFilled }
		isLikeData := func(r rowOutline) bool { return !isSparse(r) && !r.hasFooterText() }
		if slices.ContainsFunc(footer, isLikeData) {
			continue
		}
		isSeparated := len(data) > 1 && footer[0].followsGap && h.gapCount == 1 && !footer[0].isSkipped
		if isSeparated || footer[0].hasFooterText() {
			return footer
		}
	}
	return nil
}

// checkNoFooter rejects a file that ends in a footer.
func (p *parser) checkNoFooter(history *rowHistory) {
	footer := history.findFooter()
	if footer == nil {
		return
	}
	p.addProblem(footer[0].line, newFault(CodeAmbiguousInput, "%s may be a footer, or one of the rows; remove the lines "+
		"from here on, or stop before them with --limit %d (in the API: limit). "+
		"To send it, move it above the other rows",
		quoteText(bytes.Trim(footer[0].firstCell, cellPadding)), p.RowsBefore+p.summary.Rows-len(footer)))
}
