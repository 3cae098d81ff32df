package natsapi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

func TestCorrectedSubmitUnderTheSameKeyCreatesOneBatch(t *testing.T) {
	forEachServerKind(t, func(t *testing.T, external bool) {
		ann := newFixture(t, external, nil).connectAs(t, "ann")
		for _, header := range []string{"Nats-Msg-Id", "Idempotency-Key"} {
			key := "job-" + header
			ann.request("submit", `{"requests":[{"prompt":"no model"}]}`, header, key)
			harness.AssertEqual(t, "the first submit", harness.Must(ann.WaitForKey(ann.ctx, key))(t).Status, client.Failed)

			// A large body keeps the corrected submit pending while its key is looked up.
			corrected := formatOneRowBatch("m", "a") + strings.Repeat(" ", 900_000)
			harness.AssertEqual(t, "a duplicate", ann.request("submit", corrected, header, key).Get("duplicate").Bool(), false)
			created := harness.Must(ann.WaitForKey(ann.ctx, key))(t)
			if created.Status == client.Failed {
				t.Fatalf("%s: got the first submit's rejection, expected the corrected submit's batch", header)
			}
			ann.http.CheckSucceeded(created.ID, []string{"a"})

			// JetStream no longer drops a repeat, so the key alone must prevent a second batch.
			harness.WaitUntil(t, "a repeat to be stored", func() bool {
				return !ann.request("submit", corrected, header, key).Get("duplicate").Bool()
			})
			harness.WaitUntil(t, "another body to be stored", func() bool {
				return !ann.request("submit", formatOneRowBatch("m", "b"), header, key).Get("duplicate").Bool()
			})
		}
		harness.WaitUntil(t, "an event for each rejection", func() bool { return len(ann.listFailedIDs()) == 4 })
		harness.AssertEqual(t, "batches", ann.batchCount(), 2)
	})
}

func TestPendingSubmitOfRevokedKeyIsRejected(t *testing.T) {
	skipWithoutSIGHUP(t)
	t.Parallel()
	f := newFixture(t, false, nil, "--services", "gateway")
	small := f.connectAs(t, "ci.small")
	small.request("submit", formatOneRowBatch("small", "a"), "Idempotency-Key", "pending")
	f.reloadBarge(t, fmt.Sprintf("workspaces: {red: {keys: [%s]}}\n", formatKeyEntry("ann", "")))
	f.Options.Args = slices.Delete(f.Options.Args, len(f.Options.Args)-2, len(f.Options.Args))
	f.Restart()

	ann := f.connectAs(t, "ann")
	rejected := harness.Must(ann.WaitForKey(ann.ctx, "pending"))(t)
	harness.AssertEqual(t, "status", rejected.Status, client.Failed)
	harness.AssertEqual(t, "code", rejected.Errors.Data[0].Code, "invalid_api_key")
	harness.AssertEqual(t, "batches", ann.batchCount(), 0)
}
