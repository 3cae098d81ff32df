package damage_test

import (
	"bytes"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// findBlock returns the path of the stream's last block that contains text.
func findBlock(t *testing.T, directory, stream, text string) string {
	t.Helper()
	for _, path := range slices.Backward(listFiles(t, directory, stream+"/msgs/")) {
		path = filepath.Join(directory, path)
		if strings.HasSuffix(path, ".blk") && strings.Contains(harness.ReadFile(t, path), text) {
			return path
		}
	}
	t.Fatalf("no block of %s contains %q", stream, text)
	return ""
}

func removeRecordBlocks(t *testing.T, directory string) {
	t.Helper()
	for _, path := range harness.Must(filepath.Glob(filepath.Join(directory, recordsPath, "msgs", "*.blk")))(t) {
		harness.RequireNoError(t, os.Remove(path))
	}
}

// damageCase runs on a copy of the fixture's directory.
type damageCase func(f *fixture, t *testing.T, upstream *fake.Upstream, directory string)

func TestDamageAfterKill(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	for name, run := range map[string]damageCase{
		"flipped bit in the records":          (*fixture).testFlippedRecordBit,
		"missing records, no state":           (*fixture).testMissingRecordsWithoutManifest,
		"partial write":                       (*fixture).testPartialWrite,
		"truncated results":                   (*fixture).testTruncatedResults,
		"lost segment of an output":           (*fixture).testLostOutputSegment,
		"format and API key":                  (*fixture).testFormatAndKey,
		"missing records, interrupted repair": (*fixture).testInterruptedRepair,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(f, t, fake.Start(t, fake.Options{}), f.copyDirectory(t))
		})
	}
}

func (f *fixture) testFlippedRecordBit(t *testing.T, upstream *fake.Upstream, directory string) {
	path := findBlock(t, directory, recordsPath, f.batches[1].id)
	editFile(t, path, func(data []byte) []byte {
		data[bytes.LastIndex(data, []byte(f.batches[1].id))] ^= 4
		return data
	})
	damaged := harness.ReadFile(t, path)
	assertStartFails(t, upstream, directory, recordsPath, "not a valid record")
	backupPath := filepath.Join(t.TempDir(), "backup.zip")
	backup := harness.Run(t, harness.Command{Args: []string{"backup", "--data", directory, backupPath}})
	harness.AssertEqual(t, "exit status of the backup", backup.Wait(), 1)
	harness.AssertContains(t, "the backup's error", backup.Stderr(), recordsPath, "barge check --repair")

	report := runRepair(t, directory)
	original := harness.ReadFile(t, filepath.Join(report.OriginalsDirectory, strings.TrimPrefix(path, directory)))
	harness.AssertEqual(t, "the damaged block is preserved", original == damaged, true)
	repaired := harness.ReadTree(t, directory)
	runRepair(t, directory)
	harness.AssertEqual(t, "a second repair changes nothing", maps.Equal(repaired, harness.ReadTree(t, directory)), true)
	f.assertIntact(t, startServer(t, upstream, directory))
	f.assertNoRepeatedCall(t, upstream)
}

func (f *fixture) testMissingRecordsWithoutManifest(t *testing.T, upstream *fake.Upstream, directory string) {
	removeRecordBlocks(t, directory)
	harness.RequireNoError(t, os.RemoveAll(filepath.Join(directory, "barge-integrity")))
	harness.RequireNoError(t, os.RemoveAll(filepath.Join(directory, recordsPath, "msgs", "index.db")))
	assertStartFails(t, upstream, directory, "but no record")
}

// assertRecreated checks the batches after a repair that had none of their records.
func (f *fixture) assertRecreated(t *testing.T, upstream *fake.Upstream, directory string) {
	t.Helper()
	server := startServer(t, upstream, directory)
	for _, stored := range f.batches {
		harness.AssertEqual(t, "missing results of "+stored.rowIDs[0], countMissingResults(t, server, stored), 0)
		if stored.hasEnded() {
			server.Check(stored.id, "completed", stored.rowIDs)
			continue
		}
		server.Check(stored.id, "failed", stored.rowIDs)
		harness.AssertEqual(t, "calls before the retry", upstream.Stats().Calls, 0)
		server.CheckSucceeded(server.Act(stored.id, "retry").ID, []string{"hung-1", "hung-2"})
	}
}

func (f *fixture) testPartialWrite(t *testing.T, upstream *fake.Upstream, directory string) {
	for _, stream := range []string{recordsPath, resultsPath, segmentsPath} {
		paths := harness.Must(filepath.Glob(filepath.Join(directory, stream, "msgs", "*.blk")))(t)
		editFile(t, paths[len(paths)-1], func(data []byte) []byte { return append(data, data[:29]...) })
	}
	f.assertIntact(t, startServer(t, upstream, directory))
	f.assertNoRepeatedCall(t, upstream)
}

func (f *fixture) testTruncatedResults(t *testing.T, upstream *fake.Upstream, directory string) {
	running := f.batches[len(f.batches)-1]
	editFile(t, findBlock(t, directory, resultsPath, running.id), func(data []byte) []byte {
		return data[:bytes.LastIndex(data, []byte("results."+running.id))]
	})
	assertStartFails(t, upstream, directory, resultsPath)
	harness.AssertEqual(t, "the repair names the batch", runRepair(t, directory).hasLoss(running.id), true)
	server := startServer(t, upstream, directory)
	stopped := server.Check(running.id, "failed", running.rowIDs)
	harness.AssertEqual(t, "calls before the retry", upstream.Stats().Calls, 0)
	server.AwaitStatus(server.Act(running.id, "retry").ID, "completed")
	harness.AssertEqual(t, "calls of the retry", upstream.Stats().Calls, stopped.Counts.Failed)
}

func (f *fixture) testLostOutputSegment(t *testing.T, upstream *fake.Upstream, directory string) {
	large := f.batches[0]
	const thirdSegment = ".2\x34\x00\x00\x00NATS" // the end of its subject, and the start of its header
	editFile(t, findBlock(t, directory, segmentsPath, thirdSegment), func(data []byte) []byte {
		offset := bytes.LastIndex(data, []byte(thirdSegment))
		clear(data[offset : offset+20])
		return data
	})
	assertStartFails(t, upstream, directory, segmentsPath)
	harness.AssertEqual(t, "the repair names the batch", runRepair(t, directory).hasLoss(large.id), true)
	server := startServer(t, upstream, directory)
	var lostIDs []string
	for _, line := range server.Results(large.id) {
		if line.ErrorCode == "result_lost" {
			lostIDs = append(lostIDs, line.CustomID)
		}
	}
	harness.AssertEqualSlices(
		t,
		"rows in the third segment",
		lostIDs,
		[]string{"large-7", "large-8", "large-9", "large-10"},
	)
	harness.AssertEqual(t, "missing results", countMissingResults(t, server, large), len(lostIDs))
	harness.AssertEqual(t, "counts", server.Batch(large.id).Counts, harness.Counts{Total: 20, Completed: 16, Failed: 4})
	f.assertNoRepeatedCall(t, upstream)
	server.CheckSucceeded(server.Act(large.id, "retry").ID, lostIDs)
}

func (f *fixture) testFormatAndKey(t *testing.T, upstream *fake.Upstream, directory string) {
	for _, damage := range []struct {
		name string
		mask byte
	}{{"format", 2}, {"api-key", 1}} {
		editFile(t, filepath.Join(directory, damage.name), func(data []byte) []byte {
			data[0] ^= damage.mask
			return data
		})
		assertStartFails(t, upstream, directory, damage.name)
		runRepair(t, directory)
	}
	harness.AssertEqual(t, "API key", readKey(t, directory), f.key)
	harness.RequireNoError(t, os.Truncate(filepath.Join(directory, "api-key"), 7))
	assertStartFails(t, upstream, directory, "api-key")
	harness.AssertEqual(t, "the repair names the key", runRepair(t, directory).hasLoss("api-key"), true)
	server := startServer(t, upstream, directory)
	response := server.As(f.key[:7]).Do(http.MethodGet, "/v1/batches", nil)
	harness.AssertEqual(t, "status for the truncated key", response.Status, http.StatusUnauthorized)
}

// testInterruptedRepair kills each repair once it has reported something new.
func (f *fixture) testInterruptedRepair(t *testing.T, upstream *fake.Upstream, directory string) {
	removeRecordBlocks(t, directory)
	assertStartFails(t, upstream, directory, recordsPath, "was acknowledged")
	readReport := func() (report []byte) {
		for _, path := range harness.Must(filepath.Glob(filepath.Join(directory, "damaged-*", "report.jsonl")))(t) {
			report = harness.Must(os.ReadFile(path))(t)
		}
		return report
	}
	for range 3 {
		sizeBefore := len(readReport())
		repair := harness.Start(t, harness.Command{Args: []string{"check", "--repair", "--data", directory}})
		harness.WaitUntil(t, "a finding", func() bool { return repair.Exited() || len(readReport()) > sizeBefore })
		repair.Kill()
	}
	if _, err := os.Stat(filepath.Join(directory, "repair-journal")); err == nil {
		assertStartFails(t, upstream, directory, "a repair was interrupted")
	}
	runRepair(t, directory)
	f.assertRecreated(t, upstream, directory)
}
