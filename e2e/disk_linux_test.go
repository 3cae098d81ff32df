package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// mountSmallDisk mounts an empty tmpfs of 64 MiB and returns its path. If this process may not mount, it runs the
// whole test in a child process that may, and returns isDone. The caller must then return.
func mountSmallDisk(t *testing.T) (directory string, isDone bool) {
	t.Helper()
	directory = t.TempDir()
	err := syscall.Mount("tmpfs", directory, "tmpfs", 0, "size=64m")
	if err == nil {
		t.Cleanup(func() { harness.RequireNoError(t, syscall.Unmount(directory, syscall.MNT_DETACH)) })
		return directory, false
	}
	if harness.IsInUserNamespace() {
		harness.SkipOutsideCI(t, "cannot mount a tmpfs, even in a user namespace: "+err.Error())
	}
	harness.RerunInUserNamespace(t, 0)
	return "", true
}

// fillDisk writes a file that takes all the free space in dir, and returns its path.
func fillDisk(t *testing.T, dir string) string {
	file, err := os.Create(filepath.Join(dir, "filler"))
	harness.RequireNoError(t, err)
	defer file.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	return file.Name()
}

func TestFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	release := make(gate)
	upstream := fake.Start(
		t,
		fake.Options{Script: replyAfterCalls(50, fake.Reply{Until: release, Text: generateRandomText(8 << 10)})},
	)
	server := harness.Serve(
		t,
		harness.Options{Config: formatConfig(upstream, "max_concurrency: 4"), DataDir: filepath.Join(disk, "data")},
	)
	ids, file := generateRows(400)
	id := server.Submit(file).ID
	server.Await(id, "50 results and 4 calls in flight", func(b harness.Batch) bool {
		return b.Counts.Completed == 50 && b.InFlight == 4
	})

	filler := fillDisk(t, disk)
	awaitLowDisk(t, server)
	assertRejected(
		t,
		tryUpload(t, server.Client, "more.jsonl", generateLargeRows(ids[:10], 64<<10)),
		http.StatusInsufficientStorage,
		"disk",
	)
	close(release)
	// With every slot free, an executor that ignored the full disk would have started more calls.
	server.Await(id, "the executor to stall with no call in flight", func(b harness.Batch) bool {
		return b.Waiting.Reason == "stalled" && b.InFlight == 0
	})
	harness.AssertAtMost(t, "calls while the disk is full", upstream.Stats().Calls-50, 4*4)

	harness.RequireNoError(t, os.Remove(filler))
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids))
	server.Restart()
	server.CheckSucceeded(id, ids)
}

func TestUploadLargerThanDiskIsRejectedAndFreed(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	harness.RequireNoError(t, os.Truncate(fillDisk(t, disk), 32<<20))
	upstream := fake.Start(t, fake.Options{})
	server := harness.Serve(t, harness.Options{
		Config: formatConfig(upstream, "", "limits: {min_free_disk: 16MiB}"), DataDir: filepath.Join(disk, "data"),
	})
	assertRejected(
		t,
		tryUpload(t, server.Client, "big.jsonl", generateLargeRows(harness.IDs("row", 120), 256<<10)),
		http.StatusInsufficientStorage,
		"disk",
	)
	harness.AssertEqualSlices(t, "files", listIDs(server.Client, "/v1/files"), nil)
	harness.WaitUntil(t, "the space to be freed", func() bool {
		return tryUpload(t, server.Client, "small.jsonl", harness.Lines(harness.Model, "a")).Status == http.StatusOK
	})
	runBarrierBatch(server.Client)
}
