package backup

import (
	"archive/zip"
	"bytes"
	"encoding/json" // JetStream's types are written for it
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"

	"github.com/barge/barge/internal/natsserver/filestore"
)

// The entries of a backup are:
//
//	barge-backup.json      Contents
//	STREAM/messages-NNNNNN a chunk of the stream's messages, in the archive format of NATS 2.15, compressed with S2
//	STREAM/index.json      streamIndex
//
// The chunks may include messages after the stream's last sequence. In a backup by the first release, a
// stream is instead the one entry STREAM, a snapshot by the server.
const (
	manifestName = "barge-backup.json"
	indexSuffix  = "/index.json"

	chunkSize = 4 << 20
)

func formatChunkName(streamName string, number int) string {
	return fmt.Sprintf("%s/messages-%06d", streamName, number)
}

type streamIndex struct {
	ChunkCount int      `json:"chunk_count"`
	Removals   removals `json:"removals"`
}

// removals lists the messages that were removed after they had been copied. For each subject filter it holds the
// sequence below which the stream has no matching message.
type removals map[string]uint64

func (r removals) add(filter string, firstSequence uint64) { r[filter] = max(r[filter], firstSequence) }

// archiveWriter writes the entries of a backup. It is safe for concurrent use.
type archiveWriter struct {
	mu    sync.Mutex
	files *zip.Writer
}

func newArchiveWriter(destination io.Writer) *archiveWriter {
	return &archiveWriter{files: zip.NewWriter(destination)}
}

func (w *archiveWriter) writeEntry(name string, method uint16, content []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	entry, err := w.files.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: time.Now().UTC()})
	if err == nil {
		_, err = entry.Write(content)
	}
	return err
}

func (w *archiveWriter) writeJSON(name string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.writeEntry(name, zip.Deflate, content)
}

func (w *archiveWriter) close(contents *Contents) error {
	return errors.Join(w.writeJSON(manifestName, contents), w.files.Close())
}

// chunkWriter writes one stream's messages. Chunks let several streams be copied at once, since a zip archive has one
// open entry at a time.
type chunkWriter struct {
	archive    *archiveWriter
	streamName string
	chunkCount int
	compressed bytes.Buffer
	compressor *s2.Writer
	messages   *archive.Writer // nil between chunks
}

func (w *archiveWriter) newChunkWriter(streamName string) *chunkWriter {
	return &chunkWriter{archive: w, streamName: streamName, compressor: s2.NewWriter(nil, s2.WriterConcurrency(1))}
}

func (w *chunkWriter) writeMessage(message filestore.StoredMessage) error {
	if w.messages == nil {
		w.compressed.Reset()
		w.compressor.Reset(&w.compressed)
		w.messages = archive.NewWriter(w.compressor)
	}
	err := w.messages.WriteHeader(&archive.Header{
		Name: message.Subject, Sequence: message.Sequence, Timestamp: message.Time.UnixNano(),
		HeaderSize: int64(len(message.Header)), PayloadSize: int64(len(message.Data)),
	})
	for _, content := range [][]byte{message.Header, message.Data} {
		if err == nil && len(content) > 0 {
			_, err = w.messages.Write(content)
		}
	}
	if err != nil || w.compressed.Len() < chunkSize {
		return err
	}
	return w.flush()
}

// flush ends the current chunk, if there is one.
func (w *chunkWriter) flush() error {
	if w.messages == nil {
		return nil
	}
	if err := errors.Join(w.messages.Close(), w.compressor.Close()); err != nil {
		return err
	}
	w.messages = nil
	w.chunkCount++
	return w.archive.writeEntry(formatChunkName(w.streamName, w.chunkCount), zip.Store, w.compressed.Bytes())
}

// close writes the last chunk and removed.
func (w *chunkWriter) close(removed removals) error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.archive.writeJSON(w.streamName+indexSuffix, streamIndex{ChunkCount: w.chunkCount, Removals: removed})
}
