package native_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

func TestCancelRetainsFinishedRows(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(
			t,
			dialect,
			fixtureOptions{native: "part_rows: 10, queued_rows: 20", config: "execution: {cancel_grace: 0s}"},
		)
		f.provider.PauseProcessing(4)
		id, ids := f.submitRows("row", 30)
		f.awaitCalls(8)
		f.provider.SetScript(replyAtStep("", fake.Reply{Status: http.StatusServiceUnavailable, Body: "down for repairs"}))
		f.Act(id, "cancel")
		harness.AssertEqual(
			t,
			"status while the provider is down",
			f.awaitMessage(id, "down for repairs").Status,
			"cancelling",
		)
		f.provider.SetScript(nil)
		outcome := f.Check(id, "cancelled", ids)
		harness.AssertEqual(t, "counts", outcome.Counts, harness.Counts{Total: 30, Completed: 8, Failed: 22})
		harness.AssertEqual(t, "an unfinished row", outcome.Results[9].ErrorCode, "batch_cancelled")
		harness.AssertEqual(t, "provider batches", len(f.provider.Batches()), 2)
		f.awaitCleanup()
	})
}

func TestExpiryRetainsFinishedRows(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{})
	f.provider.PauseProcessing(3)
	id, ids := f.submitRows("row", 10)
	f.awaitCalls(3)
	f.Patch(id, fields{"completion_window": "1s"})
	harness.AssertEqual(t, "succeeded", f.Check(id, "expired", ids).Counts.Completed, 3)
	harness.AssertEqual(t, "direct calls without rescue_before", f.provider.Stats().DirectCalls, 0)
}

func TestRescueRunsRemainingRowsInProxyMode(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{native: "rescue_before: 1h, queued_rows: 8"})
		f.provider.PauseProcessing(3)
		id, ids := f.submitRows("row", 10)
		f.awaitCalls(3)
		f.Patch(id, fields{"completion_window": "3602s"})
		harness.AssertEqual(t, "mode", f.CheckSucceeded(id, ids).Get("execution_mode").Str, "mixed")
		harness.AssertEqual(
			t,
			"all calls and direct calls",
			[2]int{f.model.Stats().Calls, f.provider.Stats().DirectCalls},
			[2]int{10, 7},
		)
		f.awaitCleanup()
	})
}

func TestPauseBlocksNewParts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{native: "queued_rows: 5"})
	f.provider.PauseProcessing(1)
	id, ids := f.submitRows("row", 10)
	f.awaitCalls(1)
	f.ActAndSync(id, "pause")
	f.provider.ResumeProcessing()
	f.AwaitCompleted(id, 5)
	f.CheckSucceeded(f.submitRows("later", 1))
	harness.AssertEqual(t, "rows readable meanwhile", len(f.Results(id)), 5)
	harness.AssertEqual(t, "calls", f.model.Stats().Calls, 6)
	f.Act(id, "resume")
	f.checkCalledOnce(id, ids)
}

func TestBudgetIsEnforcedBeforePartIsSent(t *testing.T) {
	t.Parallel()
	const budget, maxRowCost = 0.002, 0.0001
	f := newFixture(t, openAI, fixtureOptions{
		script: fake.Always(fake.Reply{Text: strings.Repeat("word", 90)}), native: "part_rows: 10",
		config: "models: [{name: m, price: {input: 2, output: 2}}]\nworkspaces: {default: {budget_usd: 0.002}}",
	})
	ids := harness.IDs("row", 40)
	body := harness.Inline("m", ids...)
	body.Params = json.RawMessage(`{"max_tokens":100}`)
	id := f.Create(body).ID
	waiting := f.awaitMessage(id, "has spent")
	cost := waiting.Get("cost_usd").Float()
	if cost < budget || cost > budget+maxRowCost ||
		f.model.Stats().Calls != waiting.Counts.Completed {
		t.Errorf("after %d calls the batch is %s", f.model.Stats().Calls, waiting)
	}
	f.reconfigure("budget_usd: 0.002", "budget_usd: 1")
	f.checkCalledOnce(id, ids)
}

func TestBudgetCoversRetriesAndLiveRowsTogether(t *testing.T) {
	t.Parallel()
	// A live call costs $0.02, one at the provider $0.01, and no response matches the schema.
	const body = `{"choices":[{"message":{"content":"no"},"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":1,"completion_tokens":100}}`
	f := newFixture(t, openAI, fixtureOptions{
		script: fake.AllRows(fake.Reply{Body: body, Delay: 5 * time.Millisecond}),
		config: "models: [{name: m, price: {input: 0, output: 200}}]\nworkspaces: {default: {budget_usd: 1}}",
	})
	var batchIDs []string
	for _, mode := range []string{"native", "proxy"} {
		request := newSchemaBatch(harness.IDs(mode, 40))
		request["params"] = json.RawMessage(`{"max_tokens":100}`)
		if mode == "proxy" {
			request["execution_mode"] = mode
		}
		batchIDs = append(batchIDs, f.Create(request).ID)
	}
	getBilledCents := func() (cents int) {
		for index := range 40 {
			cents += f.model.Calls(fmt.Sprint("native-", index+1)) + 2*f.model.Calls(fmt.Sprint("proxy-", index+1))
		}
		return cents
	}
	f.Await(batchIDs[1], "the spend is the bill", func(harness.Batch) bool {
		spentCents := 100 * f.DoOK(http.MethodGet, "/v1/usage", nil).Get("spent_usd").Float()
		return spentCents >= 100 && math.Abs(spentCents-float64(getBilledCents())) < 1 || getBilledCents() > 102
	})
	if cents := getBilledCents(); cents > 102 {
		t.Errorf("the provider billed %d cents of a budget of $1", cents)
	}
}

func TestProviderFailureSuspendsWithReason(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{upstream: "max_attempts: 1"})
		page := fake.Reply{Body: "<html>Welcome!</html>"}
		for name, failure := range map[string]struct {
			step   provider.Step
			reply  fake.Reply
			reason string
		}{
			"outage": {"", fake.Reply{Status: http.StatusServiceUnavailable}, "upstream_down"},
			"no-api": {"", fake.Reply{Status: http.StatusNotFound}, "upstream_down"},
			"key":    {"", fake.Error(http.StatusUnauthorized, "invalid_api_key", "Bad key "+provider.Key), "upstream_auth"},
			"credit": {
				provider.Create,
				fake.Error(http.StatusBadRequest, "billing_hard_limit_reached", "No credit."),
				"upstream_billing",
			},
			"poll":     {provider.Poll, fake.Reply{Body: `{"hello":1}`}, "upstream_down"},
			"download": {provider.Download, page, "upstream_down"},
		} {
			f.provider.SetScript(replyAtStep(failure.step, failure.reply))
			id, ids := f.submitRows(name, 3)
			waiting := f.AwaitWaiting(id, failure.reason)
			if waiting.Waiting.Upstream != "cloud" || strings.Contains(waiting.JSON, provider.Key) {
				t.Errorf("%s: the batch is %s", name, waiting)
			}
			f.provider.SetScript(nil)
			f.checkCalledOnce(id, ids)
		}
	})
}

func TestBillingRejectionConsumesNoAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{upstream: "max_attempts: 1", script: func(call fake.Call) fake.Reply {
		if call.Attempt < 3 {
			return fake.Error(http.StatusTooManyRequests, "insufficient_quota", "No credit.")
		}
		return fake.Reply{}
	}})
	f.CheckSucceeded(f.submitRows("row", 3))
}

func TestPartUnderAnotherAccountIsNotTreatedAsLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{native: "settle_time: 1ms"})
	f.provider.PauseProcessing(0)
	id, ids := f.submitRows("row", 3)
	awaitPart(f.Client, id, 0)
	other := provider.Listen(f.model, provider.Options{})
	t.Cleanup(other.Close)
	f.reconfigure(f.provider.Origin, other.Origin)
	f.awaitMessage(id, "another key or address")
	f.provider.ResumeProcessing()
	f.reconfigure(other.Origin, f.provider.Origin)
	f.checkCalledOnce(id, ids)
}
