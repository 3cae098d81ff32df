package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// reuseFixture is one server for several cases, each with row ids of its own.
type reuseFixture struct {
	*harness.Client
	t        *testing.T
	upstream *fake.Upstream
}

// checkRows waits for the batch id to complete. It fails unless each row has the response to its request, and
// reusedCount of them made no call.
func (f reuseFixture) checkRows(id string, reusedCount int, ids ...string) harness.Outcome {
	f.t.Helper()
	outcome := f.CheckSucceeded(id, ids)
	reusedLineCount := 0
	for _, result := range outcome.Results {
		if result.Get("generation.reused").Bool() {
			reusedLineCount++
		}
	}
	harness.AssertEqual(f.t, "lines with generation.reused", reusedLineCount, reusedCount)
	harness.AssertEqual(f.t, "reused_count", int(outcome.Get("reused_count").Int()), reusedCount)
	return outcome
}

func (f reuseFixture) assertCallCounts(expected map[string]int) {
	f.t.Helper()
	for id, count := range expected {
		harness.AssertEqual(f.t, "calls for "+id, f.upstream.Calls(id), count)
	}
}

func (f reuseFixture) createReusing(sourceID string, ids ...string) string {
	create := harness.InlineAtTemperatureZero(ids...)
	create.ReuseBatchIDs = []string{sourceID}
	return f.Create(create).ID
}

// createBlocked returns a batch whose first row stays in flight until release is closed.
func (f reuseFixture) createBlocked(release gate, ids ...string) string {
	blockedID := ids[0]
	f.upstream.SetScript(harness.ReplyToRows(fake.Reply{Until: release}, blockedID))
	id := f.Create(harness.InlineAtTemperatureZero(ids...)).ID
	harness.WaitUntil(f.t, "the call for "+blockedID, func() bool { return f.upstream.Calls(blockedID) > 0 })
	return id
}

func TestDuplicatesAndReuse(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, nil, "", workspacesConfig)
	for name, test := range map[string]func(reuseFixture){
		"dedupe selects the rows that share a call": testDedupeModes,
		"duplicates fail together":                  testFailedDuplicates,
		"duplicates of a cancelled row are not run": testCancelledDuplicates,
		"only changed rows make a call":             testChangedRows,
		"a source that is deleted fails the batch":  testDeletedSource,
		"a template reuses its previous run":        testPreviousRun,
		"invalid settings are rejected":             testRejectedReuse,
	} {
		t.Run(name, func(t *testing.T) {
			upstream.SetScript(nil)
			test(reuseFixture{Client: server.For(t).As(redKey), t: t, upstream: upstream})
		})
	}

	t.Run("kill -9", func(t *testing.T) {
		f := reuseFixture{Client: server.For(t).As(redKey), t: t, upstream: upstream}
		ids := []string{"lost", "stored", "stored.2", "lost.2"}
		sourceID := f.createBlocked(make(gate), ids...)
		reusingID := f.createReusing(sourceID, "lost", "stored", "new", "new.2")
		f.AwaitWaiting(reusingID, "reuse")
		f.AwaitCompleted(sourceID, 2)
		upstream.SetScript(nil)
		server.Restart()
		f.Client = server.For(t).As(redKey)
		f.checkRows(sourceID, 2, ids...)
		f.checkRows(reusingID, 3, "lost", "stored", "new", "new.2")
		f.assertCallCounts(map[string]int{"stored": 1, "lost": 2, "new": 1})
	})
}

func testDedupeModes(f reuseFixture) {
	for _, test := range []struct {
		id, dedupe, params string
		callCount          int
	}{
		{id: "auto", params: `{"temperature":0}`, callCount: 1},
		{id: "sampled", params: `{}`, callCount: 3},
		{id: "all", dedupe: "all", params: `{}`, callCount: 1},
		{id: "off", dedupe: "off", params: `{"temperature":0}`, callCount: 3},
	} {
		ids := []string{test.id, "unique", test.id + ".2", test.id + ".3"}
		create := harness.InlineAtTemperatureZero(ids...)
		create.Dedupe = test.dedupe
		create.Params = []byte(test.params)
		f.checkRows(f.Create(create).ID, 3-test.callCount, ids...)
		f.assertCallCounts(map[string]int{test.id: test.callCount})
	}

	const body = `{"model":"m","temperature":0,"messages":[{"role":"user","content":"[[file]]"}]}`
	lines := harness.Line("file", harness.Chat, body) + harness.Line("file.2", harness.Chat, body)
	f.checkRows(f.Submit(lines).ID, 1, "file", "file.2")

	// The create does not search an input of this size itself.
	longIDs := []string{"long", "long.2", "long.3"}
	create := harness.InlineAtTemperatureZero(longIDs...)
	create.Params = []byte(`{"temperature":0,"user":"` + strings.Repeat("x", 400_000) + `"}`)
	f.checkRows(f.Create(create).ID, 2, longIDs...)
}

func testFailedDuplicates(f reuseFixture) {
	f.upstream.SetScript(harness.ReplyToRows(fake.Error(400, "invalid_request_error", "no"), "bad"))
	id := f.Create(harness.InlineAtTemperatureZero("bad", "good", "bad.2")).ID
	f.Check(id, "completed", []string{"bad", "good", "bad.2"})
	harness.AssertEqualSlices(f.t, "dead letters", harness.CustomIDs(f.DeadLetters(id)), []string{"bad", "bad.2"})
	f.assertCallCounts(map[string]int{"bad": 1})

	f.upstream.SetScript(nil)
	f.CheckSucceeded(f.Act(id, "retry").ID, []string{"bad", "bad.2"})
	f.checkRows(f.createReusing(id, "good", "bad"), 2, "good", "bad")
	f.assertCallCounts(map[string]int{"bad": 2, "good": 1})
}

func testCancelledDuplicates(f reuseFixture) {
	id := f.createBlocked(make(gate), "aborted", "aborted.2")
	f.Act(id, "cancel?force=true")
	outcome := f.Check(id, "cancelled", []string{"aborted", "aborted.2"})
	harness.AssertEqual(f.t, "not_run_count", outcome.Get("not_run_count").Int(), 2)
	harness.AssertEqual(f.t, "the duplicate's error", outcome.Results[1].ErrorCode, "batch_cancelled")
}

func testChangedRows(f reuseFixture) {
	source := f.checkRows(f.Create(harness.InlineAtTemperatureZero("kept", "moved")).ID, 0, "kept", "moved")
	ids := []string{"kept", "changed", "moved.2", "moved.3"}
	reusing := f.checkRows(f.createReusing(source.ID, ids...), 3, ids...)
	f.assertCallCounts(map[string]int{"kept": 1, "moved": 1, "changed": 1})

	otherModel := harness.InlineAtTemperatureZero("kept")
	otherModel.Model = "other"
	otherModel.ReuseBatchIDs = []string{source.ID}
	f.checkRows(f.Create(otherModel).ID, 0, "kept")

	f.DoOK(http.MethodDelete, "/v1/batches/"+source.ID, nil)
	f.checkRows(f.createReusing(reusing.ID, ids...), 4, ids...)
}

func testDeletedSource(f reuseFixture) {
	deletedID := f.checkRows(f.Create(harness.InlineAtTemperatureZero("deleted")).ID, 0, "deleted").ID
	release := make(gate)
	create := harness.InlineAtTemperatureZero("deleted")
	create.ReuseBatchIDs = []string{deletedID, f.createBlocked(release, "slow")}
	id := f.Create(create).ID
	f.DoOK(http.MethodDelete, "/v1/batches/"+deletedID, nil)
	close(release)
	harness.AssertContains(f.t, "the failure", f.AwaitStatus(id, "failed").Get("errors.data.0.message").Str, deletedID)
	f.assertCallCounts(map[string]int{"deleted": 1})
}

func testPreviousRun(f reuseFixture) {
	create := harness.InlineAtTemperatureZero("daily")
	create.Cron = "0 0 29 2 *"
	create.ReusePreviousRun = true
	templateID := f.Create(create).ID
	f.checkRows(f.Act(templateID, "run").ID, 0, "daily")
	second := f.checkRows(f.Act(templateID, "run").ID, 1, "daily")
	f.assertCallCounts(map[string]int{"daily": 1})
	f.DoOK(http.MethodDelete, "/v1/files/"+second.OutputFileID, nil)
	f.checkRows(f.Act(templateID, "run").ID, 0, "daily")
}

func testRejectedReuse(f reuseFixture) {
	foreignID := f.As(blueKey).RunBatch(harness.Model, "foreign").ID
	expired := f.RunBatch(harness.Model, "expired")
	f.DoOK(http.MethodDelete, "/v1/files/"+expired.OutputFileID, nil)
	template := harness.Inline(harness.Model, "template")
	template.Cron = "0 0 29 2 *"
	for expected, create := range map[string]harness.NewBatch{
		`404 ["not_found","reuse_batch_ids"]`:     {ReuseBatchIDs: []string{foreignID}},
		`404 ["file_deleted","reuse_batch_ids"]`:  {ReuseBatchIDs: []string{expired.ID}},
		`400 ["invalid_value","reuse_batch_ids"]`: {ReuseBatchIDs: []string{f.Create(template).ID}},
		`400 ["invalid_value","cron"]`:            {ReusePreviousRun: true},
		`400 ["invalid_value","dedupe"]`:          {Dedupe: "yes"},
	} {
		create.Model = harness.Model
		create.Requests = template.Requests
		response := f.Do(http.MethodPost, "/v1/batches", create)
		actual := response.String()[:len("404 ")] + response.Get("error.[code,param]").Raw
		harness.AssertEqual(f.t, "the rejection", actual, expected)
	}
}
