package native_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestMixedRowsAreSplitAndCostHalf(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{
			MaxRows:  10,
			MaxBytes: 20_000,
			native:   "part_rows: 10, part_bytes: 19900",
			config: `models: [{name: a, upstream_model: org/a, price: {input: 2, output: 8}}, ` +
				`{name: b, price: {input: 2, output: 8}}]`,
		})
		ids := append(harness.IDs("row", 44), "a.b *> "+strings.Repeat("長", 40))
		var file strings.Builder
		for i, id := range ids {
			file.WriteString(
				harness.Line(id, harness.Chat, harness.ChatBody("ab"[i%2:][:1], strings.Repeat("x", i/30*6000)+harness.Prompt(id))),
			)
		}
		outcome := f.checkCalledOnce(f.Submit(file.String()).ID, ids)

		harness.AssertEqual(t, "batches over a limit", f.provider.Stats().OverLimit, 0)
		batches := f.provider.Batches()
		reported := outcome.Get("provider_batches").Array()
		harness.AssertEqual(t, "provider batches shown", len(reported), len(batches))
		for i, b := range batches {
			harness.AssertEqual(t, "id", reported[i].Get("id").Str, b.ID)
			harness.AssertEqual(t, "rows", int(reported[i].Get("rows").Int()), len(b.Rows))
			harness.AssertEqual(
				t,
				"status",
				reported[i].Get("status").Str,
				map[string]string{openAI: "completed", anthropic: "ended"}[dialect],
			)
			harness.AssertEqual(
				t,
				"the model sent",
				b.Model,
				map[string]string{"a": "org/a", "b": "b"}[reported[i].Get("model").Str],
			)
		}
		harness.AssertEqual(t, "a response text", outcome.Results[0].Text(), fake.ExpectedText("row-1"))
		harness.AssertEqual(t, "its upstream", outcome.Results[0].Get("generation.upstream").Str, "cloud")
		assertCost(t, outcome, float64(outcome.Usage.Input+4*outcome.Usage.Output)/1e6) // half of each price

		f.reconfigure("mode: native", "mode: proxy")
		harness.AssertEqual(t, "the ended batch under another configuration", f.Batch(outcome.ID).JSON, outcome.JSON)
	})
}

func TestAzureAcceptsBatchesOnBothPathStyles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "azure", fixtureOptions{upstream: "timeout: 5m"})
	f.checkCalledOnce(f.submitRows("new", 3))
	f.reconfigure("timeout: 5m", "api_version: 2024-10-21")
	f.checkCalledOnce(f.submitRows("classic", 3))
	harness.AssertEqual(t, "uploads with an expiry, which that version lacks", f.provider.Stats().ExpiringUploads, 1)
	harness.AssertEqual(t, "batches over a limit", f.provider.Stats().OverLimit, 0)
}

func TestEmbeddingInputsCountTowardsAPart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{})
	ids := harness.IDs("row", 3)
	var file strings.Builder
	for _, id := range ids {
		inputs := strings.Repeat(`"a",`, 20_000) + harness.Quote(harness.Prompt(id))
		file.WriteString(harness.Line(id, "/v1/embeddings", `{"model":"m","input":[`+inputs+`]}`))
	}
	f.checkCalledOnce(
		f.Create(fields{"input_file_id": f.Upload("rows.jsonl", file.String()), "endpoint": "/v1/embeddings"}).ID,
		ids,
	)
	harness.AssertEqual(t, "provider batches", len(f.provider.Batches()), 2)
	harness.AssertEqual(t, "batches over a limit", f.provider.Stats().OverLimit, 0)
}

func TestModeFollowsTheConfigurationAndTheBatch(t *testing.T) {
	t.Parallel()
	gpu := fake.Start(t, fake.Options{})
	f := newFixture(
		t,
		openAI,
		fixtureOptions{
			native: "live_calls: true",
			config: "  gpu: {base_url: " + gpu.URL + "}\nmodels: [{name: m, upstream: cloud}, {name: local, upstream: gpu}]",
		},
	)

	mixed := f.Submit(harness.Lines("m", "far-1") + harness.Lines("local", "near-1") + harness.Lines("m", "far-2"))
	harness.AssertEqual(t, "mode at creation", mixed.Get("execution_mode").Str, "mixed")
	f.CheckSucceeded(mixed.ID, []string{"far-1", "near-1", "far-2"})
	harness.AssertEqual(
		t,
		"all provider calls and direct calls",
		[2]int{f.model.Stats().Calls, f.provider.Stats().DirectCalls},
		[2]int{2, 0},
	)
	harness.AssertEqual(t, "calls to the other upstream", gpu.Stats().Calls, 1)

	ids := harness.IDs("row", 3)
	body := fields{"model": "m", "requests": harness.Inline("", ids...).Requests, "execution_mode": "proxy"}
	harness.AssertEqual(t, "mode", f.CheckSucceeded(f.Create(body).ID, ids).Get("execution_mode").Str, "proxy")
	harness.AssertEqual(t, "direct calls", f.provider.Stats().DirectCalls, 3)

	template := f.Create(fields{"model": "m", "requests": harness.Inline("", "run-1").Requests, "cron": "0 0 1 1 *"})
	harness.AssertEqual(
		t,
		"mode of a template's run",
		f.CheckSucceeded(f.Act(template.ID, "run").ID, []string{"run-1"}).Get("execution_mode").Str,
		"native",
	)

	f.reconfigure("live_calls: true", "live_calls: false")
	for mode, fragment := range map[string]string{"proxy": "live_calls", "fast": "fast"} {
		body["execution_mode"] = mode
		rejection := f.Do(http.MethodPost, "/v1/batches", body)
		harness.AssertEqual(t, "status", rejection.Status, http.StatusBadRequest)
		harness.AssertContains(t, "the rejection", rejection.Body, fragment)
	}
}

func TestRowsTransferWhenUpstreamLeavesNativeMode(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{native: "queued_rows: 4"})
	f.provider.PauseProcessing(0)
	id, ids := f.submitRows("row", 10)
	awaitPart(f.Client, id, 0)
	f.reconfigure("mode: native", "mode: proxy")
	f.AwaitCompleted(id, 6)
	f.provider.ResumeProcessing()
	harness.AssertEqual(t, "mode", f.CheckSucceeded(id, ids).Get("execution_mode").Str, "mixed")
	harness.AssertEqual(
		t,
		"all calls and direct calls",
		[2]int{f.model.Stats().Calls, f.provider.Stats().DirectCalls},
		[2]int{10, 6},
	)
}

func TestQueueTakesTheHighestPriorityFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{native: "queued_rows: 5"})
	f.provider.PauseProcessing(0)
	low, lowIDs := f.submitRows("low", 15)
	waiting := f.awaitMessage(low, "The provider has 5 of its rows. Rows wait for room")
	harness.AssertEqual(t, "the wait", waiting.Waiting.Reason+" "+waiting.Waiting.Upstream, "provider cloud")
	urgent := harness.Inline("m", harness.IDs("high", 10)...)
	urgent.Priority = 5
	high := f.Create(urgent).ID
	f.awaitMessage(high, "room")
	f.provider.ResumeProcessing()
	f.CheckSucceeded(high, harness.IDs("high", 10))
	f.checkCalledOnce(low, lowIDs)
	var order []string
	for _, b := range f.provider.Batches() {
		order = append(order, b.Rows[0])
	}
	if expected := []string{"low-1", "high-1", "high-6", "low-6", "low-11"}; !slices.Equal(order, expected) {
		t.Errorf("parts went in the order %q, expected %q", order, expected)
	}
}

func TestConfiguredQueueIsNeverOverfilled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{MaxQueuedTokens: 200, native: "queued_tokens: 200"})
	f.checkCalledOnce(f.submitRows("row", 60))
	harness.AssertEqual(t, "rejections", f.provider.Stats().Rejected, 0)
}

func TestFullQueueDelaysOrSplitsParts(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{MaxQueuedTokens: 300, MaxQueuedRows: 15, upstream: "max_attempts: 1"})
		outcome := f.checkCalledOnce(f.submitRows("row", 60))
		harness.AssertEqual(t, "attempts", outcome.Results[0].Get("generation.attempts").Int(), 1)
		if rejectedCount := f.provider.Stats().Rejected; rejectedCount == 0 || rejectedCount > 40 {
			t.Errorf("got %d rejections, expected 1 to 40", rejectedCount)
		}
	})
}

func TestRowLargerThanTheQueueBlocksNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{MaxQueuedTokens: 500})
	hugeLine := harness.Line("huge", harness.Chat, harness.ChatBody("m", strings.Repeat("x", 4000)))
	id := f.Submit(hugeLine + harness.Lines("m", harness.IDs("row", 5)...)).ID
	f.AwaitCompleted(id, 5)
	harness.AssertEqual(t, "dead letters", f.awaitMessage(id, "Enqueued token limit").Counts.Failed, 0)
	f.CheckSucceeded(f.submitRows("later", 3))
}

func TestUnknownLimitsAreFoundByHalving(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{MaxRows: 12, upstream: "max_attempts: 1"})
		f.checkCalledOnce(f.submitRows("row", 30))
	})
}

func TestRowThatFailsAWholeBatchIsTheOnlyDeadLetter(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{Reject: func(row string) (string, bool) {
		return map[string]string{"row-3": "invalid_request", "row-7": "invalid_parameter"}[row], row == "row-3"
	}})
	id, ids := f.submitRows("row", 8)
	outcome := f.Check(id, "completed", ids)
	harness.AssertEqual(t, "dead letters", strings.Join(harness.CustomIDs(f.DeadLetters(id)), " "), "row-3 row-7")
	harness.AssertEqual(t, "the provider's error", outcome.Results[6].Body.Get("error.code").Str, "invalid_parameter")
	f.awaitCleanup()
	for _, row := range ids {
		harness.AssertAtMost(t, "calls for "+row, f.model.Calls(row), 1)
	}
}
