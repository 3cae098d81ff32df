package e2e_test

import (
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// getDirectoryMiB returns the size of the files under dir. It ignores files that are deleted during the walk.
func getDirectoryMiB(dir string) int {
	var size int64
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return int(size >> 20)
}

func awaitDiskReclaimed(t *testing.T, server *harness.Server, from int) {
	t.Helper()
	t.Cleanup(func() { t.Logf("from %d MiB to %d", from, getDirectoryMiB(server.Options.DataDir)) })
	harness.WaitUntil(
		t,
		"the data directory to shrink to a third",
		func() bool { return getDirectoryMiB(server.Options.DataDir) <= from/3 },
	)
}

func TestRetentionDeletesOnlyWhatHasEnded(t *testing.T) {
	t.Parallel()
	release := make(gate)
	_, server := startWithConfig(t, replyToRows(fake.Reply{Until: release}, "slow"), "",
		"models: [{name: m, upstream: main, price: {input: 10000, output: 10000}}]")
	running := server.Submit(harness.Lines(harness.Model, "slow"))
	body := harness.Inline(harness.Model, "later")
	body.Cron = yearlyCron
	template := server.Create(body)
	ended := server.AwaitStatus(server.Submit(harness.Lines(harness.Model, "quick")).ID, "completed")

	// Retention is enabled only now, or it could delete a batch before the test saw it end.
	originalConfig := server.Options.Config
	server.Reload(originalConfig + "retention: 1s")
	for _, path := range []string{
		"/v1/batches/" + ended.ID,
		"/v1/files/" + ended.OutputFileID,
		"/v1/files/" + ended.InputFileID,
	} {
		harness.WaitUntil(
			t,
			path+" to be deleted",
			func() bool { return server.Do(http.MethodGet, path, nil).Status == http.StatusNotFound },
		)
	}
	harness.AssertEqual(t, "spent", getSpentCents(server.Client), int(ended.Usage.Total))
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), []string{template.ID, running.ID})
	server.Options.Config = originalConfig
	server.Restart()
	close(release)
	harness.AssertEqual(t, "the running batch", server.AwaitStatus(running.ID, "completed").Counts.Completed, 1)
	harness.AssertEqual(
		t,
		"the template",
		server.AwaitStatus(server.Act(template.ID, "run").ID, "completed").Counts.Completed,
		1,
	)
}

func TestNothingExpiresByDefault(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	ids, file := generateRows(1)
	server.CheckSucceeded(server.Submit(file).ID, ids)
	harness.AssertEqual(
		t,
		"expiry of the input and output",
		server.DoOK(http.MethodGet, "/v1/files", nil).Get("data.#.expires_at").Raw,
		"[null,null]",
	)
}

func TestDeletingFreesTheDisk(t *testing.T) {
	t.Parallel()
	const rowCount = 50
	text := generateRandomText(rowCount * 100 << 10)
	_, server := startServer(
		t,
		func(call fake.Call) fake.Reply { return fake.Reply{Text: text[(call.Number-1)*100<<10:][:100<<10]} },
	)
	ids := harness.IDs("row", rowCount)
	batch := server.AwaitStatus(server.Submit(generateLargeRows(ids, 150<<10)).ID, "completed")
	full := getDirectoryMiB(server.Options.DataDir)
	server.DoOK(http.MethodDelete, "/v1/batches/"+batch.ID, nil)
	server.DoOK(http.MethodDelete, "/v1/files/"+batch.InputFileID, nil)
	awaitDiskReclaimed(t, server, full)
}

func TestOrphanedUploadSegmentsAreDeleted(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	stalled, writer := io.Pipe()
	var upload sync.WaitGroup
	upload.Go(func() {
		_, _ = server.TryUpload(
			"rows.jsonl",
			io.MultiReader(strings.NewReader(generateLargeRows(harness.IDs("row", 150), 200<<10)), stalled),
		)
	})
	harness.WaitUntil(
		t,
		"the upload to reach the disk",
		func() bool { return getDirectoryMiB(server.Options.DataDir) >= 15 },
	)
	server.Kill()
	writer.CloseWithError(io.ErrUnexpectedEOF)
	upload.Wait()
	full := getDirectoryMiB(server.Options.DataDir)
	server.Restart()
	awaitDiskReclaimed(t, server, full)
}
