package e2e_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// yearlyCron is a schedule whose next tick is six months away.
var yearlyCron = fmt.Sprintf("0 0 1 %d *", time.Now().AddDate(0, 6, 0).Month())

func listRuns(client *harness.Client, template string) []string {
	return listIDs(client, "/v1/batches?template_id="+template)
}

// Cron has no unit below a minute, so every case here shares one real tick.
func TestTickCreatesExactlyOneRun(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: replyToRows(hangingReply, "busy")})
	run := newServiceStarter(t, formatConfig(upstream, ""))
	live := run(allButExecutor + ",executor")
	run("scheduler")
	down := harness.Serve(t, harness.Options{Upstream: upstream.URL})

	tick := time.Now().Add(time.Minute + 15*time.Second).Truncate(time.Minute)
	local := tick.In(time.FixedZone("", 5*3600+1800))
	template := func(client *harness.Client, row string, skip bool) string {
		batch := client.Create(fields{
			"model":           "m",
			"requests":        harness.Inline("", row).Requests,
			"priority":        3,
			"metadata":        fields{"job": row},
			"cron":            fmt.Sprintf("%d %d * * *", local.Minute(), local.Hour()),
			"timezone":        "Asia/Kolkata",
			"skip_if_running": skip,
		})
		harness.AssertEqual(t, "next_run_at", batch.Get("next_run_at").Int(), tick.Unix())
		return batch.ID
	}
	missed := template(down.Client, "missed", false)
	down.Kill()
	paused := template(live.Client, "paused", false)
	cancelled := template(live.Client, "cancelled", false)
	busy := template(live.Client, "busy", true)
	live.Act(paused, "pause")
	live.Act(cancelled, "cancel")
	unfinished := live.Act(busy, "run").ID
	plain := template(live.Client, "plain", false)

	time.Sleep(time.Until(tick))
	down.Restart()
	for id, server := range map[string]*harness.Server{plain: live, missed: down} {
		harness.WaitUntil(t, "a run", func() bool { return len(listRuns(server.Client, id)) > 0 })
		row := server.Batch(id).Get("metadata.job").Str
		outcome := server.CheckSucceeded(listRuns(server.Client, id)[0], []string{row})
		harness.AssertEqual(
			t,
			"the run",
			outcome.Get("[template_id,priority,metadata.job]").Raw,
			fmt.Sprintf("[%q,3,%q]", id, row),
		)
		harness.AssertEqual(t, "the run is not early", outcome.Get("created_at").Int() >= tick.Unix(), true)
	}
	live.Await(
		busy,
		"the tick to be skipped",
		func(b harness.Batch) bool { return b.Get("next_run_at").Int() > tick.Unix() },
	)
	live.Act(paused, "resume") // does not run the missed tick
	down.Restart()
	runBarrierBatch(live.Client)
	runBarrierBatch(down.Client)

	harness.AssertEqual(t, "runs with two schedulers", len(listRuns(live.Client, plain)), 1)
	harness.AssertEqual(t, "runs after downtime and a crash", len(listRuns(down.Client, missed)), 1)
	harness.AssertEqualSlices(t, "runs of a busy template", listRuns(live.Client, busy), []string{unfinished})
	harness.AssertEqualSlices(t, "runs while paused", listRuns(live.Client, paused), nil)
	harness.AssertEqualSlices(t, "runs once cancelled", listRuns(live.Client, cancelled), nil)
	harness.AssertEqual(t, "the next tick", live.Batch(plain).Get("next_run_at").Int(), tick.Add(24*time.Hour).Unix())
}

func TestTemplateRunsOnlyWhenTriggered(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, nil)
	ids := harness.IDs("row", 20)
	file := server.Upload("rows.jsonl", generateLargeRows(ids, 16<<10))
	template := server.Create(harness.NewBatch{InputFileID: file, Cron: yearlyCron, Window: "1h"})
	harness.AssertEqual(
		t,
		"status and expiry",
		template.Get("[status,expires_at,timezone]").Raw,
		`["scheduled",null,"UTC"]`,
	)
	harness.AssertEqualSlices(
		t,
		"templates",
		listIDs(server.Client, "/v1/batches?status=scheduled"),
		[]string{template.ID},
	)

	// The template's rows survive the deletion of the file, a crash, and the deletion of a run.
	server.DoOK(http.MethodDelete, "/v1/files/"+file, nil)
	for range 2 {
		server.Restart()
		run := server.CheckSucceeded(server.Act(template.ID, "run").ID, ids)
		harness.AssertEqual(t, "the run's lifetime", run.Get("expires_at").Int()-run.Get("created_at").Int(), 3600)
		harness.AssertEqualSlices(t, "runs", listRuns(server.Client, template.ID), []string{run.ID})
		server.DoOK(http.MethodDelete, "/v1/batches/"+run.ID, nil)
	}
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 2*len(ids))

	server.Act(template.ID, "pause")
	server.Restart()
	harness.AssertEqual(t, "next run while paused", server.Batch(template.ID).Get("next_run_at").Raw, "null")
	harness.AssertEqual(
		t,
		"next run once resumed",
		server.Act(template.ID, "resume").Get("next_run_at").Int(),
		template.Get("next_run_at").Int(),
	)
	harness.AssertEqual(t, "status", server.Act(template.ID, "cancel").Status, "cancelled")
	assertRejected(t, server.Do(http.MethodPost, "/v1/batches/"+template.ID+"/run", nil), http.StatusConflict)
}

func TestInvalidScheduleIsRejectedWithReason(t *testing.T) {
	t.Parallel()
	_, server := startServer(t, nil)
	for _, c := range []struct{ cron, zone, cause string }{
		{"61 * * * *", "", "61"},
		{"* * * * * *", "", "fields"},
		{"0 0 30 2 *", "", "never"},
		{"0 9 * * *", "Mars/Olympus", "Mars/Olympus"},
		{"", "Europe/Oslo", "cron"},
	} {
		body := harness.Inline(harness.Model, "a")
		body.Cron = c.cron
		body.Timezone = c.zone
		assertRejected(t, tryCreate(server.Client, body), http.StatusBadRequest, c.cause)
	}
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), nil)
}
