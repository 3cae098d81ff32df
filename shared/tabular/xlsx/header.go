package xlsx

import (
	"slices"
	"strings"
)

// maxTitleRows is the number of non-empty rows that may precede the header.
const maxTitleRows = 20

// findHeader returns the index of the header among the first rows of a sheet. The rows above it are a title.
func findHeader(rows []sheetRow, usedColumns []string) int {
	for index, row := range rows {
		lacksColumn := func(name string) bool {
			return !slices.ContainsFunc(row.cells, func(c cell) bool { return isSameName(c.value.Text, name) })
		}
		if len(usedColumns) > 0 && !slices.ContainsFunc(usedColumns, lacksColumn) && canFollowTitle(rows, index) {
			return index
		}
	}
	var maxCellCount, lastColumnIndex int
	for _, row := range rows {
		maxCellCount = max(maxCellCount, len(row.cells))
		lastColumnIndex = max(lastColumnIndex, row.getLastColumnIndex())
	}
	// pandas leaves the header of its index column empty.
	return slices.IndexFunc(rows, func(row sheetRow) bool {
		return 2*len(row.cells) > maxCellCount || row.getLastColumnIndex() == lastColumnIndex
	})
}

// canFollowTitle reports whether rows[index] differs from the row above it, as a header does and a data row does not.
func canFollowTitle(rows []sheetRow, index int) bool {
	if index == 0 {
		return true
	}
	above := rows[index-1]
	return above.number+1 < rows[index].number || len(above.cells) < len(rows[index].cells) ||
		index == 1 && len(above.cells) == 1
}

func (r sheetRow) getLastColumnIndex() int { return r.cells[len(r.cells)-1].columnIndex }

func isSameName(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}
