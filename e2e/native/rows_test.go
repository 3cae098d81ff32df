package native_test

import (
	"encoding/json"

	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

func TestRowsAreMatchedByIDAndRetried(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		first := map[string]provider.RowOutcome{
			"row-1": provider.Expire,
			"row-2": provider.Lose,
			"row-3": provider.Repeat,
			"row-4": provider.Corrupt,
		}
		f := newFixture(t, dialect, fixtureOptions{
			upstream: "max_attempts: 3",
			RowOutcome: func(row string, submitCount int) provider.RowOutcome {
				if row == "row-8" {
					return provider.Expire
				}
				return map[int]provider.RowOutcome{1: first[row]}[submitCount]
			},
			script: func(call fake.Call) fake.Reply {
				if call.Row == "row-5" && call.Attempt == 1 || call.Row == "row-6" {
					return fake.Reply{Status: http.StatusInternalServerError}
				} else if call.Row == "row-7" {
					return fake.Error(http.StatusBadRequest, "context_length_exceeded", "Too long.")
				}
				return fake.Reply{}
			},
		})
		id, ids := f.submitRows("row", 9)
		outcome := f.Check(id, "completed", ids)
		harness.AssertEqual(t, "dead letters", strings.Join(harness.CustomIDs(f.DeadLetters(id)), " "), "row-6 row-7 row-8")
		for i, attempts := range []int64{2, 2, 1, 2, 2, 3, 1, 3, 1} {
			harness.AssertEqual(t, "attempts of "+ids[i], outcome.Results[i].Get("generation.attempts").Int(), attempts)
		}
		harness.AssertEqual(t, "why row-7 failed", outcome.Results[6].Body.Get("error.message").Str, "Too long.")
		harness.AssertEqual(t, "why row-8 failed", outcome.Results[7].ErrorCode, "provider_expired")
		harness.AssertEqual(t, "calls for rows that succeeded at once", f.model.Calls("row-3")+f.model.Calls("row-9"), 2)
		f.awaitCleanup()
	})
}

func TestTruncatedDownloadIsRetried(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{})
		for name, fault := range map[string]provider.Fault{
			"cut":   {BodyFraction: 0.5},
			"short": {BodyFraction: 0.5, EndAtLine: true},
		} {
			script, _ := injectOnce(provider.Download, fault)
			f.provider.SetScript(script)
			f.checkCalledOnce(f.submitRows(name, 20))
		}
		harness.AssertEqual(t, "provider batches", len(f.provider.Batches()), 2)
	})
}

func TestLostBatchIsSubmittedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, anthropic, fixtureOptions{})
	f.provider.PauseProcessing(0)
	id, ids := f.submitRows("row", 4)
	part := awaitPart(f.Client, id, 0)
	f.provider.PauseProcessing(4)
	f.provider.DropBatch(part)
	harness.AssertEqual(t, "attempts", f.CheckSucceeded(id, ids).Results[0].Get("generation.attempts").Int(), 2)
}

func TestRowsFallBackAfterMaxAttempts(t *testing.T) {
	t.Parallel()
	gpu := fake.Start(t, fake.Options{})
	f := newFixture(t, openAI, fixtureOptions{
		upstream: "max_attempts: 2", native: "live_calls: false",
		script: func(call fake.Call) fake.Reply {
			if call.Model == "m" && call.Row != "row-1" && !call.IsControl || call.Row == "row-3" {
				return fake.Reply{Status: http.StatusServiceUnavailable}
			}
			return fake.Reply{}
		},
		config: "  gpu: {base_url: " + gpu.URL + `}
models:
  - {name: m, upstream: cloud, fallback: spare}
  - {name: spare, upstream: cloud, fallback: local}
  - {name: local, upstream: gpu, upstream_model: llama}
workspaces: {team: {keys: [{name: narrow, key: narrow-key-0123456789, models: [m, local]}]}}`,
	})
	id, ids := f.submitRows("row", 3)
	outcome := f.CheckSucceeded(id, ids)
	for i, expected := range []string{`["m","cloud",false,1]`, `["spare","cloud",true,3]`, `["local","gpu",true,5]`} {
		harness.AssertEqual(
			t,
			"how "+ids[i]+" ran",
			outcome.Results[i].Get("generation.[model,upstream,fallback,attempts]").Raw,
			expected,
		)
	}
	harness.AssertEqual(t, "mode and fallbacks", outcome.Get("[execution_mode,fallback_count]").Raw, `["mixed",2]`)
	harness.AssertEqual(t, "the model of the direct call", gpu.Log()[0].Model, "llama")

	served := f.As("narrow-key-0123456789").RunBatch("m", "narrow-1")
	harness.AssertEqual(
		t,
		"the fallback of a key that may not use the first",
		served.Results[0].Get("generation.model").Str,
		"local",
	)

	strict := harness.Inline("m", "strict-1")
	strict.Fallback = new(false)
	harness.AssertEqual(
		t,
		"status without fallback",
		f.Check(f.Create(strict).ID, "completed", []string{"strict-1"}).Results[0].Status,
		http.StatusServiceUnavailable,
	)
	harness.AssertEqual(t, "direct calls to the provider", f.provider.Stats().DirectCalls, 0)
}

func TestUntranslatableRowFailsAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, anthropic, fixtureOptions{})
	untranslatable := harness.Line("odd", harness.Chat, `{"model":"m","n":2,"messages":[{"role":"user","content":"hi"}]}`)
	id := f.Submit(untranslatable + harness.Lines("m", "row-1")).ID
	outcome := f.Check(id, "completed", []string{"odd", "row-1"})
	harness.AssertEqual(t, "why it failed", outcome.Results[0].Body.Get("error.code").Str, "untranslatable_request")
	harness.AssertEqual(t, "calls", f.model.Stats().Calls, 1)
}

func newSchemaBatch(ids []string) fields {
	const schema = `{"type":"object","properties":{"label":{"enum":["bug"]}},` +
		`"required":["label"],"additionalProperties":false}`
	return fields{
		"model":             "m",
		"requests":          harness.Inline("", ids...).Requests,
		"schema":            json.RawMessage(schema),
		"completion_window": "24h",
	}
}

// matchSchemaAtAttempt makes the response to row-N match the schema from attempt N. All responses are equally
// long.
func matchSchemaAtAttempt(call fake.Call) fake.Reply {
	if call.Attempt < int(call.Row[len(call.Row)-1]-'0') {
		return fake.Reply{Text: `{"label":"cat"}`}
	}
	return fake.Reply{Text: `{"label":"bug"}`}
}

func TestSchemaMismatchIsRetriedAndCountedInUsage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{script: matchSchemaAtAttempt, upstream: "max_attempts: 2"})
	ids := harness.IDs("row", 3)
	outcome := f.Check(f.Create(newSchemaBatch(ids)).ID, "completed", ids)
	harness.AssertEqual(t, "why row-3 failed", outcome.Results[2].ErrorCode, "schema_mismatch")
	harness.AssertEqual(t, "succeeded", outcome.Counts.Completed, 2)
	harness.AssertEqual(t, "tokens of every attempt", outcome.Usage.Total, 5*outcome.Results[0].Usage().Total)
}

// startWithPendingRetry runs row-1 and row-2 once, and leaves row-2's retry pending at the provider.
func startWithPendingRetry(t *testing.T, native string) (*fixture, string) {
	var f *fixture
	f = newFixture(
		t,
		openAI,
		fixtureOptions{
			native: native,
			config: "models: [{name: m, price: {input: 2, output: 2}}]",
			script: func(call fake.Call) fake.Reply {
				if call.Number == 1 {
					f.provider.PauseProcessing(0)
				}
				return matchSchemaAtAttempt(call)
			},
		},
	)
	id := f.Create(newSchemaBatch(harness.IDs("row", 2))).ID
	awaitPart(f.Client, id, 1)
	f.Restart()
	return f, id
}

func TestPaidAttemptsCountAfterACancel(t *testing.T) {
	t.Parallel()
	f, id := startWithPendingRetry(t, "")
	f.Act(id, "cancel")
	ended := f.AwaitStatus(id, "cancelled")
	harness.AssertEqual(t, "tokens", ended.Usage.Total, 2*f.Results(id)[0].Usage().Total)
}

func TestPaidAttemptsCountAfterARescue(t *testing.T) {
	t.Parallel()
	f, id := startWithPendingRetry(t, "rescue_before: 1h")
	f.Patch(id, fields{"completion_window": "30m"})
	outcome := f.CheckSucceeded(id, harness.IDs("row", 2))
	const calls = 1 + 1 + 2 // in units of the batch price, which is half the direct price
	assertCost(t, outcome, float64(calls*outcome.Results[0].Usage().Total)/1e6)
}
