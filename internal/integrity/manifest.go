package integrity

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	stateDirectoryName = "barge-integrity"
	manifestName       = "manifest"
)

// Manifest describes the store as it was at most a moment before the process
// ended. It is derived state: without it, a start audits all records instead.
type Manifest struct {
	// IsCleanStop is true if the server had stopped, so the block sizes are exact.
	IsCleanStop bool `json:"is_clean_stop"`
	// NeedsAudit is true if NATS has warned of damage since the last start.
	NeedsAudit bool `json:"needs_audit,omitzero"`
	// VerifiedSince is the time since which no record has been lost.
	VerifiedSince time.Time `json:"verified_since"`
	// KeyDigest is the SHA-256 of the generated API key, if the server uses one.
	KeyDigest string `json:"key_digest,omitzero"`
	// Workspaces lists every workspace that was ever configured.
	Workspaces []string `json:"workspaces,omitzero"`
	// RecordCount is the number of records at RecordRevision.
	RecordCount    int                    `json:"record_count,omitzero"`
	RecordRevision uint64                 `json:"record_revision,omitzero"`
	Streams        map[string]StreamState `json:"streams"`
}

// StreamState is the manifest's entry for one stream.
type StreamState struct {
	LastSequence uint64           `json:"last_sequence"`
	LastTime     time.Time        `json:"last_time,omitzero"`
	BlockSizes   map[uint32]int64 `json:"block_sizes"`
	// IsShort is true if the blocks had fewer bytes than the messages that NATS counted.
	IsShort bool `json:"is_short,omitzero"`
}

// StateDirectory returns the directory of the manifest and the sequence files.
func StateDirectory(dataDirectory string) string {
	return filepath.Join(dataDirectory, stateDirectoryName)
}

// ReadManifest returns an empty Manifest if the file is missing or damaged.
func ReadManifest(dataDirectory string) (*Manifest, error) {
	content, err := readChecksummed(filepath.Join(StateDirectory(dataDirectory), manifestName))
	manifest := &Manifest{}
	if err != nil || content == nil {
		return manifest, err
	}
	return manifest, json.Unmarshal(content, manifest)
}

// RemoveManifest makes the next start audit all records.
func RemoveManifest(dataDirectory string) error { return os.RemoveAll(StateDirectory(dataDirectory)) }

// exists is false for the empty Manifest that stands for a missing file.
func (m *Manifest) exists() bool { return !m.VerifiedSince.IsZero() }

// Write replaces the manifest file, with a sync if isDurable is true.
func (m *Manifest) Write(dataDirectory string, isDurable bool) error {
	content, err := json.Marshal(m, json.Deterministic(true))
	if err != nil {
		return err
	}
	path := filepath.Join(StateDirectory(dataDirectory), manifestName)
	if err := ReplaceFile(path, appendChecksum(content), isDurable); err != nil {
		return fmt.Errorf("write the manifest: %w", err)
	}
	return nil
}

// countLostRecords returns a lower bound of the number of missing records, if
// presentCount are present. Each write after RecordRevision replaces or deletes at most one.
func (m *Manifest) countLostRecords(presentCount int, lastSequence uint64) int {
	laterWriteCount := int(max(lastSequence, m.RecordRevision) - m.RecordRevision)
	return max(m.RecordCount-presentCount-laterWriteCount, 0)
}

// MatchesKey reports whether key is the generated API key, or none is recorded.
func (m *Manifest) MatchesKey(key string) bool {
	return m.KeyDigest == "" || m.KeyDigest == computeKeyDigest(key)
}

func computeKeyDigest(key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

const checksumSuffixSize = len("\n0123456789abcdef\n")

func appendChecksum(content []byte) []byte {
	return fmt.Appendf(content, "\n%016x\n", xxh3.Hash(content))
}

// readChecksummed returns nil if the file is missing or does not match its checksum.
func readChecksummed(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || len(data) < checksumSuffixSize {
		return nil, err
	}
	content := bytes.Clone(data[:len(data)-checksumSuffixSize])
	if !bytes.Equal(appendChecksum(content), data) {
		return nil, nil
	}
	return content, nil
}
