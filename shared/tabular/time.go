package tabular

import (
	"strings"
	"time"

	"github.com/barge/barge/shared/batch"
)

const (
	clockLayout     = "15:04:05.999999999"
	timestampLayout = time.DateOnly + "T" + clockLayout
)

// FormatTime returns instant as a value of valueType, which is a date, time or timestamp.
func FormatTime(instant time.Time, valueType Type) Value {
	switch {
	case valueType.Kind == batch.ColumnDate:
		return NewString(instant.Format(time.DateOnly))
	case valueType.Kind == batch.ColumnTime:
		return NewString(instant.Format(clockLayout))
	case valueType.IsUTC:
		return NewString(instant.Format(time.RFC3339Nano))
	}
	return NewString(instant.Format(timestampLayout))
}

// ParseTime reverses FormatTime, and returns the kind that text has. A time of day is on 1970-01-01.
func ParseTime(text string) (_ time.Time, _ batch.ColumnKind, isValid bool) {
	layout := timestampLayout
	kind := batch.ColumnTimestamp
	switch {
	case strings.IndexByte(text, ':') == len("15"):
		text = "1970-01-01T" + text
		kind = batch.ColumnTime
	case len(text) == len(time.DateOnly):
		layout = time.DateOnly
		kind = batch.ColumnDate
	}
	instant, err := time.Parse(layout, strings.TrimSuffix(text, "Z"))
	return instant, kind, err == nil
}
