package backup

import (
	"archive/zip"
	"encoding/json" // JetStream's types are written for it
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats-server/v2/server/gsl"

	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/bus"
)

// maxMessageSize is the highest max_payload that NATS accepts.
const maxMessageSize = 64 << 20

// Archive is a backup whose checksums have been verified.
type Archive struct {
	Contents
	files *zip.Reader
}

// Open verifies the checksums and the format version of the backup in file.
func Open(file io.ReaderAt, size int64) (*Archive, error) {
	a := &Archive{}
	if err := a.load(file, size); err != nil {
		return nil, fmt.Errorf("not a whole backup of Barge's: %w", err)
	}
	for _, stream := range a.Streams {
		if err := bus.CheckFormat("the backup", stream.Config.Metadata); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *Archive) load(file io.ReaderAt, size int64) (err error) {
	if a.files, err = zip.NewReader(file, size); err != nil {
		return err
	}
	if err := a.readJSON(manifestName, &a.Contents); err != nil {
		return err
	}
	for _, file := range a.files.File {
		err := readEntry(file, func(content io.Reader) error {
			_, err := io.Copy(io.Discard, content) // verifies the checksum
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	for _, stream := range a.Streams {
		if _, _, err := a.listChunks(stream.Config.Name); err != nil {
			return err
		}
	}
	return nil
}

func readEntry(file *zip.File, use func(io.Reader) error) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	return errors.Join(use(content), content.Close())
}

func (a *Archive) findEntry(name string) *zip.File {
	index := slices.IndexFunc(a.files.File, func(file *zip.File) bool { return file.Name == name })
	if index < 0 {
		return nil
	}
	return a.files.File[index]
}

func (a *Archive) readJSON(name string, value any) error {
	file := a.findEntry(name)
	if file == nil {
		return fmt.Errorf("it has no entry %s", name)
	}
	return readEntry(file, func(content io.Reader) error { return json.NewDecoder(content).Decode(value) })
}

// listChunks returns the entries that hold a stream's messages, in order, and its removals.
func (a *Archive) listChunks(streamName string) (chunks []*zip.File, _ removals, _ error) {
	if snapshot := a.findEntry(streamName); snapshot != nil {
		return []*zip.File{snapshot}, nil, nil
	}
	var index streamIndex
	if err := a.readJSON(streamName+indexSuffix, &index); err != nil {
		return nil, nil, err
	}
	for _, file := range a.files.File {
		if file.Name == formatChunkName(streamName, len(chunks)+1) {
			chunks = append(chunks, file)
		}
	}
	if len(chunks) != index.ChunkCount {
		return nil, nil, fmt.Errorf("it has no entry %s", formatChunkName(streamName, len(chunks)+1))
	}
	return chunks, index.Removals, nil
}

// writeSnapshot writes stream to destination as an uncompressed snapshot that every supported NATS version restores.
func (a *Archive) writeSnapshot(destination io.Writer, stream Stream) error {
	chunks, removed, err := a.listChunks(stream.Config.Name)
	if err != nil {
		return err
	}
	if len(chunks) == 1 && isTarSnapshot(chunks[0]) {
		return readEntry(chunks[0], func(content io.Reader) error {
			_, err := io.Copy(destination, s2.NewReader(content))
			return err
		})
	}
	metadata, err := json.Marshal(stream.Config)
	if err != nil {
		return err
	}
	snapshot, err := filestore.NewSnapshotWriter(destination, stream.Config.Name, metadata)
	if err != nil {
		return err
	}
	firstSequences := gsl.NewSublist[uint64]()
	for filter, firstSequence := range removed {
		if err := firstSequences.Insert(filter, firstSequence); err != nil {
			return fmt.Errorf("the removal of %q: %w", filter, err)
		}
	}
	err = readMessages(chunks, func(message filestore.StoredMessage) error {
		isLive := message.Sequence <= stream.State.LastSeq
		firstSequences.Match(message.Subject, func(first uint64) { isLive = isLive && message.Sequence >= first })
		if !isLive {
			return nil
		}
		return snapshot.WriteMessage(message)
	})
	if err != nil {
		return err
	}
	return snapshot.Close(stream.State.LastSeq, a.TakenAt)
}

// isTarSnapshot reports whether file is a snapshot by a server before NATS 2.15.
func isTarSnapshot(file *zip.File) bool {
	magic := make([]byte, len(archive.MagicBytes))
	err := readEntry(file, func(content io.Reader) error {
		_, err := io.ReadFull(s2.NewReader(content), magic)
		return err
	})
	return err == nil && string(magic) != archive.MagicBytes
}

// readMessages calls visit with each message of chunks. The message's slices are valid only during that call.
func readMessages(chunks []*zip.File, visit func(filestore.StoredMessage) error) error {
	decompressor := s2.NewReader(nil)
	for _, chunk := range chunks {
		err := readEntry(chunk, func(content io.Reader) error {
			decompressor.Reset(content)
			return readChunk(archive.NewReader(decompressor), visit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func readChunk(entries *archive.Reader, visit func(filestore.StoredMessage) error) error {
	var buffer []byte
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Sequence == 0 { // the state or the end marker of a server's snapshot
			continue
		}
		if header.HeaderSize > maxMessageSize || header.PayloadSize > maxMessageSize {
			return fmt.Errorf("message %d is larger than %d bytes", header.Sequence, maxMessageSize)
		}
		size := int(header.HeaderSize + header.PayloadSize)
		buffer = slices.Grow(buffer[:0], size)[:size]
		if _, err := io.ReadFull(entries, buffer); err != nil {
			return err
		}
		err = visit(filestore.StoredMessage{
			Sequence: header.Sequence, Time: time.Unix(0, header.Timestamp), Subject: header.Name,
			Header: buffer[:header.HeaderSize], Data: buffer[header.HeaderSize:],
		})
		if err != nil {
			return err
		}
	}
}
