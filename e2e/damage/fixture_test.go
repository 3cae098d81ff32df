package damage_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const (
	streamsPath  = "jetstream/BARGE/streams/"
	recordsPath  = streamsPath + "KV_BARGE_RECORDS"
	resultsPath  = streamsPath + "BARGE_RESULTS"
	segmentsPath = streamsPath + "BARGE_SEGMENTS"
	smallPath    = streamsPath + "KV_BARGE_SMALL"
)

func TestMain(m *testing.M) { harness.Main(m) }

// storedBatch is a batch as it was before the damage.
type storedBatch struct {
	id      string
	rowIDs  []string
	results []harness.Result
}

func (b storedBatch) hasEnded() bool { return len(b.results) == len(b.rowIDs) }

// fixture is a data directory with ended batches and a running one. Tests damage copies of it.
type fixture struct {
	directory string
	key       string
	batches   []storedBatch
}

func newOptions(upstream *fake.Upstream, directory string) harness.Options {
	config := fmt.Sprintf("upstreams:\n  main: {base_url: %q}\nexecution: {shutdown_grace: 10ms}\n", upstream.URL)
	return harness.Options{Config: config, DataDir: directory, Env: []string{"BARGE_API_KEY="}}
}

// startServer starts a server that uses its generated API key.
func startServer(t *testing.T, upstream *fake.Upstream, directory string) *harness.Server {
	t.Helper()
	server := harness.Serve(t, newOptions(upstream, directory))
	server.Client = server.As(readKey(t, directory))
	return server
}

func readKey(t *testing.T, directory string) string {
	t.Helper()
	return strings.TrimSpace(harness.ReadFile(t, filepath.Join(directory, "api-key")))
}

// generateText returns incompressible text.
func generateText(seed, size int) string {
	data := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data) // never fails
	return base64.StdEncoding.EncodeToString(data)
}

// replyToFixture hangs the calls for "hung" rows. The responses to "large" rows fill several blocks.
func replyToFixture(call fake.Call) fake.Reply {
	switch {
	case strings.HasPrefix(call.Row, "hung"):
		return harness.HangingReply
	case call.Row == "third-2":
		return fake.Error(http.StatusBadRequest, "invalid_request_error", "the prompt is too long")
	case strings.HasPrefix(call.Row, "large"), call.Row == "running-3":
		return fake.Reply{Text: generateText(call.Number, 300_000)}
	}
	return fake.Reply{}
}

func newFixture(t *testing.T, isKilled bool) *fixture {
	t.Helper()
	upstream := fake.Start(t, fake.Options{Script: replyToFixture})
	f := &fixture{directory: filepath.Join(t.TempDir(), "data")}
	server := startServer(t, upstream, f.directory)
	f.key = readKey(t, f.directory)
	deleted := server.RunBatch(harness.Model, "deleted-1")
	server.DoOK(http.MethodDelete, "/v1/batches/"+deleted.ID, nil)
	for index, name := range []string{"large", "first", "second", "third", "fourth"} {
		rowIDs := harness.IDs(name, 20)
		var created harness.Batch
		if index%2 == 0 {
			created = server.Submit(harness.Lines(harness.Model, rowIDs...))
		} else {
			created = server.Create(harness.Inline(harness.Model, rowIDs...))
		}
		results := server.Check(created.ID, "completed", rowIDs).Results
		f.batches = append(f.batches, storedBatch{id: created.ID, rowIDs: rowIDs, results: results})
	}
	rowIDs := append(harness.IDs("running", 12), "hung-1", "hung-2")
	runningID := server.Create(harness.Inline(harness.Model, rowIDs...)).ID
	server.AwaitCompleted(runningID, 12)
	f.batches = append(f.batches, storedBatch{id: runningID, rowIDs: rowIDs, results: server.Results(runningID)})
	if isKilled {
		server.Kill()
	} else {
		harness.AssertEqual(t, "exit status", server.Stop(), 0)
	}
	return f
}

func (f *fixture) copyDirectory(t *testing.T) string {
	t.Helper()
	directory := filepath.Join(t.TempDir(), "data")
	harness.RequireNoError(t, os.CopyFS(directory, os.DirFS(f.directory)))
	return directory
}

// listFiles returns the non-empty files under directory whose relative path contains pattern.
func listFiles(t *testing.T, directory, pattern string) (paths []string) {
	t.Helper()
	harness.RequireNoError(t, fs.WalkDir(os.DirFS(directory), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(path, pattern) {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() > 0 {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// editFile replaces the file's content with the result of edit.
func editFile(t *testing.T, path string, edit func(data []byte) []byte) {
	t.Helper()
	harness.RequireNoError(t, os.WriteFile(path, edit(harness.Must(os.ReadFile(path))(t)), 0o600))
}

type finding struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Message string `json:"message"`
}

type checkReport struct {
	IsDamaged          bool      `json:"damaged"`
	Findings           []finding `json:"findings"`
	OriginalsDirectory string    `json:"originals_directory"`
}

// hasLoss reports whether a lost finding has a name that contains name.
func (r checkReport) hasLoss(name string) bool {
	return slices.ContainsFunc(
		r.Findings,
		func(f finding) bool { return f.Kind == "lost" && strings.Contains(f.Name, name) },
	)
}

func runCheck(t *testing.T, directory string, flags ...string) checkReport {
	t.Helper()
	process := harness.Run(t, harness.Command{Args: append([]string{"check", "--json", "--data", directory}, flags...)})
	if process.Stdout() == "" {
		t.Fatalf("barge check %v printed no report: %s", flags, process.Stderr())
	}
	report := harness.Decode[checkReport](t, process.Stdout())
	harness.AssertEqual(t, "the exit status is not 0", process.Wait() != 0, report.IsDamaged)
	return report
}

func runRepair(t *testing.T, directory string) checkReport {
	t.Helper()
	report := runCheck(t, directory, "--repair")
	if report.IsDamaged {
		t.Fatalf("the directory is damaged after the repair: %+v", report.Findings)
	}
	return report
}

// assertStartFails also asserts that neither the start nor a check changes a file.
func assertStartFails(t *testing.T, upstream *fake.Upstream, directory string, expectedParts ...string) {
	t.Helper()
	before := harness.ReadTree(t, directory)
	harness.AssertEqual(t, "barge check finds damage", runCheck(t, directory).IsDamaged, true)
	process := harness.Start(t, harness.ServeCommand(t, newOptions(upstream, directory)))
	harness.WaitUntil(t, "the server to exit", func() bool {
		return process.Exited() || strings.Contains(process.Stderr(), "the web panel is at")
	})
	if !process.Exited() {
		t.Fatal("the server started on a damaged directory")
	}
	harness.AssertEqual(t, "exit status", process.Wait(), 1)
	harness.AssertContains(t, "the error", process.Stderr(), append(expectedParts, "is damaged", "barge check")...)
	after := harness.ReadTree(t, directory)
	for path, content := range before {
		harness.AssertEqual(t, path+" is unchanged", after[path] == content, true)
	}
}

// assertNoRepeatedCall fails for a call to a row that had a result before the damage.
func (f *fixture) assertNoRepeatedCall(t *testing.T, upstream *fake.Upstream) {
	t.Helper()
	for row := range upstream.CallsPerRow() {
		if !strings.HasPrefix(row, "hung") {
			t.Errorf("row %s was sent upstream again", row)
		}
	}
}

// countMissingResults waits for the batch to end, and counts the results that it no longer has.
func countMissingResults(t *testing.T, server *harness.Server, stored storedBatch) (missingCount int) {
	t.Helper()
	if server.Do(http.MethodGet, "/v1/batches/"+stored.id, nil).Status == http.StatusNotFound {
		return len(stored.results)
	}
	ended := server.Await(stored.id, "the end", harness.Batch.Ended)
	results := server.Results(stored.id)
	harness.AssertEqual(t, "result count", len(results), ended.Counts.Total)
	for _, expected := range stored.results {
		if !slices.ContainsFunc(results, func(r harness.Result) bool { return r.JSON == expected.JSON }) {
			missingCount++
		}
	}
	return missingCount
}

// assertIntact fails unless every batch has all its results, and the running one completes.
func (f *fixture) assertIntact(t *testing.T, server *harness.Server) {
	t.Helper()
	for _, stored := range f.batches {
		harness.AssertEqual(t, "missing results of "+stored.rowIDs[0], countMissingResults(t, server, stored), 0)
		outcome := server.Check(stored.id, "completed", stored.rowIDs)
		harness.AssertContains(t, "the input file", server.Content(outcome.InputFileID), stored.rowIDs...)
	}
}
