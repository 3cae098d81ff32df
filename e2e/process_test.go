package e2e_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestSIGTERMDrainsInFlightCalls(t *testing.T) {
	t.Parallel()
	release := make(gate)
	upstream, server := startWithConfig(t, release.script, "max_concurrency: 4", "execution: {shutdown_grace: 10m}")
	ids, file := generateRows(200)
	id := server.Submit(file).ID
	awaitInFlight(t, upstream, 4)

	server.Signal(syscall.SIGTERM)
	harness.WaitUntil(t, "the server to stop being ready", func() bool {
		response, err := server.Try(http.MethodGet, "/readyz", nil)
		return err != nil || response.Status != http.StatusOK
	})
	upstream.SetScript(fake.Always(fake.Reply{Delay: time.Second}))
	close(release)
	harness.AssertEqual(t, "exit status", server.Wait(), 0)
	harness.AssertEqual(t, "aborted calls", upstream.Stats().Aborted, 0)
	harness.AssertAtMost(t, "calls before the exit", upstream.Stats().Calls, len(ids)/4)

	upstream.SetScript(nil)
	server.Restart()
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids))
}

func TestSIGTERMAbortsHungCallsAfterGrace(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(
		t,
		replyAfterCalls(5, hangingReply),
		"max_attempts: 1",
		"execution: {shutdown_grace: 200ms}",
	)
	ids, file := generateRows(8)
	id := server.Submit(file).ID
	awaitCalls(t, upstream, len(ids))
	server.AwaitCompleted(id, 5)
	harness.AssertEqual(t, "exit status", server.Stop(), 0)

	upstream.SetScript(nil)
	server.Restart()
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids)+3)
}

func TestSecondProcessOnDataDirectoryIsRejected(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	second := harness.Run(t, harness.ServeCommand(t, server.Options))
	harness.AssertEqual(t, "exit status", second.Wait(), 1)
	harness.AssertContains(t, "the message", second.Stderr(), server.Options.DataDir, "another")
	runBarrierBatch(server.Client)
}

func TestNewerDataFormatIsRejectedUnmodified(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	runBarrierBatch(server.Client)
	server.Kill()
	version := filepath.Join(server.Options.DataDir, "format")
	_, err := os.Stat(version)
	harness.RequireNoError(t, err)
	harness.RequireNoError(t, os.WriteFile(version, []byte("999\n"), 0o600))
	before := harness.ReadTree(t, server.Options.DataDir)

	process := harness.Run(t, harness.ServeCommand(t, server.Options))
	harness.AssertEqual(t, "exit status", process.Wait(), 1)
	harness.AssertContains(t, "the message", process.Stderr(), "999", "newer")
	harness.AssertEqual(
		t,
		"the directory is unchanged",
		maps.Equal(harness.ReadTree(t, server.Options.DataDir), before),
		true,
	)
}

func TestInvalidConfigurationErrorNamesLine(t *testing.T) {
	t.Parallel()
	const head = "upstreams:\n  main:\n    base_url: http://127.0.0.1:1/v1\n"
	for name, c := range map[string]struct {
		config string
		cause  []string
	}{
		"unknown field":  {head + "    max_concurency: 4\n", []string{"max_concurency", "4"}},
		"unset variable": {head + "    api_key: ${NOT_SET}\n", []string{"NOT_SET", "4"}},
		"fallback cycle": {
			head + "models:\n  - {name: big, upstream: main, fallback: small}\n" +
				"  - {name: small, upstream: main, fallback: big}\n",
			[]string{"big", "small"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			command := harness.ServeCommand(t, harness.Options{Config: c.config})
			process := harness.Run(t, command)
			if process.Wait() == 0 {
				t.Error("the server exited with status 0")
			}
			_, message, _ := strings.Cut(process.Stderr(), "barge.yaml") // the path has digits too
			harness.AssertContains(t, "the message", message, c.cause...)
		})
	}
}
