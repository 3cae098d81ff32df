package cli_test

import (
	"testing"

	"github.com/barge/barge/e2e/fake"
)

func TestNextRunRetriesOnlyDeadLetters(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 6)
	const command = "run in.jsonl --data data"
	f.rejectRows("a-2", "a-5")
	p := f.runCommand(3, command)
	f.assertResults(p.Stdout(), ids, "a-2", "a-5")
	f.assertContains(p.Stderr(), "4 succeeded, 2 failed", "2 rows: too_long")
	f.assertNoEscapes(p.Stderr())

	f.rejectRows("a-5")
	f.assertResults(f.runCommand(3, command).Stdout(), ids, "a-5")
	f.rejectRows()
	f.assertResults(f.runCommand(0, command).Stdout(), ids)
	f.assertEqual(
		"calls",
		f.upstream.CallsPerRow(),
		map[string]int{"a-1": 1, "a-2": 2, "a-3": 1, "a-4": 1, "a-5": 3, "a-6": 1},
	)
	f.assertEqual("the data directory", f.listDirectory("data"), []string(nil))
}

func TestChangedRequestStartsNewRun(t *testing.T) {
	f := newFixture(t)
	f.writeRows("in.jsonl", "a", 2)
	f.rejectRows("a-2")
	f.writeFile("renamed.yaml", "models: [{name: m, upstream_model: other}]")
	f.writeFile("priced.yaml", "models: [{name: m, price: {input: 1}}]")
	f.runCommand(3, "run in.jsonl")
	for i, change := range []string{"--system brief", "--config renamed.yaml"} {
		f.runCommand(3, "run in.jsonl "+change)
		f.assertEqual("calls after "+change, f.upstream.Calls("a-1"), i+2)
	}
	f.runCommand(3, "run in.jsonl --config priced.yaml")
	f.assertEqual("calls after a change of price", f.upstream.Calls("a-1"), 3)
}

func TestRunStopsOnABadKeyAndResumesWithAnother(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 10)
	f.upstream.SetScript(func(call fake.Call) fake.Reply {
		if call.Number > 4 && call.Header.Get("Authorization") != "Bearer good" {
			return fake.Error(401, "invalid_api_key", "the key was revoked")
		}
		return fake.Reply{}
	})
	command := "run in.jsonl --max-concurrency 1 --upstream " + f.upstream.URL
	f.env = []string{"BARGE_UPSTREAM_KEY=old"}
	f.assertContains(f.runCommand(1, command).Stderr(), "rejected its key", "revoked")
	f.env = []string{"BARGE_UPSTREAM_KEY=good"}
	f.assertResults(f.runCommand(0, command).Stdout(), ids)
	f.assertEqual("succeeded calls", f.upstream.Stats().Succeeded, len(ids))
}

func TestRunStopsAtBudgetAndResumesWithLargerBudget(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 50)
	f.writeFile("barge.yaml", "models: [{name: m, price: {input: 1000000}}]") // a dollar a token
	const command = "run in.jsonl --config barge.yaml --budget "
	f.assertContains(f.runCommand(1, command+"60").Stderr(), "budget of $60.00")
	spent := f.callCount()
	f.runCommand(1, command+"60")
	f.assertEqual("calls under the same budget", f.callCount(), spent)
	f.assertResults(f.runCommand(0, command+"100000").Stdout(), ids)
	f.assertEqual("calls", f.callCount(), len(ids))
}
