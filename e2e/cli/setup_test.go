// Package cli_test tests the barge command as a black box.
package cli_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// fixture is the working directory and environment of commands, with a fake upstream.
type fixture struct {
	*testing.T
	dir      string
	env      []string
	upstream *fake.Upstream
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	upstream := fake.Start(t, fake.Options{})
	return &fixture{T: t, dir: t.TempDir(), upstream: upstream, env: []string{"OPENAI_BASE_URL=" + upstream.URL}}
}

func (f *fixture) resolvePath(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) writeFile(name, content string) {
	f.Helper()
	harness.RequireNoError(f, os.MkdirAll(filepath.Dir(f.resolvePath(name)), 0o700))
	harness.RequireNoError(f, os.WriteFile(f.resolvePath(name), []byte(content), 0o600))
}

// writeRows writes a batch file of count rows, and returns their ids.
func (f *fixture) writeRows(name, prefix string, count int) []string {
	f.Helper()
	ids := harness.IDs(prefix, count)
	f.writeFile(name, harness.Lines(harness.Model, ids...))
	return ids
}

func (f *fixture) readFile(name string) string {
	f.Helper()
	return harness.ReadFile(f, f.resolvePath(name))
}

func (f *fixture) listDirectory(directory string) (names []string) {
	f.Helper()
	entries, err := os.ReadDir(f.resolvePath(directory))
	harness.RequireNoError(f, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// startCommand splits line into arguments at spaces. extraArgs are appended unsplit.
func (f *fixture) startCommand(line string, extraArgs ...string) *harness.Process {
	f.Helper()
	return harness.Start(f.T, harness.Command{Args: append(strings.Fields(line), extraArgs...), Dir: f.dir, Env: f.env})
}

func (f *fixture) runCommand(status int, line string, extraArgs ...string) *harness.Process {
	f.Helper()
	return f.requireExitStatus(status, f.startCommand(line, extraArgs...))
}

func (f *fixture) requireExitStatus(status int, p *harness.Process) *harness.Process {
	f.Helper()
	if got := p.Wait(); got != status {
		f.Fatalf("exit status %d, expected %d", got, status)
	}
	return p
}

func (f *fixture) assertEqual(description string, got, expected any) {
	f.Helper()
	if !reflect.DeepEqual(got, expected) {
		f.Errorf("%s: got %v, expected %v", description, got, expected)
	}
}

func (f *fixture) assertContains(text string, parts ...string) {
	f.Helper()
	harness.AssertContains(f, "the output", text, parts...)
}

func (f *fixture) callCount() int { return f.upstream.Stats().Calls }

// assertResults checks that the JSONL output has each of ids once, in order. A row in failed must have failed, and
// any other must have its own response.
func (f *fixture) assertResults(output string, ids []string, failed ...string) {
	f.Helper()
	results := harness.ParseResults(f.T, output)
	if got := harness.CustomIDs(results); !slices.Equal(got, ids) {
		f.Fatalf("ids: got %v, expected %v", got, ids)
	}
	for i, r := range results {
		shouldFail := slices.Contains(failed, r.CustomID)
		hasWrongText := !shouldFail && r.Text() != fake.ExpectedText(r.CustomID)
		if r.Succeeded() == shouldFail || hasWrongText || r.Get("generation.row").Int() != int64(i+1) {
			f.Fatalf("row %d is %s", i+1, r)
		}
	}
}

// getColumn returns one column of a CSV file.
func (f *fixture) getColumn(table, name string) (cells []string) {
	f.Helper()
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(table, "\ufeff"))).ReadAll()
	harness.RequireNoError(f, err)
	index := slices.Index(records[0], name)
	if index < 0 {
		f.Fatalf("no column %s in %v", name, records[0])
	}
	for _, record := range records[1:] {
		cells = append(cells, record[index])
	}
	return cells
}

// hangAfterCalls responds to count calls, and blocks later ones until release is called.
func (f *fixture) hangAfterCalls(count int) (release func()) {
	gate := make(chan struct{})
	f.upstream.SetScript(harness.ReplyAfterCalls(count, fake.Reply{Until: gate}))
	return func() { close(gate) }
}

func (f *fixture) awaitCalls(count int) {
	f.Helper()
	harness.WaitUntil(f.T, "calls to arrive", func() bool { return f.callCount() >= count })
}

func (f *fixture) awaitStderr(p *harness.Process, text string) {
	f.Helper()
	harness.WaitUntil(
		f.T,
		"standard error to contain "+text,
		func() bool { return p.Exited() || strings.Contains(p.Stderr(), text) },
	)
	f.assertContains(p.Stderr(), text)
}

// rejectRows makes rows fail permanently, with a message that contains a terminal escape sequence.
func (f *fixture) rejectRows(rows ...string) {
	f.upstream.SetScript(harness.ReplyToRows(fake.Error(400, "too_long", "the prompt is \x1b[2Jtoo long"), rows...))
}

func (f *fixture) assertNoEscapes(text string) {
	f.Helper()
	harness.AssertNotContains(f, "the output", text, "\x1b")
}
