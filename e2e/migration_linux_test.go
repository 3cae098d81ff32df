package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func TestMigrationNeedsNoSecondCopy(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	directory := filepath.Join(disk, "data")
	extractArchiveTo(t, firstFormatArchive, directory)
	content := addLargeFile(t, directory, 40) // of the disk's 64 MiB
	options := newStoredData(t).getOptions(directory)

	fillDiskUntil(t, disk, 4<<20)
	rejected := harness.Run(t, harness.ServeCommand(t, options))
	harness.AssertContains(t, "the error", rejected.Stderr(), "the migration needs 24 MiB")
	metadata := harness.ReadFile(t, filepath.Join(directory, "jetstream/BARGE/streams/KV_BARGE_RECORDS/meta.inf"))
	harness.AssertContains(t, "the metadata after the error", metadata, `"barge.format":"1"`)

	harness.RequireNoError(t, os.Remove(filepath.Join(disk, "filler")))
	harness.AssertEqual(t, "the file is intact", harness.Serve(t, options).Content(largeFileID) == content, true)
}
