package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// startServer starts a server, and configures the fixture's commands to use it.
func (f *fixture) startServer(config string) *harness.Server {
	f.Helper()
	server := harness.Serve(f.T, harness.Options{Upstream: f.upstream.URL, Config: config})
	f.useServer(server.URL, harness.Key)
	return server
}

func (f *fixture) useServer(url, key string) {
	f.env = []string{"BARGE_URL=" + url, "BARGE_API_KEY=" + key}
}

func (f *fixture) getBatchID(p *harness.Process) string { return strings.TrimSpace(p.Stdout()) }

func (f *fixture) listBatchIDs(line string) (ids []string) {
	f.Helper()
	for _, id := range gjson.Get(f.runCommand(0, line+" --json").Stdout(), "#.id").Array() {
		ids = append(ids, id.Str)
	}
	return ids
}

func TestSubmitWaitResultsAndRetry(t *testing.T) {
	f := newFixture(t)
	f.startServer("")
	ids := f.writeRows("in.jsonl", "a", 4)
	f.rejectRows("a-3")
	id := f.getBatchID(f.runCommand(3, "submit in.jsonl --output out.jsonl"))
	f.assertResults(f.readFile("out.jsonl"), ids, "a-3")
	status := f.runCommand(0, "status "+id).Stdout()
	f.assertContains(status, "completed", "3 of 4 succeeded, 1 failed", "too_long", "barge retry")
	f.assertNoEscapes(status)
	f.assertEqual(
		"the dead letter",
		gjson.Get(f.runCommand(0, "results --dead-letters "+id).Stdout(), "request.custom_id").Str,
		"a-3",
	)

	f.rejectRows()
	f.assertEqual("retry_of", gjson.Get(f.runCommand(0, "retry --wait --json "+id).Stdout(), "retry_of").Str, id)
	f.assertResults(f.runCommand(0, "results "+id).Stdout(), ids, "a-3")
	f.assertResults(f.runCommand(0, "results --retries "+id).Stdout(), ids)
	f.runCommand(0, "results --retries --output out.csv "+id)
	f.assertEqual("statuses", f.getColumn(f.readFile("out.csv"), "barge_status"), slices.Repeat([]string{"succeeded"}, 4))
	f.assertResults(f.runCommand(0, "submit in.jsonl --output -").Stdout(), ids)
}

func TestSubmitSendsItsOptionsOnceUnderAKey(t *testing.T) {
	f := newFixture(t)
	server := f.startServer("webhooks: {allow_networks: [127.0.0.0/8]}")
	f.writeFile("in.csv", "key;text\n007;one\n008;two\n")
	hook := fake.Start(t, fake.Options{}).Origin + "/hook"
	command := "submit in.csv --model m --id-column key --template Say:{{text}} --limit 1 --priority -5 " +
		"--completion-window 2h --no-fallback --metadata a=b=c --metadata d=e,f --idempotency-key once --webhook " + hook
	id := f.getBatchID(f.runCommand(0, command))
	f.assertEqual("the repeat", f.getBatchID(f.runCommand(0, command+" --wait")), id)
	for field, expected := range map[string]string{
		"priority":          "-5",
		"completion_window": "2h",
		"fallback":          "false",
		"metadata.a":        "b=c",
		"metadata.d":        "e,f",
		"webhook_url":       hook,
	} {
		f.assertEqual(field, server.Batch(id).Get(field).String(), expected)
	}
	f.assertEqual("calls", f.upstream.CallsPerRow(), map[string]int{"Say:one": 1})
	f.assertEqual("ids", harness.CustomIDs(server.Results(id)), []string{"007"})
	f.runCommand(0, "delete "+id)
	f.assertEqual("files left", server.DoOK("GET", "/v1/files", nil).Get("data.#").Int(), int64(0))
}

func TestStatusShowsWaitReason(t *testing.T) {
	f := newFixture(t)
	server := f.startServer("admin_keys: [{name: oncall, key: admin-key}]")
	f.assertContains(f.runCommand(0, "status").Stdout(), "No batch is unfinished")
	f.writeRows("in.jsonl", "a", 20)
	f.upstream.SetScript(fake.Always(fake.Error(401, "invalid_api_key", "wrong \x1b]0;x\a key")))
	waiter := f.startCommand("submit in.jsonl --wait")
	f.awaitStderr(waiter, "Waiting: upstream_auth")
	id := f.listBatchIDs("list")[0]
	f.runCommand(1, "upstreams")
	for _, command := range []string{"status", "status " + id} {
		output := f.runCommand(0, command).Stdout()
		f.assertContains(output, "wrong")
		f.assertNoEscapes(output)
	}

	f.useServer(server.URL+"/v1", "admin-key")
	for _, command := range []string{"status", "status " + id} {
		output := f.runCommand(0, command).Stdout()
		f.assertContains(output, id, "upstream_auth", "HTTP 401", "api_key")
		harness.AssertNotContains(t, "the status for an admin key", output, "wrong")
	}
	f.assertContains(f.runCommand(0, "upstreams").Stdout(), "upstream_auth")
	f.assertContains(f.runCommand(0, "list --all").Stdout(), id, "upstream_auth")
	f.assertContains(f.runCommand(0, "pause "+id).Stdout(), "paused")
	f.assertContains(f.runCommand(0, "status "+id).Stdout(), "barge resume")
	f.assertEqual("paused", gjson.Get(f.runCommand(0, "resume --json "+id).Stdout(), "paused").Raw, "false")
	changed := f.runCommand(0, "change --priority -7 --completion-window 3h --json "+id).Stdout()
	f.assertEqual("the change", gjson.Get(changed, "[priority,completion_window]").Raw, `[-7,"3h"]`)
	f.runCommand(0, "cancel "+id)
	f.assertContains(f.requireExitStatus(1, waiter).Stderr(), "ended as cancelled", "20 not run")
	f.assertNoEscapes(waiter.Stderr())
}

func TestListFiltersAndTemplates(t *testing.T) {
	f := newFixture(t)
	server := f.startServer("")
	var newestFirst []string
	for range 21 {
		newestFirst = slices.Insert(newestFirst, 0, server.Create(harness.Inline("echo", "a")).ID)
	}
	f.assertEqual("the newest", f.listBatchIDs("list"), newestFirst[:20])
	f.assertEqual("all", f.listBatchIDs("list --all"), newestFirst)

	f.writeRows("in.jsonl", "a", 1)
	template := f.getBatchID(
		f.runCommand(0, "submit in.jsonl --timezone Europe/Paris --skip-if-running --cron", "0 6 29 2 *"),
	)
	f.assertEqual("skip_if_running", server.Batch(template).Get("skip_if_running").Bool(), true)
	f.assertEqual("templates", f.listBatchIDs("list --status scheduled"), []string{template})
	run := f.getBatchID(f.runCommand(0, "trigger --wait "+template))
	f.assertEqual("its runs", f.listBatchIDs("list --template "+template), []string{run})
	f.assertContains(f.runCommand(0, "status "+template).Stdout(), "scheduled", "Europe/Paris", "Next run")
	server.Act(template, "cancel")
	f.assertEqual("cancelled templates", f.listBatchIDs("list --templates-only"), []string{template})
}

func TestUsageIncludesDeletedBatch(t *testing.T) {
	f := newFixture(t)
	f.startServer(
		"models: [{name: m, price: {input: 1000000}}]\nworkspaces: {default: {budget_usd: 900, budget_period: month}}",
	)
	f.writeRows("in.jsonl", "a", 2)
	done := gjson.Parse(f.runCommand(0, "submit in.jsonl --wait --json").Stdout())
	f.assertContains(f.runCommand(0, "delete "+done.Get("id").Str).Stdout(), "deleted")
	f.assertEqual("batches", f.listBatchIDs("list"), []string(nil))
	f.assertContains(
		f.runCommand(0, "usage").Stdout(),
		"$"+done.Get("usage.input_tokens").Raw+".00",
		"this month, of a budget of $900.00",
	)
	f.assertEqual(
		"days long ago",
		gjson.Get(f.runCommand(0, "usage --to 2001-01-01 --json").Stdout(), "data.#").Int(),
		int64(0),
	)
}

func TestExitStatusOfRejections(t *testing.T) {
	f := newFixture(t)
	server := f.startServer("")
	f.writeFile("table.csv", "name,text\na,b\n")
	f.writeFile("bad.jsonl", harness.Lines("m", "a", "a", "a"))
	f.writeFile("out.jsonl", "kept")
	f.assertContains(f.runCommand(2, "submit bad.jsonl").Stderr(), "bad.jsonl: line 2", "\n  line 3")
	f.assertContains(f.runCommand(2, "submit table.csv --model m").Stderr(), `"text"`)
	f.assertEqual("files left on the server", gjson.Get(server.Get("/v1/files"), "data.#").Int(), int64(0))
	f.assertContains(f.runCommand(1, "results --output out.jsonl batch_absent").Stderr(), "No batch")
	f.assertEqual("the output", f.readFile("out.jsonl"), "kept")
	f.useServer(server.URL, "wrong")
	f.assertContains(f.runCommand(1, "list").Stderr(), "key")
	f.useServer("http://"+harness.ReserveAddress(t), harness.Key)
	f.assertContains(f.runCommand(1, "list").Stderr(), "cannot reach")
}

func TestWaitSurvivesServerRestart(t *testing.T) {
	f := newFixture(t)
	server := harness.Serve(
		t,
		harness.Options{Upstream: f.upstream.URL, Args: []string{"--listen", harness.ReserveAddress(t)}},
	)
	f.useServer(server.URL, harness.Key)
	ids := f.writeRows("in.jsonl", "a", 3)
	f.hangAfterCalls(0)
	p := f.startCommand("submit in.jsonl --output out.jsonl")
	harness.WaitUntil(t, "the batch's id", func() bool { return p.Stdout() != "" })
	server.Kill()
	f.awaitStderr(p, "Still trying")
	f.upstream.SetScript(nil)
	server.Restart()
	f.requireExitStatus(0, p)
	f.assertResults(f.readFile("out.jsonl"), ids)
}
