// Package cronrun creates a run of each template at each of its ticks, and pauses
// a template that the configuration no longer allows.
package cronrun

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/scheduler/internal/timerqueue"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/cron"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/store"
)

const (
	// capacityRetryInterval is how often a tick that is due is retried while the disk or its workspace is full.
	capacityRetryInterval = 5 * time.Second
	// maxClockSkew is the time by which the clock may go back without a tick being run again.
	maxClockSkew = 5 * time.Minute
)

// Runner creates the runs of templates.
type Runner struct {
	config  *config.Live
	store   *store.Store
	creator *admission.Creator
	log     *slog.Logger
}

// NewRunner returns a Runner for the templates in records. It checks their keys again when cfg is reloaded.
func NewRunner(cfg *config.Live, records *store.Store, creator *admission.Creator, log *slog.Logger) *Runner {
	return &Runner{config: cfg, store: records, creator: creator, log: log}
}

// Run calls Tick for each template when it is due, until ctx ends or a NATS request fails.
func (r *Runner) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.watchKeys(ctx) })
	tasks.Go(func() error {
		return timerqueue.Run(ctx, r.store.Catalog, timerqueue.Task{
			GetDueTime: r.getDueTime,
			Run:        func(ctx context.Context, id string) error { return r.Tick(ctx, id, time.Now()) },
		})
	})
	return tasks.Wait()
}

// getDueTime returns when Tick next has work for template, or zero for never.
func (r *Runner) getDueTime(template *batch.Record) time.Time {
	dueAt := template.NextTick()
	if r.hasPendingRun(template) {
		dueAt = template.CreatedAt
	}
	now := time.Now()
	if isTickMissed(template, now) {
		dueAt = now
	}
	if dueAt.IsZero() || dueAt.After(now) {
		return dueAt
	}
	if err := r.creator.CheckRunCapacity(template); err != nil {
		r.log.Warn("postponing a template's run", "template", template.ID, "error", err)
		return now.Add(capacityRetryInterval)
	}
	return dueAt
}

// isTickMissed reports whether template's next run is after its next tick, because a clock that was ahead set it.
func isTickMissed(template *batch.Record, now time.Time) bool {
	dueAt := template.NextTick()
	return dueAt.After(now) && dueAt.After(cron.NextRunAt(template.Schedule, now.Add(maxClockSkew)))
}

// hasPendingRun reports whether template's LastRunID is of a run that the catalog does not have.
func (r *Runner) hasPendingRun(template *batch.Record) bool {
	schedule := template.Schedule
	return schedule != nil && schedule.LastRunID != "" && r.store.Catalog.Batch(schedule.LastRunID) == nil
}

// Tick consumes the tick of the template id that is due at now, if any, and creates its run. Concurrent calls, and
// a crash at any step, still yield one run for each tick. While the disk or the workspace is full, the run stays due.
func (r *Runner) Tick(ctx context.Context, id string, now time.Time) error {
	if r.creator.CheckDisk() != nil {
		return nil //nolint:nilerr // an error would also restart retention, which frees the disk
	}
	err := r.updateTemplate(ctx, id, now, r.consumeTick)
	if err == nil {
		err = r.updateTemplate(ctx, id, now, r.createPendingRun)
	}
	if admission.IsLackOfCapacity(err) {
		return nil
	}
	return err
}

// updateTemplate stores the changes of step. If step panics, it pauses the template instead.
func (r *Runner) updateTemplate(
	ctx context.Context,
	id string,
	now time.Time,
	step func(context.Context, *batch.Record, time.Time) error,
) error {
	_, err := r.store.Batches.Update(ctx, id, func(template *batch.Record) error {
		err := panics.Catch(func() error { return step(ctx, template, now) })
		if !errors.Is(err, panics.ErrRecovered) {
			return err
		}
		if r.hasPendingRun(template) {
			template.Schedule.LastRunID = ""
		}
		return r.pauseTemplate(template, err, now)
	})
	return err
}

// consumeTick advances template's schedule past now and, unless the tick is skipped, assigns the id of its run.
func (r *Runner) consumeTick(ctx context.Context, template *batch.Record, now time.Time) error {
	if template.Schedule == nil { // it was deleted concurrently
		return nil
	}
	if isTickMissed(template, now) {
		r.log.Warn("rescheduling a template, because the clock went back",
			"template", template.ID, "next_run_at", template.Schedule.NextRunAt)
		template.Schedule.NextRunAt = cron.NextRunAt(template.Schedule, now)
	}
	// The last run must exist before its id is replaced.
	if err := r.createPendingRun(ctx, template, now); err != nil {
		return err
	}
	runID := ids.Batch.New()
	if template.Schedule.SkipIfRunning {
		if err := r.store.Catalog.Sync(ctx); err != nil {
			return err
		}
		isRun := func(record *batch.Record) bool { return record.TemplateID == template.ID }
		if slices.ContainsFunc(r.store.Catalog.AllActive(), isRun) {
			runID = ""
		}
	}
	template.Tick(runID, now, cron.NextRunAt(template.Schedule, now))
	return nil
}

// createPendingRun creates the run with template's LastRunID, as a create by the template's key. If the run is
// rejected, it clears LastRunID and pauses template instead, which the caller must store.
func (r *Runner) createPendingRun(ctx context.Context, template *batch.Record, now time.Time) error {
	if !r.hasPendingRun(template) {
		return nil
	}
	owner, err := r.creator.FindOwner(ctx, template)
	if err == nil {
		run := template.NewRun()
		run.ID = template.Schedule.LastRunID
		err = r.creator.Create(ctx, admission.Request{Caller: owner, Record: &run, StartTime: now})
	}
	switch {
	case admission.IsRejection(err) && !admission.IsLackOfCapacity(err):
		template.Schedule.LastRunID = ""
		return r.pauseTemplate(template, err, now)
	case errors.Is(err, store.ErrExists):
		return nil
	}
	return err
}

// pauseTemplate sets rejection as the pause reason, unless template was cancelled.
func (r *Runner) pauseTemplate(template *batch.Record, rejection error, now time.Time) error {
	if template.Status != batch.Scheduled {
		return nil
	}
	r.log.Warn("pausing a template", "template", template.ID, "workspace", template.Workspace, "reason", rejection)
	reason := "Barge paused this template, because it cannot create a run. " + rejection.Error()
	return template.PauseWithReason(reason, now)
}
