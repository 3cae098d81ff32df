package parquet

import (
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

const (
	secondsPerDay  = 24 * 60 * 60
	julianEpochDay = 2_440_588 // of 1970-01-01
	maxYear        = 9999
)

var (
	int96Type   = tabular.Type{Kind: batch.ColumnTimestamp, Size: 96, Scale: 9}
	unitByScale = map[int]parquet.TimeUnit{3: parquet.Millisecond, 6: parquet.Microsecond, 9: parquet.Nanosecond}
)

func newTimeType(kind batch.ColumnKind, unit format.TimeUnit, isUTC bool) tabular.Type {
	valueType := tabular.Type{Kind: kind, Scale: 9, IsUTC: isUTC}
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		valueType.Scale = 3
	case *format.MicroSeconds:
		valueType.Scale = 6
	}
	return valueType
}

// newTimeDecoder leaves a value that has no text form, such as DuckDB's infinity, as the stored integer.
func newTimeDecoder(valueType tabular.Type) (tabular.Type, decoder) {
	unitsPerSecond := int64(math.Pow10(valueType.Scale))
	return valueType, func(value parquet.Value) (tabular.Value, error) {
		count := getInteger(value)
		if valueType.Kind == batch.ColumnDate {
			count *= secondsPerDay
		}
		instant := time.Unix(count/unitsPerSecond, count%unitsPerSecond*(1e9/unitsPerSecond)).UTC()
		isOutsideDay := valueType.Kind == batch.ColumnTime && (count < 0 || instant.Unix() >= secondsPerDay)
		if isOutsideDay || instant.Year() < 0 || instant.Year() > maxYear {
			return decodeInt(value)
		}
		return tabular.FormatTime(instant, valueType), nil
	}
}

func newTimeEncoder(valueType tabular.Type) (parquet.Node, encoder) {
	if valueType.Size == int96Type.Size {
		return parquet.Leaf(parquet.Int96Type), encodeInt96
	}
	var node parquet.Node
	switch valueType.Kind {
	case batch.ColumnTime:
		node = parquet.TimeAdjusted(unitByScale[valueType.Scale], valueType.IsUTC)
	case batch.ColumnTimestamp:
		node = parquet.TimestampAdjusted(unitByScale[valueType.Scale], valueType.IsUTC)
	default:
		node = parquet.Date()
	}
	kind := node.Type().Kind()
	unitsPerSecond := int64(math.Pow10(valueType.Scale))
	return node, func(text string) (parquet.Value, bool) {
		instant, _, isValid := tabular.ParseTime(text)
		if !isValid {
			count, err := strconv.ParseInt(text, 10, 64)
			return newInteger(kind, count), err == nil
		}
		count := instant.Unix()*unitsPerSecond + int64(instant.Nanosecond())/(1e9/unitsPerSecond)
		if valueType.Kind == batch.ColumnDate {
			count /= secondsPerDay
		}
		return newInteger(kind, count), true
	}
}

// decodeInt96 converts Spark's and Impala's timestamp: the nanoseconds of the day, and the Julian day.
func decodeInt96(value parquet.Value) (tabular.Value, error) {
	words := value.Int96()
	instant := time.Unix((int64(words[2])-julianEpochDay)*secondsPerDay, int64(words[1])<<32|int64(words[0]))
	return tabular.FormatTime(instant.UTC(), int96Type), nil
}

func encodeInt96(text string) (parquet.Value, bool) {
	instant, _, isValid := tabular.ParseTime(text)
	midnight := instant.Truncate(secondsPerDay * time.Second)
	nanoseconds := instant.Sub(midnight)
	day := midnight.Unix()/secondsPerDay + julianEpochDay
	return parquet.Int96Value(deprecated.Int96{uint32(nanoseconds), uint32(nanoseconds >> 32), uint32(day)}), isValid
}
