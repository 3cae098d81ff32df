package cli_test

import (
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestTruncatedDeterministicRowIsPaidOnceAndItsAdviceWorks(t *testing.T) {
	f := newFixture(t)
	f.upstream.SetScript(func(call fake.Call) fake.Reply {
		return fake.Reply{Text: "{}", Truncated: call.Row == "long" && call.Attempt == 1}
	})
	const rows = `{"prompt":"short","temperature":0}` + "\n" + `{"prompt":"long","temperature":0,"max_tokens":1}`
	const command = "run in.jsonl --model m --schema schema.json --output out.jsonl --reuse out.jsonl"
	f.writeFile("schema.json", `{"type":"object"}`)
	f.writeFile("in.jsonl", rows)
	report := f.runCommand(3, command).Stderr()
	f.assertContains(report, "answer_cut_off", "Raise max_tokens in those rows; --reuse keeps")
	harness.AssertNotContains(t, "the report", report, "same command again")

	f.writeFile("in.jsonl", strings.Replace(rows, ":1}", ":99}", 1))
	f.runCommand(0, command)
	f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"short": 1, "long": 2})
}
