package backlog

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

var noon = time.Date(2027, time.January, 9, 12, 0, 0, 0, time.UTC)

// newConfig routes each of the models gpu, night and provider to the upstream of that name.
func newConfig(t testing.TB) *config.Config {
	cfg := config.Default()
	for _, name := range []string{"gpu", "night", "provider"} {
		cfg.Upstreams[name] = config.NewUpstream(name, config.TypeOpenAI)
		cfg.Models = append(cfg.Models, config.Model{Name: name, Upstream: name})
	}
	window, err := config.ParseActiveWindow("22:00-06:00")
	if err != nil {
		t.Fatal(err)
	}
	cfg.Upstreams["night"].ActiveHours = config.ActiveHours{window}
	return cfg
}

// newRecord returns a batch that is an hour old, with 10 rows of 400 bytes for each model.
func newRecord(models ...string) *batch.Record {
	record := &batch.Record{Total: 10 * len(models), Lines: batch.BlobRef{Bytes: int64(4000 * len(models))}}
	for _, model := range models {
		record.Models = append(record.Models, batch.ModelUse{Name: model, Rows: 10})
	}
	record.Start(noon.Add(-time.Hour))
	return record
}

func isOverBudget(record *batch.Record) bool { return record.Workspace == "over-budget" }

// assertBacklog compares the series that have rows, as "ROWS INPUT_TOKENS OUTPUT_TOKENS" by "UPSTREAM/STATUS".
func assertBacklog(t *testing.T, record *batch.Record, expected map[string]string) {
	t.Helper()
	actual := map[string]string{}
	for key, sum := range sumBacklog(newConfig(t), []*batch.Record{record}, isOverBudget, noon) {
		if sum != (series{}) {
			actual[key.upstream+"/"+string(key.status)] = fmt.Sprint(sum.rowCount, sum.inputTokens, sum.outputTokens)
		}
	}
	if !maps.Equal(actual, expected) {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}

func TestStatusSaysWhetherAReplicaWouldRunTheRows(t *testing.T) {
	record := newRecord("gpu", "night", "unrouted")
	const rows = "10 1000 0"
	assertBacklog(t, record, map[string]string{"gpu/running": rows, "night/inactive_hours": rows, "/running": rows})
	record.Workspace = "over-budget"
	assertBacklog(t, record, map[string]string{"gpu/budget": rows, "night/budget": rows, "/budget": rows})
	record.PausedAt = noon
	assertBacklog(t, record, map[string]string{"gpu/paused": rows, "night/paused": rows, "/paused": rows})
}

func TestRowsThatWillNotRunAreNotCounted(t *testing.T) {
	for _, change := range []func(*batch.Record){
		func(r *batch.Record) { r.Status = batch.Scheduled },
		func(r *batch.Record) { r.FinalStatus = batch.Cancelled },
		func(r *batch.Record) { r.ExpiresAt = noon },
		func(r *batch.Record) { r.Succeeded = r.Total },
	} {
		record := newRecord("gpu")
		change(record)
		assertBacklog(t, record, nil)
	}
}

func TestTokensFollowTheUsageOfEachModel(t *testing.T) {
	record := newRecord("gpu", "provider")
	record.Succeeded = 4
	record.ByModel = []batch.ModelTotals{{DoneCount: 4}, {}}
	record.Spend = []batch.Spend{
		{Day: "2027-01-08", Model: "gpu", Rows: 1, Usage: batch.Usage{Input: 20, Output: 500}},
		{Day: "2027-01-09", Model: "gpu", Rows: 3, Usage: batch.Usage{Input: 60, Output: 300}},
	}
	assertBacklog(t, record, map[string]string{"gpu/running": "6 120 1200", "provider/running": "10 1000 0"})
}

func TestNativeRowsMoveToTheFallbackThatTheyWereTransferredTo(t *testing.T) {
	record := newRecord("provider")
	record.Native = &batch.Native{Models: []string{"provider"}, ProxyRowCounts: map[string]int{"provider": 2, "gpu": 5}}
	record.Succeeded = 1
	record.Spend = []batch.Spend{{Model: "gpu", Rows: 1}}
	assertBacklog(t, record, map[string]string{"gpu/running": "4 400 0", "provider/running": "5 500 0"})
	sums := sumBacklog(newConfig(t), []*batch.Record{record}, isOverBudget, noon)
	for upstream, expected := range map[string]int{"gpu": 0, "provider": 5} {
		if actual := sums[seriesKey{upstream: upstream, status: statusRunning}].nativeRowCount; actual != expected {
			t.Errorf("%s has %d native rows, expected %d", upstream, actual, expected)
		}
	}
}

func TestNearestDeadlineIgnoresBatchesWithoutRowsForTheUpstream(t *testing.T) {
	records := []*batch.Record{newRecord("gpu"), newRecord("gpu"), newRecord("gpu"), newRecord("gpu", "provider")}
	records[0].ExpiresAt = noon.Add(3 * time.Hour)
	records[1].ExpiresAt = noon.Add(2 * time.Hour)
	records[3].ExpiresAt = noon.Add(time.Hour)
	records[3].Succeeded = 10
	records[3].ByModel = []batch.ModelTotals{{DoneCount: 10}, {}}
	sums := sumBacklog(newConfig(t), records, isOverBudget, noon)
	for upstream, expected := range map[string]time.Duration{"gpu": 2 * time.Hour, "provider": time.Hour} {
		if actual := sums[seriesKey{upstream: upstream, status: statusRunning}].nearestDeadline.Sub(
			noon,
		); actual != expected {
			t.Errorf("%s: the deadline is in %v, expected %v", upstream, actual, expected)
		}
	}
}

func BenchmarkSumBacklogOf10000Batches(b *testing.B) {
	cfg := newConfig(b)
	records := make([]*batch.Record, 10_000)
	for i := range records {
		records[i] = newRecord("gpu", "night")
		records[i].Spend = []batch.Spend{{Model: "gpu", Rows: 1, Usage: batch.Usage{Input: 1}}}
	}
	for b.Loop() {
		sumBacklog(cfg, records, isOverBudget, noon)
	}
}
