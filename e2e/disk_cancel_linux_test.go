package e2e_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/barge/barge/e2e/harness"
)

func TestCancelOnFullDiskStoresEveryResponse(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	// With cancel_grace 0, only received but unstored responses can delay the end of the batch.
	blocked := startBlockedBatch(t, disk, "execution: {cancel_grace: 0s}", 50, 300<<10)
	server := blocked.server

	filler := fillDisk(t, disk)
	server.AwaitWaiting(blocked.id, "stalled")
	close(blocked.release)
	server.Await(blocked.id, "the responses to arrive", func(b harness.Batch) bool { return b.InFlight == 0 })
	// Free enough space for the cancel's record, but not for the results.
	size := harness.Must(os.Stat(filler))(t).Size()
	harness.RequireNoError(t, os.Truncate(filler, size-200<<10))
	harness.WaitUntil(t, "the cancel to be stored", func() bool {
		return server.Do(http.MethodPost, "/v1/batches/"+blocked.id+"/cancel?force=true", nil).Status == http.StatusOK
	})
	// The batch must stay open for longer than a heartbeat's TTL of 5 s, so the duration itself is the condition.
	const observedDuration = 7 * time.Second
	for start := time.Now(); time.Since(start) < observedDuration; {
		harness.AssertEqual(t, "status while the disk is full", server.Batch(blocked.id).Status, "cancelling")
		time.Sleep(250 * time.Millisecond)
	}

	harness.RequireNoError(t, os.Remove(filler))
	assertNotRun(t, server.Check(blocked.id, "cancelled", blocked.rowIDs), "batch_cancelled", 13)
	harness.AssertEqual(t, "calls", blocked.upstream.Stats().Calls, 13)
}
