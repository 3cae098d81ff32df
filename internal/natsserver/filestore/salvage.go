package filestore

import (
	"fmt"
	"os"
	"time"
)

// maxCorrectableSize bounds the search for a flipped bit in a record's payload,
// whose time is quadratic in the record's size.
const maxCorrectableSize = 48 << 10

// Salvage is the readable content of a damaged block.
type Salvage struct {
	// Data is a valid block of the intact and the corrected records.
	Data           []byte
	CorrectedCount int
	// Lost lists the ranges that are left out of Data.
	Lost []Range
}

// Salvage reads the block without changing it. A record with one flipped bit is
// corrected: the bit whose inversion matches the 64-bit checksum is the flipped one.
func (b *Block) Salvage() (*Salvage, error) {
	data, err := os.ReadFile(b.Path)
	if err != nil {
		return nil, fmt.Errorf("salvage a block: %w", err)
	}
	codec := b.newCodec()
	salvage := &Salvage{}
	offset := 0
	for _, invalid := range b.scanData(data, ScanOptions{}).Invalid {
		end := invalid.Offset + invalid.Size
		correctedEnd := invalid.Offset
		for correctedEnd < end {
			size := codec.correctRecord(data[correctedEnd:end])
			if size == 0 {
				salvage.Lost = append(salvage.Lost, Range{Offset: correctedEnd, Size: end - correctedEnd})
				break
			}
			correctedEnd += size
			salvage.CorrectedCount++
		}
		salvage.Data = append(salvage.Data, data[offset:correctedEnd]...)
		offset = end
	}
	salvage.Data = append(salvage.Data, data[offset:]...)
	return salvage, nil
}

// correctRecord inverts the one bit that makes the start of data an intact
// record, and returns that record's size. It returns 0 if there is no such bit.
func (c codec) correctRecord(data []byte) int {
	// In a large record, only the prefix, the subject and the header are searched.
	const searchedPrefixSize = 256
	searchSize := min(len(data), searchedPrefixSize)
	parsed, isValid := parsePrefix(data)
	if isValid && parsed.size <= min(len(data), maxCorrectableSize) {
		searchSize = max(searchSize, parsed.size)
	}
	for bit := range 8 * searchSize {
		data[bit/8] ^= 1 << (bit % 8)
		if corrected, isIntact := c.parseRecord(data); isIntact {
			return corrected.size
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
	return 0
}

// EncodeTombstone returns the content of a block from which NATS recovers
// sequence as the stream's last, so that it gives no sequence out twice.
func (b *Block) EncodeTombstone(sequence uint64, timestamp time.Time) []byte {
	return b.newCodec().encodeTombstone(sequence, timestamp)
}
