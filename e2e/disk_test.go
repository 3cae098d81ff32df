package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func awaitLowDisk(t *testing.T, server *harness.Server) {
	t.Helper()
	harness.WaitUntil(t, "/readyz to name the disk", func() bool {
		response := server.Do(http.MethodGet, "/readyz", nil)
		return response.Status == http.StatusServiceUnavailable && strings.Contains(response.Body, "disk")
	})
}

func TestLowDiskRejectsInputAndServesStoredData(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, nil, "")
	ids, file := generateRows(20)
	id := server.CheckSucceeded(server.Submit(file).ID, ids).ID

	server.Options.Config = formatConfig(upstream, "", "limits: {min_free_disk: 1000TB}")
	server.Options.SkipReadyWait = true
	server.Restart()
	awaitLowDisk(t, server)
	assertRejected(t, tryUpload(t, server.Client, "rows.jsonl", file), http.StatusInsufficientStorage, "disk")
	assertRejected(t, tryCreate(server.Client, harness.Inline(harness.Model, "a")), http.StatusInsufficientStorage, "disk")
	server.CheckSucceeded(id, ids)
	server.DoOK(http.MethodDelete, "/v1/batches/"+id, nil) // a delete is allowed, since it frees space
}
