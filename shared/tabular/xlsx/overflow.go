package xlsx

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/barge/barge/shared/tabular"
)

// A text that is longer than MaxCellLength ends in a marker with a number. The row of the overflow sheet that has
// this number has the continuation, which may end in another marker. Rows can therefore be sorted or deleted.
const (
	overflowSheetName = "barge_overflow"
	markerStart       = " [continued in the sheet " + overflowSheetName + ", part "
	maxMarkerLength   = len(markerStart) + len("1048576]")
)

var markerPattern = regexp.MustCompile(regexp.QuoteMeta(markerStart) + `(\d{1,7})\]$`)

// FitsCell reports whether text has at most MaxCellLength UTF-16 code units, which is how Excel counts characters.
func FitsCell(text string) bool { return findPrefixEnd(text, MaxCellLength) == len(text) }

// findPrefixEnd returns the byte length of the longest prefix of text that has at most maxUnits code units.
func findPrefixEnd(text string, maxUnits int) int {
	if len(text) <= maxUnits {
		return len(text)
	}
	for index, r := range text {
		maxUnits -= utf16.RuneLen(r)
		if maxUnits < 0 {
			return index
		}
	}
	return len(text)
}

// findMarker returns the part number in the marker that ends text and the marker's offset, or an offset of -1.
func findMarker(text string) (partNumber, offset int) {
	tail := text[max(len(text)-maxMarkerLength, 0):]
	if !strings.HasSuffix(tail, "]") {
		return 0, -1
	}
	match := markerPattern.FindStringSubmatch(tail)
	if match == nil {
		return 0, -1
	}
	partNumber, _ = strconv.Atoi(match[1]) // the pattern has checked the digits
	return partNumber, len(text) - len(match[0])
}

// splitText returns the cell for text, and adds any continuations to parts. Text that itself ends like a marker
// gets one too, so that it is not taken for one.
func splitText(text string, parts *stringStore) (string, error) {
	var pieces []string
	for {
		_, markerOffset := findMarker(text)
		if markerOffset < 0 && FitsCell(text) {
			break
		}
		end := findPrefixEnd(text[:len(text)-1], MaxCellLength-maxMarkerLength) // no part is empty or a whole marker
		pieces = append(pieces, fmt.Sprintf("%s%s%d]", text[:end], markerStart, len(parts.ends)+len(pieces)+1))
		text = text[end:]
	}
	if pieces == nil {
		return text, nil
	}
	for _, piece := range append(pieces[1:], text) {
		if err := parts.add(piece); err != nil {
			return "", err
		}
	}
	return pieces[0], nil
}

// overflowStore holds the rows of the overflow sheet.
type overflowStore struct {
	parts   *stringStore
	indexes map[int]int // in parts, by part number
}

func (b *workbook) loadOverflows() error {
	index := slices.IndexFunc(b.sheets, func(sheet sheetEntry) bool { return sheet.Name == overflowSheetName })
	if index < 0 {
		return nil
	}
	store := b.overflows
	store.indexes = map[int]int{}
	return b.visitRows(b.sheets[index], func(row sheetRow) error {
		partNumber, err := strconv.Atoi(row.cells[0].value.Text)
		if err != nil || len(row.cells) == 1 {
			return nil //nolint:nilerr // the header has no number
		}
		store.indexes[partNumber] = len(store.parts.ends)
		return store.parts.add(row.cells[1].value.Text)
	})
}

// joinText returns the whole text of a cell. It fails if a continuation is missing, or the text exceeds maxBytes.
func (s *overflowStore) joinText(text string, maxBytes int64) (string, error) {
	var joined []byte
	for previousNumber := 0; ; {
		partNumber, offset := findMarker(text)
		if offset < 0 && joined == nil {
			return text, nil
		} else if offset < 0 {
			return string(append(joined, text...)), nil
		}
		index, exists := s.indexes[partNumber]
		if !exists || partNumber <= previousNumber {
			return "", tabular.Unsupportedf("the text continues in part %d of the sheet %s, which is missing",
				partNumber, overflowSheetName)
		}
		previousNumber = partNumber
		joined = append(joined, text[:offset]...)
		if int64(len(joined)) > maxBytes {
			return "", tabular.ErrRowTooLarge
		}
		var err error
		if text, err = s.parts.get(index); err != nil {
			return "", err
		}
	}
}
