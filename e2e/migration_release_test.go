package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestDataOfThePreviousBinaryOpensWhole(t *testing.T) {
	if *previousBinary == "" {
		t.Skip("needs -previous-binary")
	}
	t.Run("data directory", func(t *testing.T) {
		data := newStoredData(t)
		directory := t.TempDir()
		data.writeEmbedded(directory)
		server := harness.Serve(t, data.getOptions(directory))
		data.check(server.Client)
		harness.AssertEqual(t, "batches at the provider", len(data.provider.Batches()), 1)
		server.Stop()
		assertPreviousBinaryRejects(t, server.Options)
	})
	t.Run("backup", testPreviousBackup)
	t.Run("external server", testPreviousExternalServer)
	t.Run("barge run", testUnfinishedRunOfPreviousBinary)
}

func assertPreviousBinaryRejects(t *testing.T, options harness.Options) {
	options.Wrapper = getPreviousWrapper()
	harness.AssertContains(t, "the error", harness.Run(t, harness.ServeCommand(t, options)).Stderr(), "has format 2")
}

func testPreviousBackup(t *testing.T) {
	data := newStoredData(t)
	original := t.TempDir()
	data.writeEmbedded(original)
	file := filepath.Join(t.TempDir(), "backup")
	restored := filepath.Join(t.TempDir(), "data")
	for _, command := range []harness.Command{
		{Args: []string{"backup", "--data", original, file}, Wrapper: getPreviousWrapper()},
		{Args: []string{"restore", "--data", restored, file}},
	} {
		harness.AssertEqual(t, "exit status", harness.Run(t, command).Wait(), 0)
	}
	data.check(harness.Serve(t, data.getOptions(restored)).Client)
}

func testPreviousExternalServer(t *testing.T) {
	data := newStoredData(t)
	url := harness.StartNATS(t).ClientURL()
	previous := data.write(data.getOptions("", "--nats", url))
	options := data.getOptions(t.TempDir(), "--nats", url)
	current := harness.Start(t, harness.ServeCommand(t, options))
	harness.WaitUntil(t, "the warning", func() bool { return strings.Contains(current.Stderr(), "stop every process") })
	ids := listIDs(previous.Client, "/v1/batches")
	previous.Kill()
	data.resumeUpstreams()
	data.checkBatches(current.AwaitProbe("/readyz"), ids)
	harness.AssertEqual(t, "batches at the provider", len(data.provider.Batches()), 1)
	assertPreviousBinaryRejects(t, previous.Options)
}

func testUnfinishedRunOfPreviousBinary(t *testing.T) {
	upstream := fake.Start(t, fake.Options{Script: replyAfterCalls(4, hangingReply)})
	ids, rows := generateEndedRows()
	config := harness.WriteFile(t, "barge.yaml", formatConfig(upstream, "max_concurrency: 1"))
	command := harness.Command{
		Args:    []string{"run", harness.WriteFile(t, "rows.jsonl", rows), "--config", config, "--output", "out.jsonl"},
		Dir:     t.TempDir(),
		Wrapper: getPreviousWrapper(),
	}
	previous := harness.Start(t, command)
	harness.WaitUntil(t, "the fifth call", func() bool { return upstream.Stats().Calls == 5 })
	previous.Kill()
	upstream.SetScript(nil)
	command.Wrapper = nil
	harness.AssertEqual(t, "exit status", harness.Run(t, command).Wait(), 0)
	output := harness.ReadFile(t, filepath.Join(command.Dir, "out.jsonl"))
	harness.CheckFiles(t, ids, strings.NewReader(output), strings.NewReader(""))
	harness.AssertEqual(t, "calls for the first row", upstream.Calls(ids[0]), 1)
}
