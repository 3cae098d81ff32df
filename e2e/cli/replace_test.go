package cli_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// numberSamples makes each call for a prompt return a different text.
func (f *fixture) numberSamples() {
	f.upstream.SetScript(func(call fake.Call) fake.Reply {
		return fake.Reply{Text: fmt.Sprintf("%s %d", call.Prompt, call.Attempt)}
	})
}

// expectBackup runs a command that writes out/results, and checks whether the
// previous content is kept as backupName. An empty backupName expects no new file.
func (f *fixture) expectBackup(backupName, command string) {
	f.Helper()
	previousContent := f.readFile("out/results")
	expectedNames := f.listDirectory("out")
	stderr := f.runCommand(0, command+" --output out/results").Stderr()
	if backupName == "" {
		harness.AssertNotContains(f, "standard error", stderr, "is kept as")
	} else {
		expectedNames = slices.Sorted(slices.Values(append(expectedNames, backupName)))
		f.assertContains(stderr, "is kept as", backupName)
		f.assertEqual("the backup after "+command, f.readFile("out/"+backupName), previousContent)
	}
	f.assertEqual("files after "+command, f.listDirectory("out"), expectedNames)
}

func TestRunBacksUpOutputWithOtherResults(t *testing.T) {
	for _, format := range []string{"csv", "jsonl"} {
		t.Run(format, func(t *testing.T) {
			f := newFixture(t)
			f.writeFile("in.csv", "id,prompt\na,one\nb,two\nc,three\n")
			f.writeFile("out/results", "")
			f.writeFile("out/results.2", "unrelated")
			command := "run in.csv --model m --format " + format
			f.rejectRows("two")
			f.runCommand(3, command+" --output out/results")
			f.numberSamples()
			f.expectBackup("", command) // the rerun after a failure
			f.writeFile("in.csv", "id,prompt\nz,three\ny,two\nx,one\n")
			f.expectBackup("", command+" --reuse out/results")
			f.assertEqual("calls", f.callCount(), 4)

			f.expectBackup("results.1", command) // other samples
			f.expectBackup("results.3", command+" --limit 1 --reuse out/results.1")
			f.assertEqual("the unrelated file", f.readFile("out/results.2"), "unrelated")
		})
	}
}

func TestDownloadBacksUpOutputWithOtherResults(t *testing.T) {
	f := newFixture(t)
	f.startServer("")
	f.writeRows("in.jsonl", "a", 3)
	f.writeFile("out/results", "the user's notes")
	f.rejectRows("a-2")
	id := f.getBatchID(f.runCommand(3, "submit in.jsonl --wait"))
	f.expectBackup("results.1", "results --format csv "+id)
	f.expectBackup("", "results "+id) // JSONL holds all that the CSV does
	f.rejectRows()
	f.expectBackup("results.2", "retry "+id) // which writes only the retried row
	f.expectBackup("", "results --retries "+id)
	f.expectBackup("results.3", "results --retries --format csv "+id)
	f.numberSamples()
	f.expectBackup("results.4", "submit in.jsonl --format csv")
}

func TestConcurrentRunsWithOneOutputKeepAllResults(t *testing.T) {
	f := newFixture(t)
	harness.RequireNoError(f, os.Mkdir(f.resolvePath("out"), 0o700))
	release := f.hangAfterCalls(0)
	var processes []*harness.Process
	for _, prefix := range []string{"a", "b", "c"} {
		f.writeRows(prefix+".jsonl", prefix, 1)
		processes = append(processes, f.startCommand("run "+prefix+".jsonl --output out/all.csv"))
	}
	f.awaitCalls(len(processes))
	release()
	for _, process := range processes {
		f.requireExitStatus(0, process)
	}
	f.assertEqual("files", f.listDirectory("out"), []string{"all.1.csv", "all.2.csv", "all.csv"})
	var ids []string
	for _, name := range f.listDirectory("out") {
		ids = append(ids, f.getColumn(f.readFile("out/"+name), "barge_id")...)
	}
	f.assertEqual("ids", slices.Sorted(slices.Values(ids)), []string{"a-1", "b-1", "c-1"})
}
