package filestore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/avl"
	"github.com/zeebo/xxh3"
)

const (
	indexMagic   = 11
	indexVersion = 4
)

// errIrregularBlock means that a block has a form that NATS corrects when it rebuilds the index.
var errIrregularBlock = errors.New("the block is empty, or its sequences do not ascend")

// position is the sequence of a record, and its time in Unix nanoseconds.
type position struct {
	sequence uint64
	time     int64
}

// blockState is the index's entry for a block.
type blockState struct {
	index                             uint32
	first, last                       position // first is zero in a block without live messages
	messageCount, byteCount, ttlCount uint64
	removed                           avl.SequenceSet // between first and last
	oldestSequence                    uint64          // of the records other than tombstones, or 0
	lastTombstone                     position
}

// indexBuilder reads a bucket's records newest first, so that a tombstone or a later revision precedes the message
// that it removes.
type indexBuilder struct {
	hasKey       map[xxh3.Uint128]struct{}
	tombstones   avl.SequenceSet
	subjects     [][]byte // the encoded entries of the live messages, for each block
	blocks       []*blockState
	data         []byte // of the current block
	offsets      []int  // of the records in data
	lastChecksum []byte // of the last block
}

// WriteBucketIndex writes the index of a stream that keeps one message on each subject. Its blocks must be intact.
//
// After a crash NATS would rebuild the index itself, with a second tree of subjects for each block. That takes
// several times the time and memory, and revives an old revision whose key has been removed since. If
// WriteBucketIndex returns an error, it leaves that work to NATS.
func (s *Stream) WriteBucketIndex() error {
	builder := &indexBuilder{hasKey: map[xxh3.Uint128]struct{}{}}
	for _, block := range slices.Backward(s.Blocks) {
		if err := builder.addBlock(block); err != nil {
			return err
		}
	}
	slices.Reverse(builder.blocks)
	slices.Reverse(builder.subjects)
	parts, err := builder.encodeIndex()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(s.IndexPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	digest := newDigest(s.Name)
	for _, part := range parts {
		digest.Write(part)
	}
	for _, part := range append(parts, digest.Sum(nil)) {
		_, writeErr := file.Write(part)
		err = errors.Join(err, writeErr)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(s.IndexPath()))
	}
	return nil
}

func (b *indexBuilder) readBlock(block *Block) error {
	file, err := os.Open(block.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	b.data = slices.Grow(b.data[:0], int(block.Size))[:block.Size]
	if _, err := io.ReadFull(file, b.data); err != nil {
		return err
	}
	b.offsets = b.offsets[:0]
	for offset := 0; offset < len(b.data); {
		parsed, isValid := parsePrefix(b.data[offset:])
		if !isValid || offset+parsed.size > len(b.data) {
			return ErrInvalidRecord
		}
		b.offsets = append(b.offsets, offset)
		offset += parsed.size
	}
	if len(b.offsets) == 0 {
		return errIrregularBlock
	}
	return nil
}

func (b *indexBuilder) addBlock(block *Block) error {
	if err := b.readBlock(block); err != nil {
		return err
	}
	if b.lastChecksum == nil {
		b.lastChecksum = bytes.Clone(b.data[len(b.data)-checksumSize:])
	}
	state := &blockState{index: block.Index}
	var subjects []byte
	for _, offset := range slices.Backward(b.offsets) {
		parsed, _ := parsePrefix(b.data[offset:])
		current := position{sequence: parsed.sequence, time: parsed.timestamp.UnixNano()}
		if parsed.isTombstone {
			b.tombstones.Insert(parsed.sequence)
			state.lastTombstone = getLater(state.lastTombstone, current)
			continue
		}
		if parsed.sequence == 0 || state.oldestSequence != 0 && parsed.sequence >= state.oldestSequence {
			return errIrregularBlock
		}
		state.oldestSequence = parsed.sequence
		state.last = getLater(state.last, current)
		record := b.data[offset:][:parsed.size]
		subject := record[prefixSize:][:parsed.subjectSize]
		if parsed.isErased || !b.addKey(subject) || b.tombstones.Exists(parsed.sequence) {
			continue
		}
		state.addMessage(current, parsed.size, hasTTL(parsed, record))
		subjects = append(binary.AppendUvarint(subjects, uint64(len(subject))), subject...)
		subjects = appendNumbers(subjects, 1, uint64(block.Index), uint64(block.Index))
	}
	b.blocks = append(b.blocks, state)
	b.subjects = append(b.subjects, subjects)
	return nil
}

// addKey reports whether subject is new, so that its message is the latest revision.
func (b *indexBuilder) addKey(subject []byte) bool {
	previousCount := len(b.hasKey)
	b.hasKey[xxh3.Hash128(subject)] = struct{}{}
	return len(b.hasKey) > previousCount
}

// addMessage adds a live message that is older than the others.
func (s *blockState) addMessage(message position, size int, hasTTL bool) {
	nextLiveSequence := s.first.sequence
	if s.messageCount == 0 {
		nextLiveSequence = s.last.sequence + 1
	}
	for sequence := message.sequence + 1; sequence < nextLiveSequence; sequence++ {
		s.removed.Insert(sequence)
	}
	s.first = message
	s.messageCount++
	s.byteCount += uint64(size)
	if hasTTL {
		s.ttlCount++
	}
}

func hasTTL(parsed prefix, record []byte) bool {
	if !parsed.hasHeader {
		return false
	}
	header := record[prefixSize+parsed.subjectSize:]
	return bytes.Contains(header[4:][:byteOrder.Uint32(header)], []byte(server.JSMessageTTL))
}

func getLater(a, b position) position {
	if b.sequence > a.sequence {
		return b
	}
	return a
}

// encodeIndex returns the parts of the index, without its checksum.
func (b *indexBuilder) encodeIndex() ([][]byte, error) {
	firstLiveIndex := slices.IndexFunc(b.blocks, func(block *blockState) bool { return block.messageCount > 0 })
	if firstLiveIndex < 0 {
		return nil, errIrregularBlock
	}
	first := b.blocks[firstLiveIndex].first
	var last position
	var messageCount, byteCount uint64
	blocks := appendNumbers(nil, uint64(len(b.blocks)))
	for _, block := range b.blocks {
		if block.oldestSequence != 0 && block.oldestSequence <= last.sequence {
			return nil, errIrregularBlock
		}
		if block.messageCount == 0 { // a tombstone may be the only record of the stream's last sequence
			block.last = getLater(getLater(last, block.last), block.lastTombstone)
			block.first = position{sequence: block.last.sequence + 1}
		} else if block.lastTombstone.sequence > block.last.sequence {
			return nil, errIrregularBlock
		}
		last = block.last
		messageCount += block.messageCount
		byteCount += block.byteCount
		blocks = block.appendEntry(blocks, first.time)
	}
	blocks = append(appendNumbers(blocks, uint64(b.blocks[len(b.blocks)-1].index)), b.lastChecksum...)
	header := appendNumbers([]byte{indexMagic, indexVersion}, messageCount, byteCount)
	header = appendNumbers(last.appendTo(first.appendTo(header, 0), 0), messageCount)
	return slices.Concat([][]byte{header}, b.subjects, [][]byte{blocks}), nil
}

func (s *blockState) appendEntry(data []byte, baseTime int64) []byte {
	const scheduleCount = 0
	data = appendNumbers(data, uint64(s.index), s.byteCount)
	data = s.last.appendTo(s.first.appendTo(data, baseTime), baseTime)
	data = appendNumbers(data, uint64(s.removed.Size()), s.ttlCount, scheduleCount)
	if s.removed.IsEmpty() {
		return data
	}
	return append(data, s.removed.Encode(nil)...)
}

func (p position) appendTo(data []byte, baseTime int64) []byte {
	return binary.AppendVarint(binary.AppendUvarint(data, p.sequence), p.time-baseTime)
}

func appendNumbers(data []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		data = binary.AppendUvarint(data, number)
	}
	return data
}
