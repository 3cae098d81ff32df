package cli_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// writeMixedRows writes in.csv, whose rows have every outcome. The prompt "flaky" fails once.
func (f *fixture) writeMixedRows() {
	f.writeFile("in.csv", "id,text\n1,\n2,flaky\n3,long\n4, \n5,silent\n6,declined\n7,blocked\n8,plain\n")
	replies := map[string]fake.Reply{
		"long":     {Truncated: true},
		"flaky":    {Truncated: true},
		"silent":   encodeChoices("", "stop"),
		"declined": {Body: `{"choices":[{"message":{"refusal":"No"},"finish_reason":"stop"}]}`},
		"blocked":  encodeChoices("", "content_filter"),
	}
	f.upstream.SetScript(func(call fake.Call) fake.Reply {
		if call.Row == "flaky" && call.Attempt == 1 {
			return fake.Error(400, "invalid", "not now")
		}
		return replies[call.Row]
	})
}

func (f *fixture) checkMixedResults(table string) {
	f.Helper()
	f.assertEqual("statuses", strings.Join(f.getColumn(table, "barge_status"), ","),
		"skipped,succeeded,succeeded,skipped,succeeded,succeeded,succeeded,succeeded")
	f.assertEqual("kinds", strings.Join(f.getColumn(table, "barge_incomplete"), ","),
		",truncated,truncated,,empty,refused,filtered,")
	f.assertEqual("ids", f.getColumn(table, "barge_id"), f.getColumn(table, "id"))
	f.assertEqual("calls", f.callCount(), 7)
}

func TestRunCountsIncompleteAndSkippedRows(t *testing.T) {
	f := newFixture(t)
	f.writeMixedRows()
	const command = "run in.csv --model m --template {{text}} --data data --output out.csv"
	f.assertContains(
		f.runCommand(3, command).Stderr(),
		"5 succeeded (1 truncated, 1 empty, 1 refused, 1 filtered), 1 failed, 2 skipped",
	)
	f.assertContains(f.runCommand(0, command).Stderr(), "Retrying the 1 row",
		"6 succeeded (2 truncated, 1 empty, 1 refused, 1 filtered), 0 failed, 2 skipped", "raise max_tokens")
	f.checkMixedResults(f.readFile("out.csv"))
	f.assertEqual("the data directory", f.listDirectory("data"), []string(nil))
	f.assertContains(f.runCommand(0, command+" --reuse out.csv").Stderr(), "0 rows to run",
		"6 succeeded (6 reused, 2 truncated, 1 empty, 1 refused, 1 filtered), 0 failed, 2 skipped")
	f.checkMixedResults(f.readFile("out.csv"))
}

func TestServerCommandsCountIncompleteAndSkippedRows(t *testing.T) {
	f := newFixture(t)
	server := f.startServer("")
	f.writeMixedRows()
	const submit = "submit in.csv --model m --template {{text}} --wait"
	process := f.runCommand(3, submit)
	id := f.getBatchID(process)
	const counts = "5 of 8 succeeded (1 truncated, 1 empty, 1 refused, 1 filtered), 1 failed, 2 skipped"
	f.assertContains(process.Stderr(), counts)
	f.assertContains(f.runCommand(0, "status "+id).Stdout(), counts, "raise max_tokens")
	f.assertContains(f.listInOneLine(), "completed 5/8 1 ", "1 truncated, 1 empty, 1 refused, 1 filtered, 2 skipped")
	f.assertEqual("dead letters", harness.CustomIDs(server.DeadLetters(id)), []string{"2"})
	f.assertContains(f.runCommand(0, "retry --wait "+id).Stderr(), "1 of 1 succeeded (1 truncated)")
	f.checkMixedResults(f.runCommand(0, "results --retries --format csv "+id).Stdout())

	process = f.runCommand(0, submit)
	harness.AssertNotContains(t, "the status of a batch without failures", process.Stderr(), "barge retry")
	f.assertContains(f.runCommand(1, "retry "+f.getBatchID(process)).Stderr(), "No row")
}

func (f *fixture) listInOneLine() string {
	return strings.Join(strings.Fields(f.runCommand(0, "list").Stdout()), " ")
}

func TestCancelWaitsForCallsUnlessItIsForced(t *testing.T) {
	f := newFixture(t)
	server := f.startServer("")
	f.writeRows("in.jsonl", "a", 1)
	f.hangAfterCalls(0)
	id := f.getBatchID(f.runCommand(0, "submit in.jsonl"))
	f.awaitCalls(1)
	f.assertContains(f.runCommand(0, "cancel "+id).Stdout(), "cancelling")
	server.Await(id, "a call in flight", func(b harness.Batch) bool { return b.Get("in_flight").Int() == 1 })
	f.assertContains(f.runCommand(0, "status "+id).Stdout(), "barge cancel --force "+id)
	f.runCommand(0, "cancel --force "+id)
	server.AwaitStatus(id, "cancelled")
	f.assertContains(f.runCommand(0, "status "+id).Stdout(), "0 of 1 succeeded, 0 failed, 1 not run")
	f.assertContains(f.listInOneLine(), "cancelled 0/1 0 ", "1 not run")
}

func TestListFiltersByMetadataAndKey(t *testing.T) {
	f := newFixture(t)
	f.startServer("")
	f.writeRows("in.jsonl", "a", 1)
	first := f.getBatchID(f.runCommand(0, "submit in.jsonl --metadata team=a&b=c --metadata week=1"))
	second := gjson.Parse(f.runCommand(0, "submit in.jsonl --metadata team=a&b=c --metadata week=2 --json").Stdout())
	both := []string{second.Get("id").Str, first}
	f.assertEqual("one pair", f.listBatchIDs("list --metadata team=a&b=c"), both)
	f.assertEqual("two pairs", f.listBatchIDs("list --metadata team=a&b=c --metadata week=1"), []string{first})
	f.assertEqual("the key", f.listBatchIDs("list --key "+second.Get("key_name").Str), both)
	f.assertEqual("another key", f.listBatchIDs("list --key other"), []string(nil))
	f.assertContains(f.runCommand(2, "list --key=").Stderr(), "--key must not be empty")
	f.assertContains(f.runCommand(2, "list --metadata week=1 --metadata week=2").Stderr(), "same NAME twice")
}

func TestStatusShowsWhyBargePausedATemplate(t *testing.T) {
	f := newFixture(t)
	const otherKey = "other-key-0123456789"
	server := f.startServer("workspaces: {default: {keys: [{name: ann, key: " + otherKey + "}]}}")
	template := harness.Inline("echo", "a")
	template.Cron = "0 6 29 2 *"
	id := server.As(otherKey).Create(template).ID
	server.Reload("{}")
	server.AwaitWaiting(id, "paused")
	f.assertContains(f.runCommand(0, "status "+id).Stdout(), "key ann was revoked", "with a key that may create")
}
