package native

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"

	"github.com/barge/barge/shared/config"
)

// Rows is up to config.MaxPartRows row numbers in ascending order.
//
// It is stored as base64 of two unsigned varints for each run of consecutive
// numbers: the gap before the run, and its length.
type Rows []int

var errMalformedRows = errors.New("malformed run-length encoding of a part's rows")

// MarshalText implements encoding.TextMarshaler.
func (r Rows) MarshalText() ([]byte, error) {
	var runs []byte
	for start, previousRow := 0, 0; start < len(r); {
		end := start + 1
		for end < len(r) && r[end] == r[end-1]+1 {
			end++
		}
		runs = binary.AppendUvarint(runs, uint64(r[start]-previousRow-1))
		runs = binary.AppendUvarint(runs, uint64(end-start))
		start = end
		previousRow = r[end-1]
	}
	return base64.StdEncoding.AppendEncode(nil, runs), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rows) UnmarshalText(text []byte) error {
	runs, err := base64.StdEncoding.AppendDecode(nil, text)
	*r = nil
	for row := 0; err == nil && len(runs) > 0; {
		gap, gapBytes := binary.Uvarint(runs)
		length, lengthBytes := binary.Uvarint(runs[max(gapBytes, 0):])
		isTruncated := gapBytes <= 0 || lengthBytes <= 0
		if isTruncated || gap > math.MaxInt32 || length > uint64(config.MaxPartRows-len(*r)) {
			return errMalformedRows
		}
		runs = runs[gapBytes+lengthBytes:]
		row += int(gap)
		for range length {
			row++
			*r = append(*r, row)
		}
	}
	return err
}
