package aggregate_test

import (
	"crypto/rand"
	"io/fs"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/barge/barge/notifier/internal/resultindex"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/service/servicetest"
)

func sumTableBytes(directory string) (byteCount int64) {
	_ = filepath.WalkDir(directory, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && filepath.Ext(path) == ".sst" {
			byteCount += info.Size()
		}
		return nil
	})
	return byteCount
}

func TestDrainFreesTheIndexAsItReads(t *testing.T) {
	t.Parallel()
	const rowCount, resultBytes = 150, 200 << 10
	directory := t.TempDir()
	guard, err := disk.NewGuard(directory, 1)
	must(t, err)
	index, err := resultindex.Open(directory, guard, slog.Default())
	must(t, err)
	defer index.Close()
	partition := index.NewPartition()
	must(t, index.Add(func(put resultindex.PutFunc) error {
		encoded := make([]byte, resultBytes)
		_, _ = rand.Read(encoded)
		for row := rowCount; row > 0; row-- {
			encoded[0] = byte(row)
			must(t, put(partition, row, encoded))
		}
		return nil
	}))
	servicetest.WaitUntil(t, "the index is on disk", func() bool { return sumTableBytes(directory) > 8<<20 })

	nextRow := 1
	must(t, partition.Drain(t.Context(), func(encoded []byte) error {
		if int(encoded[0]) != nextRow {
			t.Fatalf("got row %d, expected %d", encoded[0], nextRow)
		}
		if nextRow == rowCount {
			servicetest.WaitUntil(
				t,
				"the rows that were read are freed",
				func() bool { return sumTableBytes(directory) < 8<<20 },
			)
		}
		nextRow++
		return nil
	}))
	if nextRow != rowCount+1 || !partition.IsDrained() {
		t.Errorf("read %d of %d rows; IsDrained is %t", nextRow-1, rowCount, partition.IsDrained())
	}
}
