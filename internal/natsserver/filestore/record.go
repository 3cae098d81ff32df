// Package filestore reads the files of a JetStream file store while no server
// is running on it. NATS truncates a block at its first invalid record, so
// damage must be found before NATS opens the store.
//
// The formats are those of server/filestore.go in the nats-server version in
// go.mod, without encryption or compression. The tests compare them with the
// files of a real server.
package filestore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"time"

	"github.com/minio/highwayhash"
)

// A record is: size (4 bytes), sequence (8), timestamp (8), subject size (2),
// subject, header size (4, only with hasHeaderBit), header, data, checksum (8).
// The checksum covers none of the three size fields.
const (
	prefixSize    = 22
	checksumSize  = 8
	minRecordSize = prefixSize + checksumSize

	hasHeaderBit = 1 << 31
	erasedBit    = 1 << 63
	tombstoneBit = 1 << 62
	// maxSequence rejects almost every random offset before a checksum is computed.
	maxSequence = 1 << 48
)

var (
	byteOrder        = binary.LittleEndian
	headerTerminator = []byte("\r\n\r\n")
)

// prefix is the fixed-size start of a record.
type prefix struct {
	size        int
	subjectSize int
	sequence    uint64
	timestamp   time.Time
	hasHeader   bool
	isErased    bool
	isTombstone bool
}

// parsePrefix decodes the first prefixSize bytes of data, and reports whether
// the fields are consistent with each other.
func parsePrefix(data []byte) (prefix, bool) {
	if len(data) < prefixSize {
		return prefix{}, false
	}
	size := byteOrder.Uint32(data)
	sequence := byteOrder.Uint64(data[4:])
	parsed := prefix{
		size:        int(size &^ hasHeaderBit),
		subjectSize: int(byteOrder.Uint16(data[20:])),
		sequence:    sequence &^ (erasedBit | tombstoneBit),
		timestamp:   time.Unix(0, int64(byteOrder.Uint64(data[12:]))),
		hasHeader:   size&hasHeaderBit != 0,
		isErased:    sequence&erasedBit != 0,
		isTombstone: sequence&tombstoneBit != 0,
	}
	minSize := minRecordSize + parsed.subjectSize
	if parsed.hasHeader {
		minSize += 4
	}
	hasSubject := parsed.subjectSize > 0
	return parsed, parsed.size >= minSize && parsed.sequence < maxSequence && hasSubject == parsed.isMessage()
}

func (p prefix) isMessage() bool { return !p.isErased && !p.isTombstone }

// record is a verified record. Its slices point into the parsed data.
type record struct {
	prefix
	subject, data []byte
}

// codec parses and encodes the records of one block, whose name is the key of
// their checksums.
type codec struct {
	digest hash.Hash64
	// hasClientHeaders disables the check of the header size: clients write
	// these headers, and NATS stores malformed ones too.
	hasClientHeaders bool
}

func newDigest(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	digest, _ := highwayhash.New64(key[:]) // fails only for a key that is not 32 bytes long
	return digest
}

// parseRecord decodes the record at the start of data, and reports whether it is intact.
func (c codec) parseRecord(data []byte) (record, bool) {
	parsed, isValid := parsePrefix(data)
	if !isValid || parsed.size > len(data) {
		return record{}, false
	}
	subjectEnd := prefixSize + parsed.subjectSize
	checksumOffset := parsed.size - checksumSize
	result := record{prefix: parsed, subject: data[prefixSize:subjectEnd], data: data[subjectEnd:checksumOffset]}
	headerSize := 0
	if parsed.hasHeader {
		headerSize = int(byteOrder.Uint32(result.data))
		result.data = result.data[4:]
	}
	c.digest.Reset()
	c.digest.Write(data[4:20])
	c.digest.Write(result.subject)
	c.digest.Write(result.data)
	if c.digest.Sum64() != byteOrder.Uint64(data[checksumOffset:]) || headerSize < 0 || headerSize > len(result.data) {
		return record{}, false
	}
	if parsed.hasHeader && !c.hasClientHeaders {
		if bytes.Index(result.data[:headerSize], headerTerminator)+len(headerTerminator) != headerSize {
			return record{}, false
		}
	}
	result.data = result.data[headerSize:]
	return result, true
}

// encodeTombstone returns the record that marks sequence as used and removed.
func (c codec) encodeTombstone(sequence uint64, timestamp time.Time) []byte {
	return c.appendRecord(nil, StoredMessage{Sequence: sequence, Time: timestamp}, tombstoneBit)
}

// appendRecord appends the record of message to data. sequenceFlags is 0, erasedBit or tombstoneBit.
func (c codec) appendRecord(data []byte, message StoredMessage, sequenceFlags uint64) []byte {
	size := uint32(minRecordSize + len(message.Subject) + len(message.Data))
	if len(message.Header) > 0 {
		size = (size + uint32(4+len(message.Header))) | hasHeaderBit
	}
	start := len(data)
	data = byteOrder.AppendUint32(data, size)
	data = byteOrder.AppendUint64(data, message.Sequence|sequenceFlags)
	data = byteOrder.AppendUint64(data, uint64(message.Time.UnixNano()))
	data = byteOrder.AppendUint16(data, uint16(len(message.Subject)))
	data = append(data, message.Subject...)
	if len(message.Header) > 0 {
		data = byteOrder.AppendUint32(data, uint32(len(message.Header)))
	}
	data = append(append(data, message.Header...), message.Data...)
	c.digest.Reset()
	for _, field := range [][]byte{data[start+4 : start+20], []byte(message.Subject), message.Header, message.Data} {
		c.digest.Write(field)
	}
	return byteOrder.AppendUint64(data, c.digest.Sum64())
}
