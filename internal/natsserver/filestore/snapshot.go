package filestore

import (
	"archive/tar"
	"encoding/hex"
	"io"
	"path"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	snapshotBlockSize = 4 << 20
	// maxBlockSequences bounds the range of a block, for which NATS allocates an index with an entry for each sequence.
	maxBlockSequences = 1 << 17
)

// StoredMessage is a message with the sequence and the time that its stream gave it.
type StoredMessage struct {
	Sequence     uint64
	Time         time.Time
	Subject      string
	Header, Data []byte
}

// SnapshotWriter writes a stream's files as a tar archive. That is the snapshot format of NATS before 2.15, and later
// versions restore it too.
type SnapshotWriter struct {
	archive *tar.Writer
	stream  *Stream
	block   *Block
	codec   codec
	records []byte // of block
	// firstSequence is that of block, and lastSequence that of the stream so far.
	firstSequence, lastSequence uint64
}

// NewSnapshotWriter starts the snapshot of the stream name, whose configuration is the JSON metadata.
func NewSnapshotWriter(destination io.Writer, name string, metadata []byte) (*SnapshotWriter, error) {
	w := &SnapshotWriter{archive: tar.NewWriter(destination), stream: &Stream{Name: name}}
	w.startBlock(1)
	if err := w.writeFile(server.JetStreamMetaFile, metadata); err != nil {
		return nil, err
	}
	return w, w.writeFile(server.JetStreamMetaFileSum, hex.AppendEncode(nil, w.stream.computeChecksum(metadata)))
}

// WriteMessage appends message, whose sequence must be above that of the previous one.
func (w *SnapshotWriter) WriteMessage(message StoredMessage) error { return w.writeRecord(message, 0) }

// Close completes the snapshot of a stream whose last sequence, removed or not, is lastSequence.
func (w *SnapshotWriter) Close(lastSequence uint64, lastTime time.Time) error {
	if lastSequence > w.lastSequence {
		if err := w.writeRecord(StoredMessage{Sequence: lastSequence, Time: lastTime}, erasedBit); err != nil {
			return err
		}
	}
	if err := w.flushBlock(); err != nil {
		return err
	}
	return w.archive.Close()
}

func (w *SnapshotWriter) writeRecord(message StoredMessage, sequenceFlags uint64) error {
	if len(w.records) >= snapshotBlockSize || message.Sequence-w.firstSequence >= maxBlockSequences {
		if err := w.flushBlock(); err != nil {
			return err
		}
	}
	if len(w.records) == 0 {
		w.firstSequence = message.Sequence
	}
	w.lastSequence = message.Sequence
	w.records = w.codec.appendRecord(w.records, message, sequenceFlags)
	return nil
}

func (w *SnapshotWriter) startBlock(index uint32) {
	w.block = w.stream.NewBlock(index)
	w.codec = w.block.newCodec()
	w.records = w.records[:0]
}

func (w *SnapshotWriter) flushBlock() error {
	if len(w.records) == 0 {
		return nil
	}
	err := w.writeFile(path.Join(blockDirectoryName, w.block.Path), w.records)
	w.startBlock(w.block.Index + 1)
	return err
}

func (w *SnapshotWriter) writeFile(name string, content []byte) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content)), Mode: 0o600}
	if err := w.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := w.archive.Write(content)
	return err
}
