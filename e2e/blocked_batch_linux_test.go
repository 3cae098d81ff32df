package e2e_test

import (
	"path/filepath"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// blockedBatch is a batch whose first 5 rows are stored, and whose next 8 calls wait for release.
type blockedBatch struct {
	upstream *fake.Upstream
	server   *harness.Server
	id       string
	rowIDs   []string
	release  gate
}

// startBlockedBatch starts a server under disk, with one more line of configuration, and submits rowCount rows.
// Each response after the fifth has responseBytes of text.
func startBlockedBatch(t *testing.T, disk, configLine string, rowCount, responseBytes int) blockedBatch {
	t.Helper()
	release := make(gate)
	script := replyAfterCalls(5, fake.Reply{Until: release, Text: generateRandomText(responseBytes)})
	upstream := fake.Start(t, fake.Options{Script: script})
	settings := formatConfig(upstream, "max_concurrency: 8", configLine)
	server := harness.Serve(t, harness.Options{Config: settings, DataDir: filepath.Join(disk, "data")})
	rowIDs, file := generateRows(rowCount)
	id := server.Submit(file).ID
	server.AwaitCompleted(id, 5)
	awaitInFlight(t, upstream, 8)
	return blockedBatch{upstream: upstream, server: server, id: id, rowIDs: rowIDs, release: release}
}
