package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/barge/barge/internal/natsserver"
)

// ReadKey is Directory.ReadKey for the directory at path, which another process may have locked.
func ReadKey(path string) (string, error) { return newDirectory(path).ReadKey() }

// SyncStore syncs the streams' files in the data directory at path. NATS does not sync those that it restores.
func SyncStore(path string) error {
	return filepath.WalkDir(natsserver.StreamsDirectory(path), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && runtime.GOOS == "windows" { // which cannot sync a directory
			return err
		}
		flag := os.O_RDWR
		if entry.IsDir() {
			flag = os.O_RDONLY
		}
		file, err := os.OpenFile(path, flag, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}
