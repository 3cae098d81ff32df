package natsapi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/disk"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

// listFailedIDs returns the ids that the workspace's batch.failed events name.
func (c *keyClient) listFailedIDs() (ids []string) {
	c.t.Helper()
	for page := (&client.EventPage{HasMore: true}); page.HasMore; {
		page = harness.Must(c.Events(c.ctx, page.NextCursor))(c.t)
		for _, event := range page.Data {
			if event.Type == "batch.failed" {
				ids = append(ids, event.Data.ID)
			}
		}
	}
	return ids
}

func TestSubmitsSurviveKills(t *testing.T) {
	forEachServerKind(t, func(t *testing.T, isExternal bool) {
		const submitCount = 40
		f := newFixture(t, isExternal, nil, "--services", "gateway")
		ann := f.connectAs(t, "ann")
		for i := range submitCount {
			key := fmt.Sprint("key-", i)
			for _, submit := range [][]string{
				{formatOneRowBatch("m", key), "Idempotency-Key", key},
				{formatOneRowBatch("m", key), "Idempotency-Key", key}, // a sender that missed the acknowledgement
				{formatOneRowBatch("m", "keyless")},
				{`{"requests":[]}`, "Idempotency-Key", "bad-" + key},
			} {
				harness.AssertEqual(t, "acknowledged", ann.request("submit", submit[0], submit[1:]...).Get("seq").Exists(), true)
			}
		}
		f.Options.Args = slices.Delete(f.Options.Args, len(f.Options.Args)-2, len(f.Options.Args))
		// Each kill follows the first progress, while other submits are being processed.
		for kills, createdIDs := 0, 0; kills < 3 && createdIDs < 2*submitCount; kills++ {
			f.Restart()
			before := createdIDs
			harness.WaitUntil(t, "more batches", func() bool {
				createdIDs = int(gjson.Get(f.As(getKeySecret("ann")).Get("/v1/batches?limit=100"), "data.#").Int())
				return createdIDs > before
			})
			t.Logf("killed at %d batches", createdIDs)
		}
		f.Restart()

		ann = f.connectAs(t, "ann")
		for i := range submitCount {
			key := fmt.Sprint("key-", i)
			ann.http.CheckSucceeded(harness.Must(ann.WaitForKey(ann.ctx, key))(t).ID, []string{key})
			harness.AssertEqual(t, "a bad one", harness.Must(ann.WaitForKey(ann.ctx, "bad-"+key))(t).Status, client.Failed)
		}
		harness.WaitUntil(
			t,
			"the rest",
			func() bool { return ann.batchCount() >= 2*submitCount && len(ann.listFailedIDs()) >= submitCount },
		)
		if isExternal {
			f.awaitNoSubmits(t, "red")
		}
		harness.AssertEqual(t, "batches", ann.batchCount(), 2*submitCount)
		harness.AssertEqual(t, "rejections", len(ann.listFailedIDs()), submitCount)
	})
}

func TestInvalidSubmitIsRejectedOnceAndBlocksNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true, nil)
	ann := f.connectAs(t, "ann")
	live := ann.subscribe("barge.v1.events.*.batch.failed")
	invalidSubmits := [][]string{
		{""},
		{"", "Status", "404"},
		{"", "Status", "100", "Description", "Idle Heartbeat"},
		{"\xff\x00"},
		{"[]"},
		{`{"requests":`},
		{strings.Repeat("[", 1_000_000)},
		{`{"input_file_id":"file-none"}`},
		{`{"requests":[{"prompt":"no model"}]}`},
	}
	const rounds = 5 // more submits than ingest processes at once
	for round := range rounds {
		for i, submit := range invalidSubmits {
			ann.request("submit", submit[0], append(submit[1:], "Idempotency-Key", fmt.Sprintf("bad %d.%d *", round, i))...)
		}
	}
	harness.RequireNoError(t, ann.Submit(ann.ctx, newBatch("good", "a")))
	ann.http.CheckSucceeded(harness.Must(ann.WaitForKey(ann.ctx, "good"))(t).ID, []string{"a"})

	for range rounds * len(invalidSubmits) {
		event := gjson.GetBytes(ann.nextMessage(live).Data, "data")
		rejected := harness.Must(ann.Find(ann.ctx, event.Get("idempotency_key").Str))(t)
		harness.AssertEqual(t, "id", rejected.ID, event.Get("id").Str)
		harness.AssertEqual(t, "reason", rejected.Errors.Data[0].Code, event.Get("errors.data.0.code").Str)
		harness.AssertEqual(t, "by its id", harness.Must(ann.Get(ann.ctx, rejected.ID))(t).Status, client.Failed)
	}
	f.awaitNoSubmits(t, "red")
	harness.AssertEqual(t, "rejections", len(ann.listFailedIDs()), rounds*len(invalidSubmits))

	corrected := harness.Must(ann.Create(ann.ctx, newBatch("bad 0.0 *", "b")))(t)
	harness.AssertEqual(
		t,
		"the batch under a rejected submit's key",
		harness.Must(ann.Find(ann.ctx, "bad 0.0 *"))(t).ID,
		corrected.ID,
	)
}

func TestSubmitIsRetriedAfterTransientFailure(t *testing.T) {
	skipWithoutSIGHUP(t)
	t.Parallel()
	f := newFixture(t, false, nil)
	// New input requires all of min_free_disk, and readiness only half of it.
	reserve := harness.Must(disk.Usage(f.Options.DataDir))(t).Free * 3 / 2
	f.reloadBarge(t, workspacesConfig+fmt.Sprintf("limits: {min_free_disk: %d}\n", reserve))
	f.Restart()
	ann := f.connectAs(t, "ann")
	harness.AssertEqual(t, "a create", ann.request("batches.create", formatOneRowBatch("m", "a")).status, "507")
	harness.RequireNoError(t, ann.Submit(ann.ctx, newBatch("retried", "a")))
	harness.WaitUntil(t, "a second attempt", func() bool { return strings.Count(f.Stderr(), "will be tried again") >= 2 })

	f.reloadBarge(t, workspacesConfig)
	f.Restart()
	ann = f.connectAs(t, "ann")
	ann.http.CheckSucceeded(harness.Must(ann.WaitForKey(ann.ctx, "retried"))(t).ID, []string{"a"})
	harness.AssertEqual(t, "rejections", len(ann.listFailedIDs()), 0)
}
