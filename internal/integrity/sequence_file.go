package integrity

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/barge/barge/shared/bus"
)

const sequenceSuffix = ".sequence"

// sequenceFile holds the last acknowledged sequence of one stream. It is
// overwritten after each ack, so it is exact after a kill.
type sequenceFile struct {
	mutex    sync.Mutex
	file     *os.File
	sequence uint64
}

// RecordAck records that the stream has synced the message with the given sequence.
func (t *Tracker) RecordAck(stream string, sequence uint64) {
	if !bus.IsDurable(stream) {
		return
	}
	value, isKnown := t.sequenceFiles.Load(stream)
	if !isKnown {
		value, _ = t.sequenceFiles.LoadOrStore(stream, &sequenceFile{})
	}
	file, _ := value.(*sequenceFile)
	if err := file.raiseSequence(t.directory, stream, sequence); err != nil {
		t.log.Warn("cannot record the acknowledged sequence", "stream", stream, "sequence", sequence, "error", err)
	}
}

func (f *sequenceFile) raiseSequence(directory, stream string, sequence uint64) (err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if sequence <= f.sequence {
		return nil
	}
	if f.file == nil {
		f.file, err = os.OpenFile(getSequencePath(directory, stream), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
	}
	f.sequence = sequence
	_, err = f.file.WriteAt(appendChecksum(binary.BigEndian.AppendUint64(nil, sequence)), 0)
	return err
}

func (f *sequenceFile) close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.sequence = math.MaxUint64 // ignores later acks
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

func getSequencePath(dataDirectory, stream string) string {
	return filepath.Join(StateDirectory(dataDirectory), stream+sequenceSuffix)
}

// readAcknowledgedSequence returns 0 if the stream's sequence file is missing or damaged.
func readAcknowledgedSequence(dataDirectory, stream string) (uint64, error) {
	content, err := readChecksummed(getSequencePath(dataDirectory, stream))
	if err != nil || len(content) != 8 {
		return 0, err
	}
	return binary.BigEndian.Uint64(content), nil
}

// RemoveSequenceFiles removes the acknowledged sequences, which a new manifest supersedes.
func RemoveSequenceFiles(dataDirectory string) error {
	entries, err := os.ReadDir(StateDirectory(dataDirectory))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == sequenceSuffix {
			err = errors.Join(err, os.Remove(filepath.Join(StateDirectory(dataDirectory), entry.Name())))
		}
	}
	return err
}
