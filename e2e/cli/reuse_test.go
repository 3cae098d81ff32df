package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestReuseCallsOnlyNewAndFailedRows(t *testing.T) {
	for _, output := range []string{"out.jsonl", "out.csv"} {
		t.Run(output, func(t *testing.T) {
			f := newFixture(t)
			command := fmt.Sprintf("run in.csv --model m --data data --output %[1]s --reuse %[1]s", output)
			f.writeFile("in.csv", "id,prompt\n1,kept\n2,failed\n3,gone\n4,=also kept\n")
			f.upstream.SetScript(func(call fake.Call) fake.Reply {
				if call.Row == "failed" && call.Attempt == 1 {
					return fake.Error(400, "bad", "bad")
				}
				return fake.Reply{Text: call.Prompt + "\n\"é\", done"}
			})
			f.runCommand(3, command)

			f.writeFile("in.csv", "id,prompt,note\nw,new,a\nx,=also kept,b\ny,failed,c\nz,kept,d\n")
			stderr := f.runCommand(0, command).Stderr()
			f.assertContains(stderr, "4 succeeded (2 reused)")
			f.assertContains(stderr, "Saved 2 calls by reuse.")
			written := f.readFile(output)
			f.runCommand(0, command)
			if output == "out.csv" {
				f.assertEqual("the CSV when every row is reused", f.readFile(output), written)
				f.assertEqual("notes", f.getColumn(written, "note"), []string{"a", "b", "c", "d"})
			}

			results := harness.ParseResults(t, f.runCommand(0, "run in.csv --model m --reuse "+output).Stdout())
			f.assertEqual("ids", harness.CustomIDs(results), []string{"w", "x", "y", "z"})
			for i, prompt := range []string{"new", "=also kept", "failed", "kept"} {
				f.assertEqual("response text", results[i].Text(), prompt+"\n\"é\", done")
			}
			f.assertEqual(
				"calls",
				f.upstream.CallsPerRow(),
				map[string]int{"kept": 1, "failed": 2, "gone": 1, "=also kept": 1, "new": 1},
			)

			f.assertContains(f.runCommand(2, command+" --limit 1").Stderr(), "would be replaced")
			f.runCommand(0, "run in.csv --model other --reuse "+output)
			f.assertEqual("calls for another model", f.upstream.Calls("kept"), 2)
		})
	}
}

func TestReusedAndRetriedRowsFollowNewInputOrder(t *testing.T) {
	f := newFixture(t)
	f.writeFile("old.jsonl", harness.Lines("m", "a-4", "a-1"))
	f.runCommand(0, "run old.jsonl --output old-results.jsonl")
	ids := f.writeRows("in.jsonl", "a", 5)
	f.rejectRows("a-3")
	f.assertResults(f.runCommand(3, "run in.jsonl --reuse old-results.jsonl").Stdout(), ids, "a-3")
	f.rejectRows()
	f.assertResults(f.runCommand(0, "run in.jsonl --reuse old-results.jsonl").Stdout(), ids)
	f.assertEqual("calls", f.callCount(), len(ids)+1)
}

func TestReuseKeepsSamplesOfOnePromptApart(t *testing.T) {
	f := newFixture(t)
	f.upstream.SetScript(func(call fake.Call) fake.Reply { return fake.Reply{Text: fmt.Sprint("sample ", call.Attempt)} })
	getTexts := func(ids ...string) []string {
		f.writeFile("in.csv", "id,prompt\n"+strings.Join(ids, ",same\n")+",same\n")
		f.runCommand(0, "run in.csv --model m --output out.csv --reuse out.csv")
		return f.getColumn(f.readFile("out.csv"), "barge_answer")
	}
	first := getTexts("a", "b", "c")
	f.assertEqual("by id", getTexts("c", "a", "b"), []string{first[2], first[0], first[1]})

	// Spreadsheets in many European locales save CSV with semicolons.
	f.writeFile("out.csv", strings.NewReplacer(",", ";", "\n", "\r\n").Replace(f.readFile("out.csv")))
	f.assertEqual(
		"under new ids",
		slices.Sorted(slices.Values(getTexts("x", "y", "z"))),
		[]string{"sample 1", "sample 2", "sample 3"},
	)
	f.assertEqual("calls", f.callCount(), 3)
}
