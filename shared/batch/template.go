package batch

import (
	"time"
)

// Schedule makes a record a template, which never runs itself.
type Schedule struct {
	Cron          string    `json:"cron"`
	Timezone      string    `json:"timezone"`
	SkipIfRunning bool      `json:"skip_if_running,omitzero"`
	NextRunAt     time.Time `json:"next_run_at,omitzero"`
	// LastRunID is written before that run is, in the same step that consumes
	// the tick. A scheduler that finds the run missing creates it, so each tick has one run.
	LastRunID string `json:"last_run_id,omitzero"`
}

// NextTick returns when a template is next due, or zero if it is not.
func (r *Record) NextTick() time.Time {
	if r.Status != Scheduled || r.IsPaused() {
		return time.Time{}
	}
	return r.Schedule.NextRunAt
}

// Tick consumes a tick that is due, and records the id of its run. An empty runID skips it.
// nextRunAt is the first tick after now.
func (r *Record) Tick(runID string, now, nextRunAt time.Time) {
	if due := r.NextTick(); due.IsZero() || now.Before(due) {
		return
	}
	r.Schedule.NextRunAt = nextRunAt
	if runID != "" {
		r.Schedule.LastRunID = runID
	}
}

// NewRun returns a run of the template, on the same stored rows. It has no
// id, and has not started.
func (r *Record) NewRun() Record {
	run := Record{Workspace: r.Workspace, Key: r.Key, TemplateID: r.ID, Input: r.Input, Settings: r.Settings}
	run.OwnsInputFile = false
	run.Reuse = r.Reuse
	run.HasNoIdempotencyKey = true
	return run
}
