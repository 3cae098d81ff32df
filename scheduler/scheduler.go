// Package scheduler is the service for timed work: cron runs, deadlines and
// retention. Only the leader among its processes is active.
package scheduler

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/scheduler/internal/cronrun"
	"github.com/barge/barge/scheduler/internal/deadline"
	"github.com/barge/barge/scheduler/internal/retention"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/service"
)

// Run is a service.Run.
func Run(ctx context.Context, env *service.Env, ready func()) error {
	creator := env.NewCreator()
	cronRunner := cronrun.NewRunner(env.Config, env.Store, creator, env.Log)
	cleaner := retention.NewCleaner(env.Config, env.Bus, env.Store, env.Log, env.StartedAt)
	ready()
	env.Bus.Elector.Lead(ctx, bus.SchedulerRole, func(ctx context.Context) error {
		tasks, ctx := errgroup.WithContext(ctx)
		tasks.Go(func() error { return deadline.Run(ctx, env.Store) })
		tasks.Go(func() error { return cronRunner.Run(ctx) })
		tasks.Go(func() error {
			cleaner.Run(ctx)
			return nil
		})
		return tasks.Wait()
	})
	return nil
}
