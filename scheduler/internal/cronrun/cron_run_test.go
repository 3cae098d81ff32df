package cronrun_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/scheduler"
	"github.com/barge/barge/scheduler/internal/cronrun"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/cron"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

var must = servicetest.Must

// fixture is a stored template.
type fixture struct {
	*testing.T
	env *service.Env
	id  string
}

func newTemplate(t *testing.T, schedule batch.Schedule, created time.Time) fixture {
	env := servicetest.NewEnv(t, config.Default())
	record := &batch.Record{ID: ids.Batch.New(), Schedule: &schedule, Priority: 7, CompletionWindow: "1h"}
	record.Start(created)
	record.Schedule.NextRunAt = cron.NextRunAt(record.Schedule, created)
	must(t, env.Store.Batches.Create(t.Context(), record.ID, record))
	return fixture{T: t, env: env, id: record.ID}
}

func (t fixture) newRunner() *cronrun.Runner {
	env := t.env
	creator := &admission.Creator{
		Config: env.Config, Store: env.Store, Budget: env.Budget, Disk: env.Disk, Telemetry: env.Telemetry,
		RPC: env.RPC, IsEmbedded: true,
	}
	return cronrun.NewRunner(env.Config, env.Store, creator, env.Log)
}

func (t fixture) updateTemplate(update func(*batch.Record)) {
	_, err := t.env.Store.Batches.Update(t.Context(), t.id, func(r *batch.Record) error {
		update(r)
		return nil
	})
	must(t, err)
}

func (t fixture) listRuns() (runs []*batch.Record) {
	must(t, t.env.Store.Catalog.Sync(t.Context()))
	for _, r := range t.env.Store.Catalog.AllActive() {
		if r.TemplateID == t.id {
			runs = append(runs, r)
		}
	}
	return runs
}

// tickAndExpectRuns calls Tick from three goroutines, and checks the number of unended runs.
func (t fixture) tickAndExpectRuns(now time.Time, expectedRunCount int) {
	t.Helper()
	var schedulers sync.WaitGroup
	for range 3 {
		schedulers.Go(func() {
			if err := t.newRunner().Tick(t.Context(), t.id, now); err != nil {
				t.Error(err)
			}
		})
	}
	schedulers.Wait()
	if len(t.listRuns()) != expectedRunCount {
		t.Fatalf("at %v there are %d runs, expected %d", now, len(t.listRuns()), expectedRunCount)
	}
}

var noon = time.Date(2027, 11, 6, 12, 0, 30, 0, time.UTC)

func TestEachTickCreatesOneRunAndMissedTicksCreateOne(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "* * * * *"}, noon)
	template.tickAndExpectRuns(noon.Add(29*time.Second), 0)
	template.tickAndExpectRuns(noon.Add(30*time.Second), 1)
	template.tickAndExpectRuns(noon.Add(89*time.Second), 1)
	run := template.listRuns()[0]
	if run.Priority != 7 || run.Status != batch.InProgress ||
		!run.ExpiresAt.Equal(noon.Add(time.Hour+30*time.Second)) {
		t.Errorf("got %+v, expected a running batch with priority 7 and a window of 1h", run)
	}
	template.tickAndExpectRuns(noon.Add(72*time.Hour), 2)
	template.tickAndExpectRuns(noon.Add(72*time.Hour+time.Second), 2)
}

func TestRepeatedHourCreatesOneRun(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "30 1 * * *", Timezone: "America/New_York"}, noon)
	first := time.Date(2027, 11, 7, 5, 30, 0, 0, time.UTC)
	template.tickAndExpectRuns(first, 1)
	template.tickAndExpectRuns(first.Add(time.Hour), 1)
	template.tickAndExpectRuns(first.Add(25*time.Hour), 2)
}

func TestTicksWhilePausedAreSkipped(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "0 * * * *"}, noon)
	template.updateTemplate(func(r *batch.Record) { must(t, r.Pause(noon)) })
	template.tickAndExpectRuns(noon.Add(time.Hour), 0)
	resumedAt := noon.Add(90 * time.Minute)
	template.updateTemplate(func(r *batch.Record) { r.Resume(resumedAt, cron.NextRunAt(r.Schedule, resumedAt)) })
	template.tickAndExpectRuns(noon.Add(91*time.Minute), 0)
	template.tickAndExpectRuns(noon.Add(2*time.Hour), 1)
	template.updateTemplate(func(r *batch.Record) { must(t, r.Cancel(noon)) })
	template.tickAndExpectRuns(noon.Add(3*time.Hour), 1)
}

func TestSkipIfRunningSkipsTickWhileRunIsActive(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "0 * * * *", SkipIfRunning: true}, noon)
	template.tickAndExpectRuns(noon.Add(time.Hour), 1)
	template.tickAndExpectRuns(noon.Add(2*time.Hour), 1)
	_, err := template.env.Store.Batches.Update(t.Context(), template.listRuns()[0].ID, func(r *batch.Record) error {
		r.End(batch.Totals{}, "", "", noon)
		return nil
	})
	must(t, err)
	template.tickAndExpectRuns(noon.Add(2*time.Hour+time.Minute), 0)
	template.tickAndExpectRuns(noon.Add(3*time.Hour), 1)
}

func TestSchedulerCreatesPendingRunAfterCrash(t *testing.T) {
	longAgo := time.Now().AddDate(-3, 0, 0)
	pendingRunID := ids.Batch.New()
	template := newTemplate(t, batch.Schedule{Cron: "0 0 1 1 *"}, longAgo)
	template.updateTemplate(func(r *batch.Record) {
		r.Tick(pendingRunID, longAgo.AddDate(1, 0, 1), cron.NextRunAt(r.Schedule, longAgo.AddDate(1, 0, 1)))
	})
	servicetest.Start(t, template.env, scheduler.Run)
	servicetest.WaitUntil(t, "the pending run and one for the missed ticks exist", func() bool {
		return len(template.listRuns()) == 2 && template.env.Store.Catalog.Active(pendingRunID) != nil
	})
}

func TestPanicPausesTemplate(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "* * * * *"}, noon)
	env := template.env
	creator := &admission.Creator{Disk: env.Disk} // it panics at the first use of another dependency
	must(t, cronrun.NewRunner(env.Config, env.Store, creator, env.Log).Tick(t.Context(), template.id, noon.Add(time.Hour)))
	record := template.getRecord()
	if !strings.Contains(record.PauseReason, "internal error") || record.Schedule.LastRunID != "" {
		t.Errorf("the pause reason is %q and the pending run %q, expected the panic and no run",
			record.PauseReason, record.Schedule.LastRunID)
	}
}

func TestTemplateTicksAfterClockWasAhead(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "* * * * *"}, noon)
	template.tickAndExpectRuns(noon.Add(time.Minute), 1)
	template.tickAndExpectRuns(noon.Add(20*time.Second), 1) // a small step back repeats no tick
	template.tickAndExpectRuns(noon.Add(time.Minute), 1)
	template.tickAndExpectRuns(noon.AddDate(0, 0, 30), 2)
	template.tickAndExpectRuns(noon.Add(2*time.Minute), 2)
	template.tickAndExpectRuns(noon.Add(3*time.Minute), 3)
}

func TestSchedulerReschedulesTemplateFromClockThatWasAhead(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "0 0 * * *"}, time.Now().AddDate(0, 0, 30))
	servicetest.Start(t, template.env, scheduler.Run)
	servicetest.WaitUntil(t, "the next run is within two days", func() bool {
		return time.Until(template.getRecord().Schedule.NextRunAt) < 48*time.Hour
	})
}
