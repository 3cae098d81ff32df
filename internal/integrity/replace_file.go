package integrity

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/natefinch/atomic"
)

// ReplaceFile atomically replaces path, and creates its directory if necessary.
// If isDurable is true, the new file survives a power failure.
func ReplaceFile(path string, content []byte, isDurable bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if isDurable {
		if err := atomic.WriteFile(path, bytes.NewReader(content)); err != nil {
			return err
		}
		return SyncDirectory(filepath.Dir(path))
	}
	stagedPath := path + ".new"
	if err := os.WriteFile(stagedPath, content, 0o600); err != nil {
		return err
	}
	return atomic.ReplaceFile(stagedPath, path)
}

// SyncDirectory makes the directory's entries durable. Windows has no such call.
func SyncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
