package spool_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/spool"
)

func TestReadsSpanFileAndMemory(t *testing.T) {
	lines := []string{"first", "", strings.Repeat("long", 1000), "a", "b", "last"}
	for _, memoryLimit := range []int{1, 8, 4010, 1 << 20} {
		file := spool.New(spool.Options{Directory: t.TempDir(), MemoryLimit: memoryLimit})
		t.Cleanup(file.Close)
		for _, line := range lines {
			offset := file.Size()
			if err := file.WriteLine([]byte(line)); err != nil {
				t.Fatal(err)
			}
			if actual, err := file.ReadLineAt(offset); err != nil || string(actual) != line {
				t.Errorf("MemoryLimit %d: ReadLineAt(%d) = %q, %v; expected %q", memoryLimit, offset, actual, err, line)
			}
		}
		if err := iotest.TestReader(file.Reader(), []byte(strings.Join(lines, "\n")+"\n")); err != nil {
			t.Errorf("MemoryLimit %d: %v", memoryLimit, err)
		}
		var visited []string
		err := file.ForEachLine(func(line []byte) error {
			visited = append(visited, string(line))
			return nil
		})
		if err != nil || !slices.Equal(visited, lines) {
			t.Errorf("MemoryLimit %d: ForEachLine visited %q, error %v", memoryLimit, visited, err)
		}
	}
}

func TestOnlyWritesAboveMemoryLimitNeedDisk(t *testing.T) {
	fullDisk, err := disk.NewGuard(t.TempDir(), math.MaxInt64)
	if err != nil {
		t.Fatal(err)
	}
	for expected, options := range map[error]spool.Options{
		disk.ErrFull:   {Directory: t.TempDir(), MemoryLimit: 4, Guard: fullDisk, Use: disk.Input},
		os.ErrNotExist: {Directory: filepath.Join(t.TempDir(), "missing"), MemoryLimit: 4},
	} {
		file := spool.New(options)
		t.Cleanup(file.Close)
		if _, err := file.Write([]byte("1234")); err != nil {
			t.Errorf("Write within MemoryLimit: %v", err)
		}
		if _, err := file.Write([]byte("5")); !errors.Is(err, expected) || file.Size() != 4 {
			t.Errorf("Write above MemoryLimit: error %v, size %d; expected %v, size 4", err, file.Size(), expected)
		}
	}
}

func TestTemporaryFileIsUnlinked(t *testing.T) {
	directory := t.TempDir()
	assertEmpty := func(stage string) {
		t.Helper()
		if entries, err := os.ReadDir(directory); err != nil || len(entries) > 0 {
			t.Errorf("%s: directory has %v, error %v", stage, entries, err)
		}
	}
	file := spool.New(spool.Options{Directory: directory, MemoryLimit: 1})
	if err := file.WriteLine([]byte("row")); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS != "windows" {
		assertEmpty("before Close")
	}
	file.Close()
	assertEmpty("after Close")
	if _, err := file.ReadLineAt(0); !errors.Is(err, os.ErrClosed) {
		t.Errorf("ReadLineAt after Close: error %v, expected %v", err, os.ErrClosed)
	}
}
