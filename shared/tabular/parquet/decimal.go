package parquet

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// maxDecimalDigits bounds the time that converting a value takes. Arrow's widest decimal has 76 digits.
const maxDecimalDigits = 1000

func newDecimalDecoder(precision, scale int) (tabular.Type, decoder) {
	valueType := tabular.Type{Kind: batch.ColumnDecimal, Size: precision, Scale: scale}
	if scale < 0 || precision < max(scale, 1) || precision > maxDecimalDigits {
		return tabular.Type{}, func(parquet.Value) (tabular.Value, error) {
			return tabular.Value{}, fmt.Errorf("a decimal has the precision %d and the scale %d", precision, scale)
		}
	}
	return valueType, func(value parquet.Value) (tabular.Value, error) {
		unscaled := new(big.Int)
		switch {
		case value.Kind() == parquet.Int32 || value.Kind() == parquet.Int64:
			unscaled.SetInt64(getInteger(value))
		case len(value.ByteArray()) > maxDecimalDigits:
			return tabular.Value{}, fmt.Errorf("a decimal has %d bytes", len(value.ByteArray()))
		default:
			setTwosComplement(unscaled, value.ByteArray())
		}
		return tabular.Value{Text: formatDecimal(unscaled, scale)}, nil
	}
}

// getModulus returns 2 to the power of the bits in byteCount bytes.
func getModulus(byteCount int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(8*byteCount)) }

func setTwosComplement(number *big.Int, bigEndian []byte) {
	number.SetBytes(bigEndian)
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		number.Sub(number, getModulus(len(bigEndian)))
	}
}

func formatDecimal(unscaled *big.Int, scale int) string {
	digits, isNegative := strings.CutPrefix(unscaled.String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if isNegative {
		return "-" + digits
	}
	return digits
}

// newDecimalEncoder stores values as Arrow does: in the fewest bytes that the precision allows.
func newDecimalEncoder(valueType tabular.Type) (parquet.Node, encoder) {
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(valueType.Size)), nil)
	byteCount := limit.BitLen()/8 + 1
	modulus := getModulus(byteCount)
	node := parquet.Decimal(valueType.Scale, valueType.Size, parquet.FixedLenByteArrayType(byteCount))
	return node, func(text string) (parquet.Value, bool) {
		integer, fraction, _ := strings.Cut(text, ".")
		padding := strings.Repeat("0", max(valueType.Scale-len(fraction), 0))
		unscaled, isValid := new(big.Int).SetString(integer+fraction+padding, 10)
		if !isValid || len(fraction) > valueType.Scale || unscaled.CmpAbs(limit) >= 0 {
			return parquet.Value{}, false
		}
		return parquet.FixedLenByteArrayValue(unscaled.Mod(unscaled, modulus).FillBytes(make([]byte, byteCount))), true
	}
}
