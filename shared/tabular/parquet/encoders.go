package parquet

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
	"uuid"

	"github.com/parquet-go/parquet-go"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// encoder converts the Text of a tabular.Value that is not null, and reports whether it has the column's type.
type encoder func(text string) (_ parquet.Value, isValid bool)

// selectEncoder returns the schema node and the encoder of a leaf column.
func selectEncoder(valueType tabular.Type) (parquet.Node, encoder) {
	switch valueType.Kind {
	case batch.ColumnBool:
		return parquet.Leaf(parquet.BooleanType), encodeBool
	case batch.ColumnInt, batch.ColumnUint:
		return newIntegerEncoder(valueType)
	case batch.ColumnFloat:
		if valueType.Size == 32 {
			return parquet.Leaf(parquet.FloatType), encodeFloat32
		}
		return parquet.Leaf(parquet.DoubleType), encodeFloat64
	case batch.ColumnDecimal:
		return newDecimalEncoder(valueType)
	case batch.ColumnDate, batch.ColumnTime, batch.ColumnTimestamp:
		return newTimeEncoder(valueType)
	case batch.ColumnBinary:
		return newBinaryEncoder(valueType.Size)
	case batch.ColumnInterval:
		node := parquet.IntervalNode()
		_, encode := newBinaryEncoder(node.Type().Length())
		return node, encode
	case batch.ColumnUUID:
		return parquet.UUID(), encodeUUID
	case batch.ColumnJSON:
		return parquet.JSON(), encodeString
	default:
		return parquet.String(), encodeString
	}
}

func encodeString(text string) (parquet.Value, bool) {
	if !utf8.ValidString(text) { // much faster than ToValidUTF8 on valid text
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	return parquet.ByteArrayValue([]byte(text)), true
}

func encodeBool(text string) (parquet.Value, bool) {
	return parquet.BooleanValue(text == "true"), text == "true" || text == "false"
}

func encodeFloat32(text string) (parquet.Value, bool) {
	number, err := strconv.ParseFloat(text, 32)
	return parquet.FloatValue(float32(number)), err == nil
}

func encodeFloat64(text string) (parquet.Value, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return parquet.DoubleValue(number), err == nil
}

func encodeUUID(text string) (parquet.Value, bool) {
	id, err := uuid.Parse(text)
	return parquet.FixedLenByteArrayValue(id[:]), err == nil
}

// newBinaryEncoder stores values of any length if fixedLength is 0.
func newBinaryEncoder(fixedLength int) (parquet.Node, encoder) {
	columnType := parquet.ByteArrayType
	if fixedLength > 0 {
		columnType = parquet.FixedLenByteArrayType(fixedLength)
	}
	return parquet.Leaf(columnType), func(text string) (parquet.Value, bool) {
		data, err := base64.StdEncoding.DecodeString(text)
		return columnType.Kind().Value(data), err == nil && (fixedLength == 0 || len(data) == fixedLength)
	}
}

func newIntegerEncoder(valueType tabular.Type) (parquet.Node, encoder) {
	bitSize := 8
	for bitSize < min(valueType.Size, 64) {
		bitSize *= 2
	}
	kind := parquet.Int(bitSize).Type().Kind()
	if valueType.Kind == batch.ColumnUint {
		return parquet.Uint(bitSize), func(text string) (parquet.Value, bool) {
			number, err := strconv.ParseUint(text, 10, bitSize)
			return newInteger(kind, int64(number)), err == nil
		}
	}
	return parquet.Int(bitSize), func(text string) (parquet.Value, bool) {
		integer, err := strconv.ParseInt(text, 10, bitSize)
		if err == nil {
			return newInteger(kind, integer), true
		}
		// To JSON Schema, 7.0 and 1e3 are integers.
		number, err := strconv.ParseFloat(text, 64)
		isExact := err == nil && number == math.Trunc(number) && math.Abs(number) < math.Ldexp(1, min(bitSize-1, 53))
		return newInteger(kind, int64(number)), isExact
	}
}

// newInteger returns a value of kind, which is INT32 or INT64.
func newInteger(kind parquet.Kind, number int64) parquet.Value {
	if kind == parquet.Int32 {
		return parquet.Int32Value(int32(number))
	}
	return parquet.Int64Value(number)
}
