//go:build unix

package output

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

func TestBackUpCopiesWhereLinksAreUnsupported(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.WriteFile("out.csv", []byte("old"), 0o600))
	requireNoError(t, os.WriteFile("out.1.csv", []byte("older"), 0o600))
	path, err := backUp("out.csv", func(string, string) error { return errors.ErrUnsupported })
	requireNoError(t, err)
	assertFile(t, path, "old", 3)
	assertFile(t, "out.1.csv", "older", 3)
}

func TestReplaceResumesAfterACrashBeforeTheRename(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.WriteFile("out.csv", []byte("old"), 0o600))
	requireNoError(t, os.Link("out.csv", "out.1.csv"))
	requireNoError(t, os.WriteFile(lockName, nil, 0o600))
	requireNoError(t, writeTarget(t, "out.csv", "new", nil))
	assertFile(t, "out.csv", "new", 2)
	assertFile(t, "out.1.csv", "old", 2)
}

func TestLockDirectoryExcludesOtherOwners(t *testing.T) {
	directory := t.TempDir()
	var ownerCount atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				unlock := lockDirectory(directory)
				ownerCount.Add(1)
				_, _ = os.ReadDir(directory) // gives the others time to enter
				if ownerCount.Add(-1) != 0 {
					t.Error("the lock has two owners")
				}
				unlock()
			}
		})
	}
	group.Wait()
}
