//go:build unix

package cluster

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

func requireSuccess(t *testing.T, args ...string) {
	t.Helper()
	if p := harness.Run(t, harness.Command{Args: args}); p.Wait() != 0 {
		t.Fatalf("barge %s: %s", args, p.Stderr())
	}
}

func requireFailure(t *testing.T, reason string, command harness.Command) string {
	t.Helper()
	p := harness.Run(t, command)
	if p.Wait() != 1 || !strings.Contains(p.Stderr(), reason) {
		t.Fatalf("barge %s: expected status 1 and %q, got status %d: %s", command.Args, reason, p.Wait(), p.Stderr())
	}
	return p.Stderr()
}

func newCommand(args ...string) harness.Command { return harness.Command{Args: args} }

func TestBackupMigratesToClusterAndBack(t *testing.T) {
	t.Parallel()
	const succeededCount = 30
	release := make(chan struct{})
	dir := t.TempDir()
	upstream := fake.Start(t, fake.Options{})
	first := filepath.Join(dir, "first.zip")
	second := filepath.Join(dir, "second.zip")

	// A single server has an ended batch whose file has several segments, a half-finished batch, and a pending
	// durable submit.
	single := harness.Serve(t, harness.Options{Upstream: upstream.URL, Args: []string{"--nats-listen", "127.0.0.1:0"}})
	input := harness.Line(
		"long",
		harness.Chat,
		harness.ChatBody(harness.Model, harness.Prompt("long")+strings.Repeat("many words ", 250_000)),
	)
	ended := single.CheckSucceeded(single.Submit(input).ID, []string{"long"})
	upstream.SetScript(harness.ReplyAfterCalls(1+succeededCount, fake.Reply{Until: release}))
	rows := harness.IDs("row", 2*succeededCount)
	createHalfDone := func(s *harness.Server) string {
		return s.With("Idempotency-Key", "half").Create(harness.Inline(harness.Model, rows...)).ID
	}
	halfDone := createHalfDone(single)
	single.AwaitCompleted(halfDone, succeededCount)
	stored := single.Results(halfDone)
	secret := single.Get("/v1/webhook_secret")
	single.Options.Args = append(single.Options.Args, "--services", "gateway")
	single.Restart()
	pending := client.NewBatch{IdempotencyKey: "waiting", Model: "echo", Requests: []client.Request{{Prompt: "hello"}}}
	harness.RequireNoError(t, newNATSClient(t, single).Submit(t.Context(), pending))
	single.Kill()
	close(release)
	requireSuccess(t, "backup", "--data", single.Options.DataDir, first)
	requireFailure(t, "exists", newCommand("backup", "--data", single.Options.DataDir, first))
	requireFailure(t, "overwrites none", newCommand("restore", "--data", single.Options.DataDir, first))

	verify := func(s *harness.Server) {
		t.Helper()
		harness.AssertEqual(t, "the ended batch", s.Batch(ended.ID).JSON, ended.JSON)
		harness.AssertEqual(t, "its input", s.Content(ended.InputFileID), input)
		harness.AssertEqual(t, "the idempotent create", createHalfDone(s), halfDone)
		harness.AssertEqual(t, "the webhook secret", s.Get("/v1/webhook_secret"), secret)
		s.CheckSucceeded(halfDone, rows)
		for _, result := range stored {
			harness.AssertEqual(t, "calls for "+result.CustomID, upstream.Calls(result.CustomID), 1)
		}
		harness.WaitUntil(t, "the submit to run", func() bool {
			return s.DoOK(http.MethodGet, "/v1/batches", nil).Get(`data.#(status=="completed")#|#`).Int() == 3
		})
	}

	cluster := newNodes(t)
	cluster.start()
	cluster.awaitHealthy()
	_, urls := cluster.newClientProxies()
	requireSuccess(
		t,
		"restore",
		"--nats",
		urls,
		"--config",
		harness.WriteFile(t, "barge.yaml", formatClusterConfig(upstream)),
		first,
	)
	onCluster := harness.Serve(t, harness.Options{Config: formatClusterConfig(upstream), Args: []string{"--nats", urls}})
	verify(onCluster)
	harness.AssertEqual(t, "exit status", onCluster.Stop(), 0)
	for info := range harness.JetStream(t, urls).ListStreams(t.Context()).Info() {
		harness.AssertEqual(t, "copies of "+info.Config.Name, info.Config.Replicas, 3)
	}
	requireFailure(t, "overwrites none", newCommand("restore", "--nats", urls, first))
	requireSuccess(t, "backup", "--nats", urls, second)

	again := filepath.Join(dir, "again")
	requireSuccess(t, "restore", "--data", again, second)
	back := harness.Serve(t, harness.Options{Upstream: upstream.URL, DataDir: again, Args: single.Options.Args[:2]})
	verify(back)
	harness.WaitUntil(t, "two events of each batch", func() bool {
		return len(harness.Must(newNATSClient(t, back).Events(t.Context(), ""))(t).Data) == 6
	})
}

func newNATSClient(t *testing.T, s *harness.Server) *client.Client {
	return client.New(harness.ConnectNATS(t, s.NATSURL(), nats.UserInfo("default", harness.Key), nats.NoReconnect()))
}

func TestRestorePreservesKeyAndDetectsDamage(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "backup.zip")
	restored := filepath.Join(t.TempDir(), "data")
	requireFailure(t, "not a data directory", newCommand("backup", "--data", restored, file))
	server := harness.Serve(t, harness.Options{Env: []string{"BARGE_API_KEY="}})
	toStdout := harness.Run(t, newCommand("backup", "--data", server.Options.DataDir, "-"))
	harness.AssertEqual(t, "the status of a backup to -", toStdout.Wait(), 2)
	var backups []*harness.Process
	for _, suffix := range []string{".1", ".2", ".3"} {
		backups = append(backups, harness.Start(t, newCommand("backup", "--data", server.Options.DataDir, file+suffix)))
	}
	for _, backup := range backups {
		if backup.Wait() != 0 {
			t.Errorf("one of three concurrent backups failed: %s", backup.Stderr())
		}
	}
	server.Stop()
	requireSuccess(t, "backup", "--data", server.Options.DataDir, file)

	intact := harness.ReadFile(t, file)
	offset := strings.Index(intact, "PK\x01\x02") - 40 // within the last entry, which the directory follows
	for _, damaged := range []string{intact[:len(intact)/2], intact[:offset] + "????" + intact[offset+4:]} {
		requireFailure(
			t,
			"not a whole backup",
			newCommand("restore", "--data", restored, harness.WriteFile(t, "damaged.zip", damaged)),
		)
	}
	requireSuccess(t, "restore", "--data", restored, file)
	key := func(dir string) string { return harness.ReadFile(t, filepath.Join(dir, "api-key")) }
	harness.AssertEqual(t, "the key", key(restored), key(server.Options.DataDir))
}

func TestInterruptedRestoreIsRepeatable(t *testing.T) {
	t.Parallel()
	from := harness.StartNATS(t).ClientURL()
	file := filepath.Join(t.TempDir(), "backup.zip")
	server := harness.Serve(t, harness.Options{Args: []string{"--nats", from}})
	id := server.AwaitStatus(server.Create(harness.Inline("echo", "a")).ID, "completed").ID
	requireSuccess(t, "backup", "--nats", from, file)
	server.Stop()

	// A stream cannot be restored while another has its subjects.
	to := harness.StartNATS(t).ClientURL()
	js := harness.JetStream(t, to)
	conflicting := jetstream.StreamConfig{Name: "OTHER", Subjects: []string{"$KV.BARGE_STATE.>"}}
	harness.Must(js.CreateStream(t.Context(), conflicting))(t)
	requireFailure(t, "overlap", newCommand("restore", "--nats", to, file))
	harness.RequireNoError(t, js.DeleteStream(t.Context(), "OTHER"))
	waiting := harness.Start(t, harness.ServeCommand(t, harness.Options{Args: []string{"--nats", to}}))
	harness.WaitUntil(
		t,
		"the log to name the unfinished restore",
		func() bool { return strings.Contains(waiting.Stderr(), "run barge restore again") },
	)
	waiting.Kill()
	requireSuccess(t, "restore", "--nats", to, file)
	harness.Serve(t, harness.Options{Args: []string{"--nats", to}}).CheckSucceeded(id, []string{"a"})
}
