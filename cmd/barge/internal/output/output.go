// Package output writes results to standard output, or replaces a file or an S3 object atomically.
package output

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/s3"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/compression"
)

// Target is the destination of results.
type Target struct {
	Path string // as the user gave it; empty for standard output
	// TempFileID names the temporary file, so that the next Write replaces one that a crash left. No other process may be
	// using it. If it is empty, the name is random.
	TempFileID string
	// Endpoint is that of the results, for comparing them with the file that they replace.
	Endpoint string
	// IsPrivate makes a new file readable only by its owner.
	IsPrivate bool

	isSummary    bool        // it replaces an earlier summary without keeping it
	resolvedPath string      // with symbolic links resolved, so that the rename does not replace a link
	existing     fs.FileInfo // nil if the target does not exist
}

// Prepare checks that path can be written and is none of inputs, before
// anything is spent. "" and "-" mean standard output.
func Prepare(path string, inputs ...string) (*Target, error) {
	t := &Target{}
	switch {
	case path == "" || path == "-":
		t.existing, _ = os.Stdout.Stat() // if it is closed, Write reports that
	case s3.IsURL(path):
		t.Path = path
	default:
		resolved, _ := filepath.EvalSymlinks(path) // empty for a new file
		t.Path = path
		t.resolvedPath = cmp.Or(resolved, path)
		t.existing, _ = os.Stat(path) // checkWritable reports every error except fs.ErrNotExist
	}
	for _, input := range inputs {
		if t.IsSameFile(input) {
			return nil, exit.Invalidf("the results would overwrite %s; choose another --output", input)
		}
	}
	if err := t.checkWritable(); err != nil {
		return nil, exit.Invalidf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return t, nil
}

// IsSameFile reports whether the target is the existing file at path, by any name.
func (t *Target) IsSameFile(path string) bool {
	if s3.IsURL(path) {
		return path == t.Path
	}
	other, err := os.Stat(path)
	return err == nil && t.existing != nil && other.Mode().IsRegular() && os.SameFile(t.existing, other)
}

// isSpecialFile is true for a pipe or a device, which a rename must not replace.
func (t *Target) isSpecialFile() bool {
	return t.existing != nil && !t.existing.Mode().IsRegular() && !t.existing.IsDir()
}

func (t *Target) checkWritable() error {
	if t.Path == "" || t.isSpecialFile() {
		return nil
	}
	if s3.IsURL(t.Path) {
		return checkObjectWritable(t.Path)
	}
	if file, err := os.OpenFile(t.resolvedPath, os.O_WRONLY, 0); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tempFile, err := t.createTempFile()
	if err != nil {
		return err
	}
	return errors.Join(tempFile.Close(), os.Remove(tempFile.Name()))
}

// Write stores what writeUncompressed writes, compressed if Path ends in .gz or .zst. A file is synced when Write
// returns, and is unchanged if Write fails. If the file had data that the new content lacks, it is kept under a
// numbered name, which Write prints to standard error.
func (t *Target) Write(writeUncompressed func(io.Writer) error) error {
	writeContent := func(w io.Writer) error { return compression.Write(w, t.Path, writeUncompressed) }
	switch {
	case s3.IsURL(t.Path):
		return t.writeObject(writeContent)
	case t.Path == "":
		return writeAndSync(os.Stdout, writeContent)
	case t.isSpecialFile():
		file, err := os.OpenFile(t.Path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(writeAndSync(file, writeContent), file.Close())
	}
	tempFile, err := t.createTempFile()
	if err != nil {
		return err
	}
	err = errors.Join(writeAndSync(tempFile, writeContent), tempFile.Close())
	if err == nil {
		err = t.replace(tempFile.Name())
	}
	if err != nil {
		_ = os.Remove(tempFile.Name()) // the first failure is the one to report
	}
	return err
}

// createTempFile creates a file in the target's directory, with the target's permissions.
func (t *Target) createTempFile() (*os.File, error) {
	name := filepath.Join(filepath.Dir(t.resolvedPath), ".barge-"+cmp.Or(t.TempFileID, rand.Text())+".partial")
	_ = os.Remove(name) // if this fails, so does the exclusive create
	if t.existing == nil {
		mode := fs.FileMode(0o666)
		if t.IsPrivate {
			mode = 0o600
		}
		return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	}
	tempFile, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, t.existing.Mode().Perm())
	if err == nil {
		_ = tempFile.Chmod(t.existing.Mode().Perm()) // undoes the umask, where the file system has modes
	}
	return tempFile, err
}

func writeAndSync(file *os.File, writeContent func(io.Writer) error) error {
	if terminal.IsTerminal(file) {
		escaping := terminal.NewEscapingWriter(file)
		return errors.Join(writeContent(escaping), escaping.Close())
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	if err := cmp.Or(writeContent(buffered), buffered.Flush()); err != nil {
		return err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return file.Sync()
}

// syncDirectory makes a rename durable. Windows cannot sync a directory, nor can some
// network file systems.
func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	defer directory.Close()
	if err := directory.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
