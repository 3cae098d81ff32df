package xlsx

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

const (
	millisecondsPerDay = 24 * 60 * 60 * 1000
	// unixEpochSerial is the serial number of 1970-01-01. Below firstReliableSerial it is off by one, because Excel
	// counts a 29 February 1900.
	unixEpochSerial     = 25_569
	firstReliableSerial = 61
	maxSerial           = 2_958_465 // 9999-12-31
	serialOffset1904    = 1462
	maxFormatLength     = 255
)

// builtInFormats are the formats that a workbook uses by their id, without defining them. Dates follow the locale
// of the viewer, so they have ISO codes here.
var builtInFormats = map[int]string{
	1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00",
	14: dateFormat, 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm",
	21: "h:mm:ss", 22: "yyyy-mm-dd h:mm", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0",
	// Chinese, Japanese and Korean locales have these.
	27: dateFormat, 28: dateFormat, 29: dateFormat, 30: dateFormat, 31: dateFormat, 32: timeFormat, 33: timeFormat,
	36: dateFormat, 50: dateFormat, 51: dateFormat, 54: dateFormat, 57: dateFormat, 58: dateFormat,
}

const (
	dateFormat      = "yyyy-mm-dd"
	timeFormat      = "hh:mm:ss"
	timestampFormat = dateFormat + " " + timeFormat
)

var (
	// formatLiterals matches what is not a placeholder: quoted or escaped text, padding, colors and locales.
	formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p`)
	elapsedTime    = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	// digitMask matches the formats of postal codes, phone numbers and ids, such as 00000 and 000-00-0000.
	digitMask = regexp.MustCompile(`^[(]?0[0() -]*0$`)
)

// numberFormat is how a cell displays its number.
type numberFormat struct {
	code string           // "" for General
	kind batch.ColumnKind // of a date, time or timestamp; otherwise ColumnNull
	mask string           // see digitMask
}

func parseNumberFormat(code string) numberFormat {
	lowerCode := strings.ToLower(code)
	if lowerCode == "general" || code == "@" || len(code) > maxFormatLength {
		return numberFormat{}
	}
	format := numberFormat{code: code}
	placeholders := formatLiterals.ReplaceAllString(lowerCode, "")
	hasClock := strings.ContainsAny(placeholders, "hs")
	mask := strings.NewReplacer(`\`, "", `"`, "").Replace(code)
	switch {
	case elapsedTime.MatchString(lowerCode): // a duration stays a number of days
	case strings.ContainsAny(placeholders, "yd") && hasClock:
		format.kind = batch.ColumnTimestamp
	case hasClock:
		format.kind = batch.ColumnTime
	case strings.ContainsAny(placeholders, "ymd"):
		format.kind = batch.ColumnDate
	case digitMask.MatchString(mask):
		format.mask = mask
	}
	return format
}

func (b *workbook) loadFormats(partPath string) error {
	type formatElement struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var part struct {
		Formats []formatElement `xml:"numFmts>numFmt"`
		Styles  []formatElement `xml:"cellXfs>xf"`
	}
	if err := b.decodePart(partPath, &part); err != nil {
		return err
	}
	formats := map[int]numberFormat{}
	for id, code := range builtInFormats {
		formats[id] = parseNumberFormat(code)
	}
	for _, element := range part.Formats {
		formats[element.ID] = parseNumberFormat(element.Code)
	}
	for _, style := range part.Styles {
		b.formats = append(b.formats, formats[style.ID])
	}
	return nil
}

// applyMask fills the zeros of mask with digits, from the right.
func applyMask(mask, digits string) string {
	text := []byte(mask)
	for index := len(text) - 1; index >= 0 && digits != ""; index-- {
		if text[index] == '0' {
			text[index] = digits[len(digits)-1]
			digits = digits[:len(digits)-1]
		}
	}
	return digits + string(text)
}

// convertSerial returns the cell for serial, a number of days in a format of that kind. The kind is widened if it
// would hide a part of the value. isValid is false if serial is no date.
func convertSerial(serial float64, kind batch.ColumnKind, is1904 bool) (_ cell, isValid bool) {
	switch {
	case serial < 0 || serial >= maxSerial+1-serialOffset1904 && is1904 || serial >= maxSerial+1:
		return cell{}, false
	case kind == batch.ColumnTime && serial < 1:
	case is1904:
		serial += serialOffset1904
	case serial < firstReliableSerial-1:
		serial++
	}
	milliseconds := int64(math.Round(serial * millisecondsPerDay))
	if kind == batch.ColumnDate && milliseconds%millisecondsPerDay != 0 || kind == batch.ColumnTime && serial >= 1 {
		kind = batch.ColumnTimestamp
	}
	return newTimeCell(time.UnixMilli(milliseconds-unixEpochSerial*millisecondsPerDay).UTC(), kind), true
}

func newTimeCell(instant time.Time, kind batch.ColumnKind) cell {
	valueType := tabular.Type{Kind: kind}
	if kind != batch.ColumnDate {
		valueType.Scale = 6
	}
	return cell{value: tabular.FormatTime(instant, valueType), valueType: valueType}
}

// toSerial reverses convertSerial. isValid is false if a workbook cannot hold instant exactly.
func toSerial(instant time.Time, kind batch.ColumnKind) (serial float64, isValid bool) {
	milliseconds := instant.UnixMilli()
	if kind != batch.ColumnTime {
		milliseconds += unixEpochSerial * millisecondsPerDay
	}
	serial = float64(milliseconds) / millisecondsPerDay
	return serial, instant.Nanosecond()%1e6 == 0 && (kind == batch.ColumnTime || serial >= firstReliableSerial)
}
