//go:build unix

package datadir

import (
	"os"
	"path/filepath"
	"syscall"
)

// grantToDirectoryOwner makes the file at path private. If root created it, it goes to the owner of the lock file
// beside it, who runs the server.
func grantToDirectoryOwner(path string) error {
	if err := os.Chmod(path, 0o600); err != nil || os.Geteuid() != 0 {
		return err
	}
	var lock syscall.Stat_t
	if err := syscall.Stat(newDirectory(filepath.Dir(path)).lock.Path(), &lock); err != nil {
		return err
	}
	return os.Lchown(path, int(lock.Uid), int(lock.Gid))
}
