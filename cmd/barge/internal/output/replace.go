package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/barge/barge/cmd/barge/internal/resultfile"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/compression"
)

const lockName = ".barge-output.lock"

// replace renames the synced file at tempPath to the target. If that would lose results,
// the old file first gets a durable second name, so no crash leaves it without one.
func (t *Target) replace(tempPath string) error {
	directory := filepath.Dir(t.resolvedPath)
	unlock := lockDirectory(directory)
	defer unlock()
	if !t.isSupersededBy(tempPath) {
		backupPath, err := backUp(t.resolvedPath, os.Link)
		if err != nil {
			return fmt.Errorf("keep the previous %s under a numbered name: %w", t.Path, err)
		}
		if err := syncDirectory(directory); err != nil {
			return err
		}
		t.reportBackup(backupPath)
	}
	if err := os.Rename(tempPath, t.resolvedPath); err != nil {
		return err
	}
	return syncDirectory(directory)
}

func (t *Target) reportBackup(backupPath string) {
	fmt.Fprintf(os.Stderr, "The previous %s holds data that the new one lacks, so it is kept as %s.\n",
		terminal.EscapeLine(t.Path), terminal.EscapeLine(backupPath))
}

// formatBackupPath inserts number before the extensions of path: out.1.csv.gz.
func formatBackupPath(path string, number int) string {
	uncompressedPath := compression.TrimExtension(path)
	stem := strings.TrimSuffix(uncompressedPath, filepath.Ext(uncompressedPath))
	return fmt.Sprintf("%s.%d%s", stem, number, path[len(stem):])
}

// isSupersededBy examines the target as it is now, since it may have changed
// after Prepare. A target that cannot be read is not superseded.
func (t *Target) isSupersededBy(tempPath string) bool {
	oldFile, err := os.Open(t.resolvedPath)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer oldFile.Close()
	if t.isSummary {
		return isSummary(oldFile)
	}
	newFile, err := os.Open(tempPath)
	if err != nil {
		return false
	}
	defer newFile.Close()
	return resultfile.Supersedes(t.Endpoint, newFile, oldFile, filepath.Dir(tempPath))
}

// backUp gives the file at path the first unused name NAME.N.EXTENSION, and
// returns it. It copies the file where link fails, as on FAT.
func backUp(path string, link func(oldPath, newPath string) error) (string, error) {
	original, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	for number := 1; ; number++ {
		backupPath := formatBackupPath(path, number)
		existing, err := os.Lstat(backupPath)
		if err == nil && os.SameFile(existing, original) { // a crash came between the link and the rename
			return backupPath, nil
		}
		err = link(path, backupPath)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			err = copyToNewFile(path, backupPath, original.Mode().Perm())
		}
		if !errors.Is(err, fs.ErrExist) {
			return backupPath, err
		}
	}
}

// copyToNewFile fails with fs.ErrExist if destinationPath exists.
func copyToNewFile(sourcePath, destinationPath string, mode fs.FileMode) error {
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := os.OpenFile(destinationPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	err = errors.Join(err, destination.Sync(), destination.Close())
	if err != nil {
		_ = os.Remove(destinationPath) // the first failure is the one to report
	}
	return err
}

// lockDirectory serializes replacements in directory, so that none replaces a
// file that it has not compared. It does nothing on a file system without locks.
func lockDirectory(directory string) (unlock func()) {
	path := filepath.Join(directory, lockName)
	for {
		lock := flock.New(path)
		if lock.Lock() != nil {
			return func() { _ = os.Remove(path) } // it may not exist
		}
		locked, lockedErr := lock.Stat()
		current, currentErr := os.Stat(path)
		isStale := errors.Is(currentErr, fs.ErrNotExist) || currentErr == nil && !os.SameFile(locked, current)
		if lockedErr == nil && isStale {
			_ = lock.Unlock() // its previous owner removed this lock file
			continue
		}
		return func() {
			removeErr := os.Remove(path)
			_ = lock.Unlock() // the lock ends with the process anyway
			if removeErr != nil {
				_ = os.Remove(path) // Windows removes no open file; if this fails too, the next owner removes it
			}
		}
	}
}
