package xlsx

import (
	"encoding/json/jsontext"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// cell is a cell that has a value, or a formula without one.
type cell struct {
	columnIndex int
	value       tabular.Value
	valueType   tabular.Type
}

// sheetRow is a row that has at least one cell.
type sheetRow struct {
	number int
	cells  []cell // in the order of their columns
}

// sheetReader reads the rows of a sheet as they are stored.
type sheetReader struct {
	*tokenReader
	book      *workbook
	rowNumber int
}

func (b *workbook) openSheet(sheet sheetEntry) (*sheetReader, error) {
	tokens, err := b.openTokens(sheet.path)
	if err != nil {
		return nil, err
	}
	return &sheetReader{tokenReader: tokens, book: b}, nil
}

// visitRows stops without an error if visit returns io.EOF.
func (b *workbook) visitRows(sheet sheetEntry, visit func(sheetRow) error) error {
	reader, err := b.openSheet(sheet)
	if err != nil {
		return err
	}
	defer reader.Close()
	for err == nil {
		var row sheetRow
		if row, err = reader.readRow(); err == nil {
			err = visit(row)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("sheet %.80q: %w", sheet.Name, err)
}

// readRow returns the next row that is not empty, or io.EOF.
func (s *sheetReader) readRow() (sheetRow, error) {
	for {
		start, err := s.findItem("row", "sheetData")
		if err != nil {
			return sheetRow{}, err
		}
		number, _ := strconv.Atoi(getAttribute(start, "r")) // it is optional
		s.rowNumber = max(number, s.rowNumber+1)
		if s.rowNumber > MaxRows {
			return sheetRow{}, fmt.Errorf("the row number %d is above %d", s.rowNumber, MaxRows)
		}
		cells, err := s.readCells()
		if err != nil || len(cells) > 0 {
			return sheetRow{number: s.rowNumber, cells: cells}, err
		}
	}
}

func (s *sheetReader) readCells() (cells []cell, err error) {
	bytesLeft := s.book.options.MaxRowBytes
	for columnIndex := 0; ; columnIndex++ {
		start, err := s.findChild("c", "row")
		if errors.Is(err, io.EOF) {
			return cells, nil
		} else if err != nil {
			return nil, err
		}
		statedIndex, _ := parseReference(getAttribute(start, "r")) // it is optional
		columnIndex = max(columnIndex, statedIndex)
		if columnIndex >= MaxColumns {
			return nil, fmt.Errorf("row %d has more than %d columns", s.rowNumber, MaxColumns)
		}
		c, exists, err := s.readCell(start)
		bytesLeft -= int64(len(c.value.Text))
		if err == nil && bytesLeft < 0 {
			err = tabular.ErrRowTooLarge
		}
		if err != nil {
			return nil, fmt.Errorf("cell %s: %w", formatReference(columnIndex, s.rowNumber), err)
		}
		if exists {
			c.columnIndex = columnIndex
			cells = append(cells, c)
		}
	}
}

// readCell returns a cell with a null value for a formula whose result is not stored.
func (s *sheetReader) readCell(start xml.StartElement) (_ cell, exists bool, err error) {
	cellType := getAttribute(start, "t")
	styleIndex, _ := strconv.Atoi(getAttribute(start, "s")) // it is optional
	content, err := s.readContent("c")
	text := content.text
	switch {
	case err != nil || text == "":
		return cell{}, content.hasFormula && (cellType != "str" || !content.hasValue), err
	case cellType == "b":
		return newCell(tabular.Value{Text: strconv.FormatBool(text == "1" || text == "true")}), true, nil
	case cellType == "d":
		if instant, kind, isValid := tabular.ParseTime(text); isValid {
			return newTimeCell(instant, kind), true, nil
		}
	case cellType == "s":
		stringIndex, err := strconv.Atoi(text)
		if err != nil {
			return cell{}, false, errors.New("the index of its text is not an integer")
		}
		text, err = s.book.strings.get(stringIndex)
		return newCell(tabular.NewString(text)), text != "", err
	case cellType == "n" || cellType == "":
		c, err := s.book.convertNumber(strings.TrimSpace(text), styleIndex)
		return c, true, err
	}
	return newCell(tabular.NewString(text)), true, nil
}

func newCell(value tabular.Value) cell {
	return cell{value: value, valueType: tabular.InferType(value)}
}

func (b *workbook) convertNumber(text string, styleIndex int) (cell, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return cell{}, errors.New("its number is invalid")
	}
	var format numberFormat
	if styleIndex >= 0 && styleIndex < len(b.formats) {
		format = b.formats[styleIndex]
	}
	if format.kind != batch.ColumnNull {
		if c, isDate := convertSerial(number, format.kind, b.is1904); isDate {
			c.valueType.NumberFormat = format.code
			return c, nil
		}
		format = numberFormat{}
	}
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
		text = strconv.FormatInt(integer, 10)
	} else {
		text = string(jsontext.AppendFloat(nil, number, 64)) // Excel stores 1.1 as 1.1000000000000001
	}
	if format.mask != "" && strings.Trim(text, "0123456789") == "" {
		return newCell(tabular.NewString(applyMask(format.mask, text))), nil
	}
	c := newCell(tabular.Value{Text: text})
	c.valueType.NumberFormat = format.code
	return c, nil
}

// parseReference returns the column index and the row number of a reference such as B7.
func parseReference(reference string) (columnIndex, rowNumber int) {
	digits := strings.TrimLeft(reference, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	for _, letter := range reference[:len(reference)-len(digits)] {
		columnIndex = min(columnIndex*26+int(letter-'A')+1, MaxColumns+1)
	}
	rowNumber, _ = strconv.Atoi(digits) // 0 if there is none
	return columnIndex - 1, rowNumber
}

func formatReference(columnIndex, rowNumber int) string {
	return formatColumnLetters(columnIndex) + strconv.Itoa(rowNumber)
}

func formatColumnLetters(columnIndex int) string {
	letter := string(rune('A' + columnIndex%26))
	if columnIndex < 26 {
		return letter
	}
	return formatColumnLetters(columnIndex/26-1) + letter
}
