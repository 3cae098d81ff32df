package filestore

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

// Block is one file of records.
type Block struct {
	Path  string
	Index uint32
	Size  int64

	stream *Stream
}

// Range is a part of a block, in bytes.
type Range struct{ Offset, Size int }

// Message locates a stored message.
type Message struct {
	Range
	Block    *Block
	Sequence uint64
	Subject  string
	Time     time.Time
}

// ScanOptions selects how much of a block is read and returned.
type ScanOptions struct {
	// SkipLargePayloads verifies only the prefix of a large record. NATS does
	// not truncate a loaded block for a damaged payload, and fails the read.
	SkipLargePayloads bool
	// ListMessages fills BlockScan.Messages and BlockScan.Tombstones.
	ListMessages bool
	// Visit, if set, is called with each message. Its arguments are valid until it returns. It cannot be combined
	// with SkipLargePayloads.
	Visit func(sequence uint64, subject, data []byte)
}

// BlockScan is the content of a block.
type BlockScan struct {
	Block        *Block
	LastSequence uint64 // the highest in an intact record of any kind
	Messages     []Message
	Tombstones   []uint64
	// Invalid lists the ranges that are not intact records.
	Invalid []Range
	// HasIncompleteTail is true if the last invalid range ends the block and has
	// the form of an interrupted write.
	HasIncompleteTail bool
}

var blockBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (b *Block) newCodec() codec {
	return codec{
		digest:           newDigest(fmt.Sprintf("%s-%d", b.stream.Name, b.Index)),
		hasClientHeaders: b.stream.HasClientHeaders,
	}
}

// Scan verifies the block's records. It continues after an invalid range.
func (b *Block) Scan(options ScanOptions) (*BlockScan, error) {
	file, err := os.Open(b.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffer, _ := blockBuffers.Get().(*[]byte)
	defer blockBuffers.Put(buffer)
	if options.SkipLargePayloads {
		scan, isIntact, err := b.scanPrefixes(&window{file: file, buffer: buffer}, options)
		if isIntact || err != nil {
			return scan, err
		}
	}
	*buffer = slices.Grow((*buffer)[:0], int(b.Size))[:b.Size]
	if _, err := io.ReadFull(file, *buffer); err != nil {
		return nil, fmt.Errorf("read %s: %w", b.Path, err)
	}
	return b.scanData(*buffer, options), nil
}

func (b *Block) scanData(data []byte, options ScanOptions) *BlockScan {
	scan := &BlockScan{Block: b}
	codec := b.newCodec()
	for offset := 0; offset < len(data); {
		parsed, isIntact := codec.parseRecord(data[offset:])
		if isIntact {
			scan.addRecord(parsed.prefix, parsed.subject, offset, options)
			if options.Visit != nil && parsed.isMessage() {
				options.Visit(parsed.sequence, parsed.subject, parsed.data)
			}
			offset += parsed.size
			continue
		}
		size := codec.findNextRecord(data[offset:])
		scan.Invalid = append(scan.Invalid, Range{Offset: offset, Size: size})
		scan.HasIncompleteTail = offset+size == len(data) && codec.isIncompleteWrite(data[offset:])
		offset += size
	}
	return scan
}

func (s *BlockScan) addRecord(parsed prefix, subject []byte, offset int, options ScanOptions) {
	s.LastSequence = max(s.LastSequence, parsed.sequence)
	switch {
	case !options.ListMessages:
	case parsed.isTombstone:
		s.Tombstones = append(s.Tombstones, parsed.sequence)
	case parsed.isMessage():
		s.Messages = append(s.Messages, Message{
			Offset: offset, Size: parsed.size, Block: s.Block,
			Sequence: parsed.sequence, Subject: string(subject), Time: parsed.timestamp,
		})
	}
}

// findNextRecord returns the offset of the first intact record after the start
// of data, or len(data).
func (c codec) findNextRecord(data []byte) int {
	for offset := 1; offset < len(data); offset++ {
		if _, isIntact := c.parseRecord(data[offset:]); isIntact {
			return offset
		}
	}
	return len(data)
}

// isIncompleteWrite reports whether tail is what an interrupted append leaves:
// the start of a record after a kill, or zeroed sectors after a power failure.
func (c codec) isIncompleteWrite(tail []byte) bool {
	const sectorSize = 512
	var zeros [sectorSize]byte
	if len(tail) < prefixSize || bytes.HasSuffix(tail, zeros[:checksumSize]) || bytes.Contains(tail, zeros[:]) {
		return true
	}
	parsed, isValid := parsePrefix(tail)
	if !isValid || parsed.size <= len(tail) {
		return false
	}
	// A complete record with a damaged size field also extends past the end.
	resized := bytes.Clone(tail)
	byteOrder.PutUint32(resized, byteOrder.Uint32(tail)&hasHeaderBit|uint32(len(tail)))
	_, isComplete := c.parseRecord(resized)
	return !isComplete
}
