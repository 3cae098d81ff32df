package parquet

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json/jsontext"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"
	"uuid"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// decoder converts a value that is not null.
type decoder func(parquet.Value) (tabular.Value, error)

// selectDecoder returns the type and the decoder of a leaf column. An unknown annotation is ignored.
func selectDecoder(columnType parquet.Type) (tabular.Type, decoder) {
	switch annotation := getAnnotation(columnType).(type) {
	case *format.NullType:
		return tabular.Type{}, func(parquet.Value) (tabular.Value, error) { return tabular.Value{}, nil }
	case *format.StringType, *format.EnumType:
		return tabular.Type{Kind: batch.ColumnString}, decodeString
	case *format.JsonType:
		return tabular.Type{Kind: batch.ColumnJSON}, decodeString
	case *format.UUIDType:
		return tabular.Type{Kind: batch.ColumnUUID}, decodeUUID
	case *format.Float16Type:
		return tabular.Type{Kind: batch.ColumnFloat, Size: 32}, decodeFloat16
	case *format.IntType:
		if annotation.IsSigned {
			return tabular.Type{Kind: batch.ColumnInt, Size: int(annotation.BitWidth)}, decodeInt
		}
		return tabular.Type{Kind: batch.ColumnUint, Size: int(annotation.BitWidth)}, decodeUint
	case *format.DecimalType:
		return newDecimalDecoder(int(annotation.Precision), int(annotation.Scale))
	case *format.DateType:
		return newTimeDecoder(tabular.Type{Kind: batch.ColumnDate})
	case *format.TimeType:
		return newTimeDecoder(newTimeType(batch.ColumnTime, annotation.Unit, annotation.IsAdjustedToUTC))
	case *format.TimestampType:
		return newTimeDecoder(newTimeType(batch.ColumnTimestamp, annotation.Unit, annotation.IsAdjustedToUTC))
	}
	if converted := columnType.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		return tabular.Type{Kind: batch.ColumnInterval}, decodeBinary
	}
	return selectPhysicalDecoder(columnType)
}

func selectPhysicalDecoder(columnType parquet.Type) (tabular.Type, decoder) {
	switch columnType.Kind() {
	case parquet.Boolean:
		return tabular.Type{Kind: batch.ColumnBool}, decodeBool
	case parquet.Int32, parquet.Int64:
		return tabular.Type{Kind: batch.ColumnInt, Size: columnType.Length()}, decodeInt
	case parquet.Int96:
		return int96Type, decodeInt96
	case parquet.Float, parquet.Double:
		return tabular.Type{Kind: batch.ColumnFloat, Size: columnType.Length()}, decodeFloat
	default:
		return tabular.Type{Kind: batch.ColumnBinary, Size: columnType.Length()}, decodeBinary
	}
}

func decodeString(value parquet.Value) (tabular.Value, error) {
	if !utf8.Valid(value.ByteArray()) {
		return tabular.Value{}, errors.New("the text is not valid UTF-8")
	}
	return tabular.NewString(string(value.ByteArray())), nil
}

func decodeBinary(value parquet.Value) (tabular.Value, error) {
	return tabular.NewString(base64.StdEncoding.EncodeToString(value.ByteArray())), nil
}

func decodeUUID(value parquet.Value) (tabular.Value, error) {
	return tabular.NewString(uuid.UUID(value.ByteArray()).String()), nil
}

func decodeBool(value parquet.Value) (tabular.Value, error) {
	return tabular.Value{Text: strconv.FormatBool(value.Boolean())}, nil
}

// getInteger returns an INT32 or INT64.
func getInteger(value parquet.Value) int64 {
	if value.Kind() == parquet.Int32 {
		return int64(value.Int32())
	}
	return value.Int64()
}

func decodeInt(value parquet.Value) (tabular.Value, error) {
	return tabular.Value{Text: strconv.FormatInt(getInteger(value), 10)}, nil
}

func decodeUint(value parquet.Value) (tabular.Value, error) {
	number := value.Uint64()
	if value.Kind() == parquet.Int32 {
		number = uint64(value.Uint32())
	}
	return tabular.Value{Text: strconv.FormatUint(number, 10)}, nil
}

func decodeFloat(value parquet.Value) (tabular.Value, error) {
	if value.Kind() == parquet.Float {
		return formatFloat(float64(value.Float()), 32), nil
	}
	return formatFloat(value.Double(), 64), nil
}

// decodeFloat16 converts an IEEE 754 half-precision number, which has 5 bits of exponent and 10 of fraction.
func decodeFloat16(value parquet.Value) (tabular.Value, error) {
	bits := int(binary.LittleEndian.Uint16(value.ByteArray()))
	exponent := bits >> 10 & 0x1f
	fraction := float64(bits & 0x3ff)
	number := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		number = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		number = math.Inf(1)
	case exponent == 0x1f:
		number = math.NaN()
	}
	if bits>>15 == 1 {
		number = -number
	}
	return formatFloat(number, 32), nil
}

func formatFloat(number float64, bitSize int) tabular.Value {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return tabular.NewString(strconv.FormatFloat(number, 'g', -1, bitSize))
	}
	var buffer [32]byte
	return tabular.Value{Text: string(jsontext.AppendFloat(buffer[:0], number, bitSize))}
}
