package xlsx

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/barge/barge/shared/tabular"
)

const maxMergedRanges = 2 * MaxRows

var mergeElement = regexp.MustCompile(`^(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+):([A-Z]+\d+)["']`)

type position struct{ columnIndex, rowNumber int }

// mergedCells repeats the value of a merged range in each row that it spans, as users see it.
type mergedCells struct {
	lastRows map[position]int // by the first cell of each range
	open     []mergedValue    // the ranges that have begun
}

type mergedValue struct {
	cell
	lastRow int
}

// loadMergedCells scans the tags of a sheet, because the ranges follow the rows. It thereby verifies the checksum.
func (b *workbook) loadMergedCells(sheet sheetEntry) (*mergedCells, error) {
	part, err := b.openPart(sheet.path)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	m := &mergedCells{lastRows: map[position]int{}}
	tags := bufio.NewReader(part)
	for len(m.lastRows) <= maxMergedRanges {
		tag, err := tags.ReadSlice('<')
		if errors.Is(err, io.EOF) {
			return m, nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if bytes.Contains(tag, []byte("mergeCell")) {
			m.addRange(tag)
		}
	}
	return nil, tabular.Unsupportedf("the sheet has more than %d merged ranges", maxMergedRanges)
}

func (m *mergedCells) addRange(tag []byte) {
	match := mergeElement.FindSubmatch(tag)
	if match == nil {
		return
	}
	var first position
	first.columnIndex, first.rowNumber = parseReference(string(match[1]))
	if _, lastRow := parseReference(string(match[2])); lastRow > first.rowNumber {
		m.lastRows[first] = lastRow
	}
}

// fillRow adds to row the values of the ranges that began above it.
func (m *mergedCells) fillRow(row *sheetRow) {
	if len(m.lastRows) == 0 {
		return
	}
	m.open = slices.DeleteFunc(m.open, func(merged mergedValue) bool { return merged.lastRow < row.number })
	for _, merged := range m.open {
		index, exists := slices.BinarySearchFunc(row.cells, merged.columnIndex, func(c cell, columnIndex int) int {
			return c.columnIndex - columnIndex
		})
		if !exists {
			row.cells = slices.Insert(row.cells, index, merged.cell)
		}
	}
	for _, c := range row.cells {
		lastRow, isFirst := m.lastRows[position{columnIndex: c.columnIndex, rowNumber: row.number}]
		if isFirst && len(m.open) < MaxColumns { // more would overlap
			m.open = append(m.open, mergedValue{cell: c, lastRow: lastRow})
		}
	}
}
