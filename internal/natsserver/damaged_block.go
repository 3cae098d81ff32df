package natsserver

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// DamagedBlocksDirectoryName is the subdirectory of the data directory that
// receives a copy of each block that NATS finds damaged while it runs.
const DamagedBlocksDirectoryName = "damaged-blocks"

// These are parts of the formats of NATS's warnings about a damaged block.
const (
	// invalidRecordWarning has the block's path as its first argument. NATS logs
	// it under the block's lock, just before it truncates the block.
	invalidRecordWarning   = "indexCacheBuf corrupt record state in %s"
	unreadableBlockWarning = "loadBlock error"
)

// handleDamageWarning records that the store needs an audit, and preserves the
// block that NATS is about to truncate.
func (l *logger) handleDamageWarning(format string, args []any) {
	if strings.Contains(format, unreadableBlockWarning) {
		l.hasSeenDamage.Store(true)
	}
	if !strings.Contains(format, invalidRecordWarning) || len(args) == 0 {
		return
	}
	l.hasSeenDamage.Store(true)
	path, _ := args[0].(string)
	streamName := filepath.Base(filepath.Dir(filepath.Dir(path)))
	copyPath := filepath.Join(l.dataDirectory, DamagedBlocksDirectoryName, streamName, "msgs", filepath.Base(path))
	if err := CopyFile(path, copyPath); err != nil {
		l.log.Error("cannot preserve a damaged block", "path", path, "error", err)
		return
	}
	l.log.Error("the store is damaged; stop the server and run barge check", "path", path, "copy", copyPath)
}

// CopyFile writes a synced copy of source to target, and creates target's directory.
func CopyFile(source, target string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(target, file)
}

// HasSeenDamage reports whether NATS has warned of a damaged or missing block.
func (s *Server) HasSeenDamage() bool { return s.log.hasSeenDamage.Load() }
