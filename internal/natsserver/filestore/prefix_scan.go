package filestore

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// maxVerifiedSize is the size of the largest record that scanPrefixes reads whole.
	maxVerifiedSize = 8 << 10
	minReadSize     = 4 << 10
	maxReadSize     = 256 << 10
)

// window reads a file at rising offsets. Its read size doubles while the reads
// are contiguous, and is reset by a skip.
type window struct {
	file     *os.File
	buffer   *[]byte
	data     []byte
	offset   int // of data in the file
	readSize int
}

// readAt returns size bytes from offset, or fewer at the end of the file.
func (w *window) readAt(offset, size int) ([]byte, error) {
	end := w.offset + len(w.data)
	if offset+size > end {
		w.readSize = min(2*w.readSize, maxReadSize)
		if offset > end || w.readSize == 0 {
			w.readSize = minReadSize
		}
		readSize := max(w.readSize, size)
		*w.buffer = slices.Grow((*w.buffer)[:0], readSize)[:readSize]
		count, err := w.file.ReadAt(*w.buffer, int64(offset))
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("read %s: %w", w.file.Name(), err)
		}
		w.data = (*w.buffer)[:count]
		w.offset = offset
	}
	rest := w.data[offset-w.offset:]
	return rest[:min(size, len(rest))], nil
}

// scanPrefixes verifies the fields for which NATS would truncate the block when
// it loads it. It skips the payload of a large message only if the sequence
// follows the previous message's, and stops at the first invalid record.
func (b *Block) scanPrefixes(source *window, options ScanOptions) (scan *BlockScan, isIntact bool, err error) {
	scan = &BlockScan{Block: b}
	codec := b.newCodec()
	// The first large message has no predecessor, so the next one confirms its sequence.
	var previous prefix
	var unconfirmed *Message
	for offset := 0; offset < int(b.Size); {
		data, err := source.readAt(offset, prefixSize)
		if err != nil {
			return nil, false, err
		}
		parsed, isValid := parsePrefix(data)
		if !isValid || offset+parsed.size > int(b.Size) {
			return nil, false, nil
		}
		isFirst := offset == 0
		isConsecutive := parsed.isMessage() && parsed.sequence == previous.sequence+1
		canSkip := parsed.size > maxVerifiedSize && parsed.isMessage() && (isFirst || isConsecutive)
		readSize := parsed.size
		if canSkip {
			readSize = prefixSize + parsed.subjectSize
		}
		data, err = source.readAt(offset, readSize)
		if err != nil {
			return nil, false, err
		}
		if !canSkip {
			if _, isIntact := codec.parseRecord(data); !isIntact {
				return nil, false, nil
			}
		}
		if isFirst && canSkip {
			unconfirmed = &Message{Size: parsed.size, Block: b}
		} else if unconfirmed != nil && offset == unconfirmed.Size && isConsecutive {
			unconfirmed = nil
		}
		scan.addRecord(parsed, data[prefixSize:prefixSize+parsed.subjectSize], offset, options)
		if !parsed.isTombstone {
			previous = parsed
		}
		offset += parsed.size
	}
	if unconfirmed != nil {
		_, err = unconfirmed.Read()
	}
	if errors.Is(err, ErrInvalidRecord) {
		return nil, false, nil
	}
	return scan, err == nil, err
}
