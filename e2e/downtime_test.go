package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/tidwall/sjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// setStoredField changes one field of a batch's record while Barge is stopped. Tests use it to move timestamps
// into the past.
func setStoredField(t *testing.T, natsURL, batchID, field, value string) {
	t.Helper()
	records := harness.Must(harness.JetStream(t, natsURL).KeyValue(t.Context(), "BARGE_RECORDS"))(t)
	entry := harness.Must(records.Get(t.Context(), "batch."+batchID))(t)
	changed := harness.Must(sjson.SetBytes(entry.Value(), field, value))(t)
	harness.Must(records.Update(t.Context(), entry.Key(), changed, entry.Revision()))(t)
}

func TestOnlyMonthlyBudgetResets(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: fake.Always(newUsageReply(1_000_000, 0, 1))}) // a dollar a row
	natsURL := harness.StartNATS(t).ClientURL()
	server := harness.Serve(t, harness.Options{Args: []string{"--nats", natsURL}, Config: formatConfig(upstream, "",
		"models: [{name: m, upstream: main, price: {input: 1}}]",
		"workspaces:",
		"  red: {budget_usd: 1, budget_period: month, keys: [{name: monthly, key: "+redKey+"}]}",
		"  blue: {budget_usd: 1, keys: [{name: total, key: "+blueKey+"}]}",
	)})
	spentBatch := map[string]string{}
	blocked := map[string]string{}
	for key, name := range map[string]string{redKey: "red", blueKey: "blue"} {
		client := server.As(key)
		spentBatch[key] = client.AwaitStatus(client.Create(harness.Inline(harness.Model, name+"-spender")).ID, "completed").ID
		blocked[key] = client.Create(harness.Inline(harness.Model, name+"-blocked")).ID
		client.AwaitWaiting(blocked[key], "budget")
	}

	server.Stop()
	now := time.Now().UTC()
	endOfLastMonth := now.AddDate(0, 0, -now.Day()).Format(time.DateOnly)
	for _, id := range spentBatch {
		setStoredField(t, natsURL, id, "spend.0.day", endOfLastMonth)
	}
	server.Restart()

	red := server.As(redKey)
	blue := server.As(blueKey)
	red.CheckSucceeded(blocked[redKey], []string{"red-blocked"})
	harness.AssertEqual(t, "spent this month", getSpentCents(red), 100)
	red.AwaitWaiting(red.Create(harness.Inline(harness.Model, "red-late")).ID, "budget")
	blue.AwaitWaiting(blocked[blueKey], "budget")
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 3)
	harness.AssertEqual(
		t,
		"last month's usage",
		red.DoOK(http.MethodGet, "/v1/usage?from="+endOfLastMonth+"&to="+endOfLastMonth, nil).Get("data.#.cost_usd").Raw,
		"[1]",
	)
}

func TestMissedTicksCreateOneRun(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{})
	natsURL := harness.StartNATS(t).ClientURL()
	server := harness.Serve(t, harness.Options{Upstream: upstream.URL, Args: []string{"--nats", natsURL}})
	body := harness.Inline(harness.Model, "row")
	body.Cron = yearlyCron
	template := server.Create(body)
	nextRun := template.Get("next_run_at").Int()

	server.Stop()
	setStoredField(
		t,
		natsURL,
		template.ID,
		"schedule.next_run_at",
		time.Unix(nextRun, 0).UTC().AddDate(-5, 0, 0).Format(time.RFC3339),
	)
	server.Restart()

	harness.WaitUntil(t, "a run", func() bool { return len(listRuns(server.Client, template.ID)) > 0 })
	server.CheckSucceeded(listRuns(server.Client, template.ID)[0], []string{"row"})
	// No further run can be created once next_run_at is in the future.
	harness.AssertEqual(t, "the next tick", server.Batch(template.ID).Get("next_run_at").Int(), nextRun)
	harness.AssertEqual(t, "runs for five missed ticks", len(listRuns(server.Client, template.ID)), 1)
}
