// Package timerqueue runs a task for each unended batch, at a time that its record determines.
package timerqueue

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/store"
)

const (
	// maxSleep bounds how late a task runs after the machine was suspended: timers
	// use the monotonic clock, which stops meanwhile, and records have wall times.
	maxSleep           = 10 * time.Second
	maxConcurrentTasks = 16
)

// Task is work to do for a batch at a certain time.
type Task struct {
	// GetDueTime returns when to call Run for a batch, or zero for never. It is called again when the record changes.
	GetDueTime func(*batch.Record) time.Time
	// Run must move the due time into the future or clear it, and must tolerate a record that has changed since.
	Run func(ctx context.Context, id string) error
}

type queue struct {
	task       Task
	catalog    *store.Catalog
	dueTimes   map[string]time.Time // by batch id
	nextWakeAt time.Time            // not after any of dueTimes
	lastWakeAt time.Time            // by the wall clock
}

// Run runs task for each batch in catalog when it is due, until ctx ends or task fails.
func Run(ctx context.Context, catalog *store.Catalog, task Task) error {
	changes := catalog.Subscribe()
	defer changes.Close()
	q := &queue{task: task, catalog: catalog, dueTimes: map[string]time.Time{}, nextWakeAt: time.Now().Add(maxSleep)}
	q.lastWakeAt = time.Now().Round(0)
	timer := time.NewTimer(maxSleep)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changes.Ready:
			for _, record := range changes.Take() {
				q.updateDueTime(record.ID)
			}
		case <-timer.C:
			if err := q.runDueTasks(ctx); err != nil {
				return err
			}
		}
		timer.Reset(time.Until(q.nextWakeAt))
	}
}

func (q *queue) updateDueTime(id string) {
	delete(q.dueTimes, id)
	record := q.catalog.Active(id)
	if record == nil {
		return
	}
	if dueAt := q.task.GetDueTime(record); !dueAt.IsZero() {
		q.dueTimes[id] = dueAt
		q.scheduleWake(dueAt)
	}
}

// scheduleWake moves nextWakeAt to wakeAt, if that is earlier.
func (q *queue) scheduleWake(wakeAt time.Time) {
	if wakeAt.Before(q.nextWakeAt) {
		q.nextWakeAt = wakeAt
	}
}

func (q *queue) runDueTasks(ctx context.Context) error {
	now := time.Now()
	q.nextWakeAt = now.Add(maxSleep)
	if now.Before(q.lastWakeAt) { // the clock went back, and due times may depend on it
		for _, record := range q.catalog.AllActive() {
			q.updateDueTime(record.ID)
		}
		now = time.Now()
	}
	q.lastWakeAt = now.Round(0)
	var dueIDs []string
	var tasks errgroup.Group
	tasks.SetLimit(maxConcurrentTasks)
	for id, dueAt := range q.dueTimes {
		if now.Before(dueAt) {
			q.scheduleWake(dueAt)
			continue
		}
		dueIDs = append(dueIDs, id)
		tasks.Go(func() error { return q.task.Run(ctx, id) })
	}
	if err := tasks.Wait(); err != nil || dueIDs == nil {
		return err
	}
	err := q.catalog.Sync(ctx) // a stale record would make its task due again
	for _, id := range dueIDs {
		q.updateDueTime(id)
	}
	return err
}
