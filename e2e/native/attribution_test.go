package native_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

// awaitSuspension waits until the batch's model is suspended for cause, and checks that no row has failed.
func (f *fixture) awaitSuspension(id, model, cause string) {
	f.t.Helper()
	suspended := f.Await(id, "a suspension for "+cause, func(b harness.Batch) bool {
		return b.Ended() || b.Get("waiting.scope").Str == "model" && strings.Contains(b.Waiting.Message, cause)
	})
	harness.AssertEqual(f.t, "failed rows", suspended.Counts.Failed, 0)
	harness.AssertEqual(f.t, "waiting.model", suspended.Get("waiting.model").Str, model)
	harness.AssertEqual(f.t, "waiting has next_attempt_at", suspended.Get("waiting.next_attempt_at").Int() > 0, true)
}

func TestAccountRejectionSuspendsWithTheReason(t *testing.T) {
	t.Parallel()
	var isBroken, failsMidway atomic.Bool
	f := newFixture(t, "azure", fixtureOptions{
		upstream: "max_attempts: 1",
		FailBatch: func(model string) (code string, runRowCount int) {
			if model == "broken" && isBroken.Load() {
				return "unlistedProblem", 0
			} else if failsMidway.Swap(false) {
				return "unlistedProblem", 2
			}
			return "", 0
		},
	})
	f.provider.SetScript(replyAtStep(provider.Upload, fake.Error(http.StatusBadRequest, "quotaExceeded", "500 files.")))
	id, ids := f.submitRows("upload", 50)
	f.awaitSuspension(id, harness.Model, "500 files.")
	f.provider.SetScript(nil)
	f.checkCalledOnce(id, ids)

	isBroken.Store(true)
	ids = harness.IDs("failed", 50)
	id = f.Submit(harness.Lines("broken", ids...)).ID
	f.awaitSuspension(id, "broken", "The account has a problem.")
	f.RunBatch(harness.Model, "other-model")
	isBroken.Store(false)
	f.checkCalledOnce(id, ids)

	failsMidway.Store(true)
	f.checkCalledOnce(f.submitRows("midway", 5))
}

func TestRowErrorsAreAttributedByAControlRow(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		var isDisabled atomic.Bool
		f := newFixture(t, dialect, fixtureOptions{script: func(call fake.Call) fake.Reply {
			switch {
			case call.Row == "row-3" && call.Attempt == 1:
				isDisabled.Store(true)
			case call.Model == "typo":
				return fake.Error(http.StatusNotFound, "not_found_error", "model: typo")
			case isDisabled.Load() && call.Model == harness.Model:
				return fake.Error(http.StatusBadRequest, "invalid_request_error", "This organization has been disabled.")
			case strings.HasPrefix(call.Row, "bad"):
				return fake.Error(http.StatusBadRequest, "invalid_request_error", "The role is not allowed.")
			}
			return fake.Reply{}
		}})
		id, ids := f.submitRows("row", 10)
		f.awaitSuspension(id, harness.Model, "organization has been disabled")

		for model, cause := range map[string]string{"other": "The role is not allowed.", "typo": "model: typo"} {
			badIDs := harness.IDs("bad-"+model, 20)
			outcome := f.Check(f.Submit(harness.Lines(model, badIDs...)).ID, "completed", badIDs)
			harness.AssertEqual(t, "dead letters of "+model, outcome.Counts.Failed, len(badIDs))
			harness.AssertContains(t, "the batch", outcome.JSON, cause)
			harness.AssertAtMost(t, "calls for a bad row", f.model.Calls(badIDs[0]), 2)
		}
		isDisabled.Store(false)
		f.CheckSucceeded(id, ids)
		f.awaitCleanup()
	})
}

func TestMisspeltModelOrBatchOfNamedRowsEndsAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{
		Reject: func(row string) (string, bool) {
			if strings.HasPrefix(row, "bad") {
				return "unlisted_problem", true
			}
			return "", false
		},
		FailBatch: func(model string) (string, int) { return map[string]string{"typo": "model_not_found"}[model], 0 },
	})
	for model, prefix := range map[string]string{"typo": "row", harness.Model: "bad"} {
		ids := harness.IDs(prefix, 100)
		outcome := f.Check(f.Submit(harness.Lines(model, ids...)).ID, "completed", ids)
		harness.AssertEqual(t, "dead letters of "+model, outcome.Counts.Failed, len(ids))
		harness.AssertEqual(t, "provider batches of "+model, outcome.Get("provider_batches.#").Int(), 3)
	}
}
