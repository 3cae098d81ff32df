package cli_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestRunWritesResultsInInputOrderAndRemovesOnlyItsOwnState(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 20)
	f.writeFile("data/notes.txt", "mine")
	f.upstream.SetScript(func(call fake.Call) fake.Reply {
		return fake.Reply{Delay: time.Duration(len(ids)-slices.Index(ids, call.Row)) * time.Millisecond}
	})
	p := f.runCommand(0, "run in.jsonl --data data --max-concurrency 3")
	f.assertResults(p.Stdout(), ids)
	f.assertContains(p.Stderr(), "20 succeeded, 0 failed")
	f.assertEqual("the data directory", f.listDirectory("data"), []string{"notes.txt"})
	f.assertEqual("calls", f.callCount(), 20)
	if peak := f.upstream.Stats().PeakInFlight; peak > 3 {
		t.Errorf("%d calls were open at once", peak)
	}
}

func TestRunReadsStandardInput(t *testing.T) {
	f := newFixture(t)
	p := harness.Start(
		t,
		harness.Command{
			Args:  []string{"run", "-", "--model", "echo", "--limit", "2", "--format", "csv"},
			Stdin: strings.NewReader("one\ntwo\nthree\n"),
		},
	)
	f.assertEqual("responses", f.getColumn(f.requireExitStatus(0, p).Stdout(), "barge_answer"), []string{"one", "two"})
}

func TestSeveralFilesAreOneInput(t *testing.T) {
	f := newFixture(t)
	f.writeFile("a.csv", "prompt,team\none,x\ntwo,y\n")
	f.writeFile("b.csv", "city;prompt\nOslo;three\nRome;four\n")
	f.runCommand(0, "run a.csv b.csv --model echo --limit 3 --output out.CSV")
	for name, expected := range map[string][]string{
		"barge_id":     {"row-1", "row-2", "row-3"},
		"barge_answer": {"one", "two", "three"},
		"team":         {"x", "y", ""},
		"city":         {"", "", "Oslo"},
	} {
		f.assertEqual(name, f.getColumn(f.readFile("out.CSV"), name), expected)
	}
}

func TestConcurrentRunsAreAllowedUnlessIdentical(t *testing.T) {
	f := newFixture(t)
	a := f.writeRows("a.jsonl", "a", 1)
	b := f.writeRows("b.jsonl", "b", 1)
	release := f.hangAfterCalls(0)
	first := f.startCommand("run a.jsonl --data data")
	second := f.startCommand("run b.jsonl --data data")
	f.awaitCalls(2)
	f.assertContains(f.runCommand(1, "run a.jsonl --data data").Stderr(), "already running")
	release()
	f.assertResults(f.requireExitStatus(0, first).Stdout(), a)
	f.assertResults(f.requireExitStatus(0, second).Stdout(), b)
	f.assertEqual("calls", f.callCount(), 2)
}

func TestOutputIsReplacedAtomically(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 3)
	f.writeFile("out/results.jsonl", "last week's")
	release := f.hangAfterCalls(2)
	const command = "run in.jsonl --output out/results.jsonl"
	p := f.startCommand(command)
	f.awaitCalls(3)
	f.assertEqual("the output meanwhile", f.readFile("out/results.jsonl"), "last week's")

	harness.RequireNoError(f, os.Rename(f.resolvePath("out"), f.resolvePath("away")))
	release()
	f.assertContains(f.requireExitStatus(1, p).Stderr(), "write the results", "run the command again")

	harness.RequireNoError(f, os.Rename(f.resolvePath("away"), f.resolvePath("out")))
	f.runCommand(0, command)
	f.assertResults(f.readFile("out/results.jsonl"), ids)
	f.assertEqual("files beside it", f.listDirectory("out"), []string{"results.1.jsonl", "results.jsonl"})
	f.assertEqual("calls", f.callCount(), 3)
}

func TestUsageErrorsAreRejectedBeforeAnyCall(t *testing.T) {
	f := newFixture(t)
	f.writeRows("in.jsonl", "a", 2)
	input := f.readFile("in.jsonl")
	harness.RequireNoError(f, os.Link(f.resolvePath("in.jsonl"), f.resolvePath("same.jsonl")))
	f.writeFile("bad.jsonl", input+"\n{oops\n"+harness.Lines("m", "a-1"))
	f.writeFile("table.csv", "name,\x1b[2Jtext\na,b\n")
	f.writeFile("vectors.jsonl", harness.Line("v", "/v1/embeddings", `{"model":"m","input":"x"}`))
	f.writeFile("other.yaml", "models: [{name: other}]")
	f.writeFile("typo.yaml", "\nmodles: []")
	for line, expected := range map[string]string{
		"run":                                 "at least one file",
		"rnu in.jsonl":                        "unknown command",
		"run in.jsonl --colour m":             "unknown flag",
		"run absent.jsonl":                    "cannot read absent.jsonl",
		"run bad.jsonl":                       "\n  line 5:",
		"run table.csv --model m":             `"name"`,
		"run in.jsonl same.jsonl":             `same.jsonl: line 1: the id "a-1" is also in in.jsonl`,
		"run in.jsonl vectors.jsonl":          "run the files apart",
		"run in.jsonl --config other.yaml":    `in.jsonl: line 1: no upstream serves the model "m"`,
		"run in.jsonl --config typo.yaml":     "typo.yaml: line 2",
		"run in.jsonl --output same.jsonl":    "would overwrite in.jsonl",
		"run in.jsonl --output no/out.jsonl":  "cannot write no/out.jsonl",
		"run in.jsonl --output .":             "cannot write .",
		"run in.jsonl --output out.ods":       "does not write .ods",
		"run in.jsonl --limit 0":              "--limit",
		"run in.jsonl --params {max:1}":       "--params is not valid JSON",
		"run in.jsonl --schema table.csv":     "--schema",
		"run in.jsonl --budget 5":             "needs a price",
		"run in.jsonl --reuse absent.jsonl":   "--reuse: cannot read",
		"run in.jsonl --reuse vectors.jsonl":  "not a result that Barge wrote",
		"run in.jsonl --reuse table.csv":      "as an output of Barge",
		"run in.jsonl --upstream localhost:1": "http://",
		"validate bad.jsonl --print":          "bad.jsonl: line 4:",
		"serve --services executer":           "is none of",
		"list":                                "BARGE_API_KEY",
	} {
		p := f.runCommand(2, line)
		f.assertContains(p.Stderr(), expected)
		f.assertNoEscapes(p.Stderr())
		f.assertEqual("standard output of "+line, p.Stdout(), "")
	}
	f.assertEqual("calls", f.callCount(), 0)
	f.assertEqual("the input", f.readFile("in.jsonl"), input)
}

func TestRunStopsIfUpstreamNeverSucceeds(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 10)
	f.upstream.SetScript(fake.Always(fake.Error(503, "loading", "the model is \x1b[2Jloading")))
	p := f.runCommand(1, "run in.jsonl")
	f.assertContains(p.Stderr(), "is not working", "loading", "run the command again")
	f.assertNoEscapes(p.Stderr())
	f.upstream.SetScript(nil)
	f.assertResults(f.runCommand(0, "run in.jsonl").Stdout(), ids)
}

func TestRunSurvivesOutage(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 10)
	f.upstream.SetScript(harness.ReplyAfterCalls(3, fake.Error(503, "down", "restarting")))
	p := f.startCommand("run in.jsonl --max-concurrency 1")
	f.awaitStderr(p, "Waiting: upstream_down")
	f.upstream.SetScript(nil)
	f.assertResults(f.requireExitStatus(0, p).Stdout(), ids)
}

func TestRunUsesFallbackDuringOutage(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 30)
	down := fake.Start(t, fake.Options{Script: fake.Always(fake.Error(503, "down", "down"))})
	f.upstream.SetScript(fake.Always(fake.Reply{Delay: 50 * time.Millisecond}))
	f.writeFile(
		"barge.yaml",
		fmt.Sprintf("upstreams: {down: {base_url: %q}, up: {base_url: %q, max_concurrency: 4}}\n", down.URL, f.upstream.URL)+
			"models: [{name: m, upstream: down, fallback: spare}, {name: spare, upstream: up}]",
	)
	p := f.runCommand(0, "run in.jsonl --config barge.yaml")
	f.assertResults(p.Stdout(), ids)
	f.assertContains(p.Stderr(), "A fallback model served 30 rows")
}
