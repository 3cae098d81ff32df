package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func TestFailedWriteInNATSStoresEveryResponse(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	// With no reserve, writes reach the full disk, as they do when another program fills it abruptly.
	blocked := startBlockedBatch(t, disk, "limits: {min_free_disk: 1}", 13, 100<<10)
	server := blocked.server

	filler := fillDisk(t, disk)
	close(blocked.release)
	harness.WaitUntil(t, "the log to name the failed write", func() bool {
		return strings.Contains(server.Stderr(), "free disk space")
	})
	harness.RequireNoError(t, os.Remove(filler))
	harness.AssertEqual(t, "exit status", server.Wait(), 1)
	harness.AssertContains(t, "the log", server.Stderr(), "start Barge again")

	server.Restart()
	server.CheckSucceeded(blocked.id, blocked.rowIDs)
	harness.AssertEqual(t, "calls", blocked.upstream.Stats().Calls, len(blocked.rowIDs))
}
