//go:build unix

package output

import (
	"errors"
	"io"
	"os"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeTarget(t *testing.T, path, text string, failure error) error {
	t.Helper()
	target, err := Prepare(path)
	requireNoError(t, err)
	target.TempFileID = "run"
	return target.Write(func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, failure)
	})
}

func assertFile(t *testing.T, path, expected string, fileCount int) {
	t.Helper()
	actual, err := os.ReadFile(path)
	requireNoError(t, err)
	entries, err := os.ReadDir(".")
	requireNoError(t, err)
	if string(actual) != expected || len(entries) != fileCount {
		t.Errorf("%s holds %q among %v; expected %q among %d files", path, actual, entries, expected, fileCount)
	}
}

func TestFailedWritePreservesOldFile(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.WriteFile("out", []byte("old"), 0o600))
	if err := writeTarget(t, "out", "half", io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("actual %v", err)
	}
	assertFile(t, "out", "old", 1)
}

func TestWritePreservesSymlinkAndMode(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.WriteFile("real", []byte("old"), 0o600))
	requireNoError(t, os.Symlink("real", "link"))
	requireNoError(t, writeTarget(t, "link", "new", nil))
	assertFile(t, "real", "new", 3)
	assertFile(t, "real.1", "old", 3)
	if info, err := os.Stat("real"); err != nil || info.Mode() != 0o600 {
		t.Errorf("actual %v, %v", info, err)
	}
}

func TestWriteReplacesStaleTempFile(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.WriteFile(".barge-run.partial", []byte("stale and longer"), 0o600))
	requireNoError(t, writeTarget(t, "out", "new", nil))
	assertFile(t, "out", "new", 1)
}
