package filestore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	blockDirectoryName = "msgs"
	// purgeDirectoryName replaces blockDirectoryName once it holds a block.
	purgeDirectoryName = "__new_msgs__"
	blockSuffix        = ".blk"
	indexFileName      = "index.db"
	stagedSuffix       = ".new"
)

// Stream is the directory of one stream.
type Stream struct {
	Name      string
	Directory string
	// Blocks are sorted by index.
	Blocks []*Block
	// HasClientHeaders must be set if programs other than Barge publish to the stream.
	HasClientHeaders bool

	blockDirectory string
}

// ListStreamNames returns the names of the streams in an account's streams directory.
func ListStreamNames(streamsDirectory string) ([]string, error) {
	entries, err := os.ReadDir(streamsDirectory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") { // "." marks a deleted stream
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// OpenStream lists a stream's blocks. A missing directory gives a Stream without blocks.
func OpenStream(streamsDirectory, name string) (*Stream, error) {
	s := &Stream{Name: name, Directory: filepath.Join(streamsDirectory, name)}
	for _, directoryName := range []string{purgeDirectoryName, blockDirectoryName} {
		s.blockDirectory = filepath.Join(s.Directory, directoryName)
		err := s.listBlocks()
		if err != nil || len(s.Blocks) > 0 {
			return s, err
		}
	}
	return s, nil
}

func (s *Stream) listBlocks() error {
	entries, err := os.ReadDir(s.blockDirectory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		number, isBlock := strings.CutSuffix(entry.Name(), blockSuffix)
		index, err := strconv.ParseUint(number, 10, 32)
		if !isBlock || err != nil {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) { // a running server removed it
			continue
		} else if err != nil {
			return err
		}
		block := s.NewBlock(uint32(index))
		block.Size = info.Size()
		s.Blocks = append(s.Blocks, block)
	}
	slices.SortFunc(s.Blocks, func(a, b *Block) int { return cmp.Compare(a.Index, b.Index) })
	return nil
}

// NewBlock describes the block with the given index, which need not exist.
func (s *Stream) NewBlock(index uint32) *Block {
	name := strconv.FormatUint(uint64(index), 10) + blockSuffix
	return &Block{Path: filepath.Join(s.blockDirectory, name), Index: index, stream: s}
}

// MetadataPaths returns the paths of the stream's configuration and of its checksum.
func (s *Stream) MetadataPaths() (configuration, checksum string) {
	return filepath.Join(s.Directory, server.JetStreamMetaFile), filepath.Join(s.Directory, server.JetStreamMetaFileSum)
}

// ReadMetadata returns the stream's configuration as JSON, or nil if it is
// missing or does not match its checksum.
func (s *Stream) ReadMetadata() ([]byte, error) {
	configurationPath, checksumPath := s.MetadataPaths()
	checksum, err := readIfExists(checksumPath)
	if err != nil {
		return nil, err
	}
	for _, path := range []string{configurationPath + stagedSuffix, configurationPath} {
		configuration, err := readIfExists(path)
		if err != nil {
			return nil, err
		}
		if len(configuration) > 0 && hex.EncodeToString(s.computeChecksum(configuration)) == string(checksum) {
			return configuration, nil
		}
	}
	return nil, nil
}

func (s *Stream) computeChecksum(data []byte) []byte {
	digest := newDigest(s.Name)
	digest.Write(data)
	return digest.Sum(nil)
}

// IndexPath is the path of the index, which NATS rebuilds from the blocks if it is missing.
func (s *Stream) IndexPath() string { return filepath.Join(s.blockDirectory, indexFileName) }

// UnverifiablePaths returns the stream's derived state that has no checksum:
// the expiry times of messages, and the consumers. NATS deletes messages on the
// basis of both, and rebuilds the expiry times if the file is missing.
func (s *Stream) UnverifiablePaths() []string {
	return []string{filepath.Join(s.blockDirectory, "thw.db"), filepath.Join(s.Directory, "obs")}
}

// ReadIndex returns the last sequence in the index, or 0 if the index is missing
// or damaged, and whether it describes the end of the last block. If it does not,
// NATS reads every block at its start, and truncates each at its first invalid record.
func (s *Stream) ReadIndex() (lastSequence uint64, isCurrent bool, err error) {
	const minIndexSize = 32
	index, err := readIfExists(s.IndexPath())
	if err != nil || len(index) < minIndexSize {
		return 0, false, err
	}
	content := index[:len(index)-checksumSize]
	if !bytes.HasSuffix(index, s.computeChecksum(content)) {
		return 0, false, nil
	}
	// After two version bytes: message count, byte count, first sequence, first time, last sequence.
	fields := bytes.NewReader(content[2:])
	for range 5 {
		lastSequence, err = binary.ReadUvarint(fields)
		if err != nil {
			return 0, false, err
		}
	}
	if len(s.Blocks) == 0 {
		return lastSequence, false, nil
	}
	blockChecksum, err := s.Blocks[len(s.Blocks)-1].readLastChecksum()
	return lastSequence, blockChecksum != nil && bytes.HasSuffix(content, blockChecksum), err
}

// readLastChecksum returns nil for a block that is shorter than a checksum.
func (b *Block) readLastChecksum() ([]byte, error) {
	if b.Size < checksumSize {
		return nil, nil
	}
	file, err := os.Open(b.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	checksum := make([]byte, checksumSize)
	_, err = file.ReadAt(checksum, b.Size-checksumSize)
	return checksum, err
}

func readIfExists(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}
