package e2e_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// assertNotRun checks the count of succeeded rows, and that every other row has the error code and no response.
func assertNotRun(t *testing.T, outcome harness.Outcome, code string, succeeded int) {
	t.Helper()
	harness.AssertEqual(t, "finished rows", outcome.Counts.Completed, succeeded)
	for _, result := range outcome.Results {
		if !result.Succeeded() && (result.ErrorCode != code || result.Get("response").Raw != "null") {
			t.Fatalf("expected the code %s and no response: %s", code, result)
		}
	}
}

func TestPausePersistsAcrossCrash(t *testing.T) {
	t.Parallel()
	release := make(gate)
	upstream, server := startWithConfig(t, replyAfterCalls(10, fake.Reply{Until: release}), "max_concurrency: 4")
	ids, file := generateRows(100)
	id := server.Submit(file).ID
	awaitCalls(t, upstream, 14)

	for range 2 {
		batch := server.ActAndSync(id, "pause")
		harness.AssertEqual(t, "a paused batch", batch.Status+", "+batch.Waiting.Reason, "in_progress, paused")
	}
	close(release)
	server.AwaitCompleted(id, 14) // the calls in flight are stored
	runBarrierBatch(server.Client)
	server.Restart()
	runBarrierBatch(server.Client)
	harness.AssertEqual(t, "reason", server.Batch(id).Waiting.Reason, "paused")
	harness.AssertEqual(t, "calls while paused", upstream.Stats().Calls-upstream.Calls("marker"), 14)

	upstream.SetScript(fake.Always(hangingReply))
	server.Act(id, "resume")
	server.Act(id, "resume")
	server.Kill()
	upstream.SetScript(nil)
	server.Restart()
	server.CheckSucceeded(id, ids)
}

func TestRepeatedPauseAndResumeRepeatsNoCall(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, fake.Always(fake.Reply{Delay: 10 * time.Millisecond}), "max_concurrency: 8")
	ids, file := generateRows(600)
	id := server.Submit(file).ID
	for round := range 30 {
		server.Do(http.MethodPost, "/v1/batches/"+id+"/pause", nil) // rejected once the batch has ended
		time.Sleep(time.Duration(round%5) * 5 * time.Millisecond)
		server.Act(id, "resume")
		time.Sleep(time.Duration(round%3) * 10 * time.Millisecond)
	}
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids))
}

func TestCancelStoresInFlightCallsAndStartsNoOther(t *testing.T) {
	t.Parallel()
	release := make(gate)
	upstream, server := startWithConfig(
		t,
		replyAfterCalls(7, fake.Reply{Until: release}),
		"max_concurrency: 4",
		"execution: {cancel_grace: 10m}",
	)
	ids, file := generateRows(20)
	id := server.Submit(file).ID
	awaitCalls(t, upstream, 11)
	harness.AssertEqual(t, "status", server.ActAndSync(id, "cancel").Status, "cancelling")
	harness.AssertEqual(t, "status again", server.Act(id, "cancel").Status, "cancelling")
	close(release)

	outcome := server.Check(id, "cancelled", ids)
	assertNotRun(t, outcome, "batch_cancelled", 11)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 11)

	var remainingIDs []string
	for _, result := range outcome.Results {
		if !result.Succeeded() {
			remainingIDs = append(remainingIDs, result.CustomID)
		}
	}
	server.CheckSucceeded(server.Act(id, "retry").ID, remainingIDs)
	harness.AssertEqual(t, "calls with the retry", upstream.Stats().Calls, len(ids))
}

func TestCancelAbortsHungCallsAfterGrace(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(
		t,
		replyAfterCalls(7, hangingReply),
		"max_concurrency: 4",
		"execution: {cancel_grace: 200ms}",
	)
	ids, file := generateRows(20)
	id := server.Submit(file).ID
	server.AwaitCompleted(id, 7)
	awaitInFlight(t, upstream, 4)
	server.Act(id, "cancel")
	assertNotRun(t, server.Check(id, "cancelled", ids), "batch_cancelled", 7)
	awaitInFlight(t, upstream, 0)
}

func TestCancelEndsPausedOrSuspendedBatch(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, fake.Always(unavailable), "", "execution: {cancel_grace: 10m}")
	blocked, heldIDs := createBatch(server.Client, "suspended", 50, 0)
	paused, pausedIDs := createBatch(server.Client, "paused", 50, 0)
	server.Act(paused, "pause")
	server.AwaitWaiting(blocked, "upstream_down")
	server.Act(blocked, "cancel")
	server.Act(paused, "cancel")
	harness.AssertEqual(t, "finished rows", server.Check(blocked, "cancelled", heldIDs).Counts.Completed, 0)
	harness.AssertEqual(t, "finished rows", server.Check(paused, "cancelled", pausedIDs).Counts.Completed, 0)
}

func TestCancelThatRacesTheLastRowHasOneOutcome(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	type expectation struct {
		status string
		ids    []string
	}
	expectations := map[string]expectation{}
	for round := range 12 {
		release := make(gate)
		upstream.SetScript(release.script)
		id, ids := createBatch(server.Client, fmt.Sprint("round", round), 3, 0)
		harness.WaitUntil(t, "a call", func() bool { return upstream.Calls(ids[0]) > 0 })
		close(release)
		time.Sleep(time.Duration(round*round) * 100 * time.Microsecond)

		var responses [2]harness.Response
		var cancels sync.WaitGroup
		for i := range responses {
			cancels.Go(func() { responses[i], _ = server.Try(http.MethodPost, "/v1/batches/"+id+"/cancel", nil) })
		}
		cancels.Wait()
		harness.AssertEqual(t, "the second cancel's status", responses[1].Status, responses[0].Status)
		expectations[id] = expectation{
			status: map[int]string{200: "cancelled", 409: "completed"}[responses[0].Status],
			ids:    ids,
		}
	}
	server.Restart()
	for id, expectation := range expectations {
		server.Check(id, expectation.status, expectation.ids)
	}
}

func TestExpiryRetainsFinishedRows(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(
		t,
		replyAfterCalls(7, hangingReply),
		"max_concurrency: 4",
		"execution: {cancel_grace: 200ms}",
	)
	ids, file := generateRows(20)
	id := server.Submit(file).ID
	server.AwaitCompleted(id, 7)
	batch := server.Patch(id, `{"completion_window":"1s"}`)
	harness.AssertEqual(t, "lifetime", batch.Get("expires_at").Int()-batch.Get("created_at").Int(), 1)
	outcome := server.Check(id, "expired", ids)
	assertNotRun(t, outcome, "batch_expired", 7)
	harness.AssertEqual(t, "expired_at is set", outcome.Get("expired_at").Int() >= outcome.Get("expires_at").Int(), true)
	assertRejected(t, server.Do(http.MethodPatch, "/v1/batches/"+id, `{"completion_window":"1h"}`), http.StatusConflict)
}

func TestExpiryDuringDowntimeStartsNoCall(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, fake.Always(hangingReply), "max_concurrency: 2")
	expiring := harness.Inline(harness.Model, harness.IDs("row", 20)...)
	extended := harness.Inline(harness.Model, "extended")
	expiring.Window = "3s"
	extended.Window = "3s"
	var extendedID string
	harness.WaitUntil(t, "a window to be extended before it ends", func() bool {
		extendedID = server.Create(extended).ID
		response := server.Do(http.MethodPatch, "/v1/batches/"+extendedID, `{"completion_window":"1h"}`)
		return response.Status != http.StatusConflict
	})
	created := server.Create(expiring)
	id := created.ID
	server.Kill()
	// expires_at is rounded down to a second.
	harness.WaitUntil(t, "expires_at to pass", func() bool { return time.Now().Unix() > created.Get("expires_at").Int() })

	upstream.SetScript(nil)
	server.Restart()
	assertNotRun(t, server.Check(id, "expired", harness.IDs("row", 20)), "batch_expired", 0)
	server.CheckSucceeded(extendedID, []string{"extended"})
	harness.AssertEqual(t, "succeeded calls", upstream.Stats().Succeeded, 1)
}

func TestCompletionWindow(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, nil, "", "min_completion_window: 7d")
	body := harness.Inline(harness.Model, "a")
	harness.AssertEqual(t, "expiry with no window", server.Create(body).Get("expires_at").Raw, "null")
	for window, days := range map[string]int64{"24h": 7, "30d": 30} {
		body.Window = window
		batch := server.Create(body)
		harness.AssertEqual(
			t,
			"lifetime for "+window,
			batch.Get("expires_at").Int()-batch.Get("created_at").Int(),
			days*24*3600,
		)
	}
	for _, body.Window = range []string{"31d", "500ms", "tomorrow"} {
		assertRejected(t, tryCreate(server.Client, body), http.StatusBadRequest, "completion_window")
	}
}
