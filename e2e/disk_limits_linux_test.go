package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestCancelDeleteAndRetentionWorkWithNoFreeSpace(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	upstream := fake.Start(t, fake.Options{Script: replyAfterCalls(2, hangingReply)})
	settings := formatConfig(upstream, "max_concurrency: 1")
	server := harness.Serve(t, harness.Options{Config: settings, DataDir: filepath.Join(disk, "data")})
	deleted := server.RunBatch(harness.Model, "deleted")
	expired := server.RunBatch(harness.Model, "expired")
	_, largeFile := generateRows(2000) // its error file needs more than the space for records
	largeID := server.Submit(largeFile).ID
	awaitInFlight(t, upstream, 1)
	smallID := server.Create(harness.Inline(harness.Model, "small")).ID

	fillDisk(t, disk)
	awaitLowDisk(t, server)
	server.DoOK(http.MethodPost, "/v1/batches/"+smallID+"/cancel", nil)
	server.Check(smallID, "cancelled", []string{"small"})
	server.DoOK(http.MethodDelete, "/v1/batches/"+deleted.ID, nil)
	assertRejected(t, server.Do(http.MethodDelete, "/v1/batches/"+largeID, nil), http.StatusConflict, "in_progress")
	server.DoOK(http.MethodPost, "/v1/batches/"+largeID+"/cancel", nil)
	server.DoOK(http.MethodDelete, "/v1/batches/"+largeID, nil)
	server.Reload(server.Options.Config + "retention: 1s")
	harness.WaitUntil(t, "retention to delete the batch", func() bool {
		return server.Do(http.MethodGet, "/v1/batches/"+expired.ID, nil).Status == http.StatusNotFound
	})
}

func TestBatchThatOutgrowsTheDiskCanEnd(t *testing.T) {
	t.Parallel()
	disk, isDone := mountSmallDisk(t)
	if isDone {
		return
	}
	harness.RequireNoError(t, os.Truncate(fillDisk(t, disk), 32<<20))
	upstream := startLargeResponses(t)
	server := harness.Serve(t, harness.Options{Upstream: upstream.URL, DataDir: filepath.Join(disk, "data")})
	checkOversizedBatchEnds(t, server, upstream)
}
