//go:build unix

package cli_test

import (
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func TestResultsSurviveAStandardOutputThatFails(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 3)
	harness.RequireNoError(f, syscall.Mkfifo(f.resolvePath("pipe"), 0o600))
	const command = "run in.jsonl --data data"
	// The shell opens the pipe for reading and writing, and closes its only reader.
	closedPipe := []string{"sh", "-c", `exec 3<>pipe; exec "$@" >pipe 3<&-`, "sh"}
	process := harness.Start(
		t,
		harness.Command{Args: strings.Fields(command), Dir: f.dir, Env: f.env, Wrapper: closedPipe},
	)
	f.assertContains(f.requireExitStatus(1, process).Stderr(), "broken pipe", "run the command again")
	f.assertResults(f.runCommand(0, command).Stdout(), ids)
	f.assertEqual("calls", f.callCount(), len(ids))
}

func TestHangupDrainsInFlightCalls(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 1)
	release := f.hangAfterCalls(0)
	process := f.startCommand("run in.jsonl")
	f.awaitCalls(1)
	process.Signal(syscall.SIGHUP)
	if signal.Ignored(syscall.SIGHUP) { // the tests run under nohup, and so does barge
		release()
		f.assertResults(f.requireExitStatus(0, process).Stdout(), ids)
		return
	}
	f.awaitStderr(process, "Stopping")
	release()
	f.requireExitStatus(1, process)
	f.assertResults(f.runCommand(0, "run in.jsonl").Stdout(), ids)
	f.assertEqual("calls", f.callCount(), 1)
}

func TestRunWithAnotherReuseKeepsUndeliveredResults(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 2)
	f.runCommand(0, "run in.jsonl --output previous.jsonl")
	release := f.hangAfterCalls(0)
	const command = "run in.jsonl --data data"
	process := f.startCommand(command + " --max-concurrency 1")
	f.awaitCalls(3)
	process.Signal(os.Interrupt)
	f.awaitStderr(process, "Stopping")
	release()
	f.requireExitStatus(1, process)

	f.assertContains(f.runCommand(0, command+" --reuse previous.jsonl").Stderr(), "An unfinished run")
	f.assertResults(f.runCommand(0, command).Stdout(), ids)
	f.assertEqual("calls", f.callCount(), 4)
	f.assertEqual("the data directory", f.listDirectory("data"), []string(nil))
}

func TestBudgetStopWritesTheFinishedRows(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 50)
	f.writeFile("barge.yaml", "models: [{name: m, price: {input: 1000000}}]")
	const command = "run in.jsonl --config barge.yaml --data data --output out.csv --summary s.json --budget "
	stderr := f.runCommand(1, command+"60").Stderr()
	match := regexp.MustCompile(`finished so far are in (\S+)`).FindStringSubmatch(stderr)
	if match == nil {
		t.Fatal("standard error names no file")
	}
	partial := f.readFile(match[1])
	f.assertEqual("statuses", slices.Compact(f.getColumn(partial, "barge_status")), []string{"succeeded"})
	harness.AssertAtMost(t, "finished rows", len(f.getColumn(partial, "barge_id")), f.callCount())
	f.assertContains(stderr, " spent and ")
	summary := gjson.Parse(f.readFile("s.json"))
	harness.AssertAtMost(t, "the budget, against cost_usd", 60, int(summary.Get("cost_usd").Num))
	harness.AssertAtMost(t, "completed rows", int(summary.Get("request_counts.completed").Int()), f.callCount())
	f.assertEqual("failed rows", summary.Get("[request_counts.failed,by_model.0.request_counts.failed]").Raw, "[0,0]")
	f.runCommand(0, command+"100000")
	f.assertEqual("ids", f.getColumn(f.readFile("out.csv"), "barge_id"), ids)
	f.assertEqual("the data directory", f.listDirectory("data"), []string(nil))
}
