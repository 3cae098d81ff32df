package damage_test

import (
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// externalFixture is a stopped server whose batch has 3 of 4 results on an external NATS server.
type externalFixture struct {
	upstream *fake.Upstream
	server   *harness.Server
	natsURL  string
	batchID  string
}

func newExternalFixture(t *testing.T) *externalFixture {
	t.Helper()
	f := &externalFixture{natsURL: harness.StartNATS(t).ClientURL()}
	f.upstream = fake.Start(t, fake.Options{Script: harness.ReplyToRows(harness.HangingReply, "row-4")})
	options := newOptions(f.upstream, "")
	options.Env = nil
	options.Args = []string{"--nats", f.natsURL}
	f.server = harness.Serve(t, options)
	f.batchID = f.server.Create(harness.Inline(harness.Model, harness.IDs("row", 4)...)).ID
	f.server.AwaitCompleted(f.batchID, 3)
	f.server.Stop()
	return f
}

func (f *externalFixture) getStream(t *testing.T, name string) jetstream.Stream {
	t.Helper()
	return harness.Must(harness.JetStream(t, f.natsURL).Stream(t.Context(), name))(t)
}

func TestExternalLossOfResultsPausesTheBatch(t *testing.T) {
	t.Parallel()
	f := newExternalFixture(t)
	harness.RequireNoError(t, f.getStream(t, "BARGE_RESULTS").Purge(t.Context()))
	f.upstream.SetScript(nil)
	f.server.Restart()
	harness.AssertContains(
		t,
		"the pause reason",
		f.server.AwaitWaiting(f.batchID, "paused").Get("pause_reason").Str,
		"lost at least 3 results",
	)
	f.server.RunBatch(harness.Model, "later")
	harness.AssertEqual(t, "calls for row-1", f.upstream.Calls("row-1"), 1)
	f.server.Act(f.batchID, "resume")
	f.server.CheckSucceeded(f.batchID, harness.IDs("row", 4))
}

func TestExternalLossOfRecordsPreventsTheStartAndCanBeRepaired(t *testing.T) {
	t.Parallel()
	f := newExternalFixture(t)
	harness.RequireNoError(t, f.getStream(t, "KV_BARGE_RECORDS").Purge(t.Context()))
	rejected := harness.Run(t, harness.ServeCommand(t, f.server.Options))
	harness.AssertEqual(t, "exit status", rejected.Wait(), 1)
	harness.AssertContains(t, "the error", rejected.Stderr(), "is damaged", f.batchID, "barge check --repair")

	backupPath := filepath.Join(t.TempDir(), "backup.zip")
	directory := filepath.Join(t.TempDir(), "data")
	for _, args := range [][]string{
		{"backup", "--nats", f.natsURL, backupPath},
		{"restore", "--data", directory, backupPath},
	} {
		harness.AssertEqual(t, "exit status of "+args[0], harness.Run(t, harness.Command{Args: args}).Wait(), 0)
	}
	assertStartFails(t, f.upstream, directory, f.batchID)
	runRepair(t, directory)
	outcome := startServer(t, f.upstream, directory).Check(f.batchID, "failed", harness.IDs("row", 4))
	harness.AssertEqual(t, "completed rows", outcome.Counts.Completed, 3)
}
