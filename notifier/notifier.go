// Package notifier is the service that aggregates stored results into totals and files, ends
// each batch, publishes events and delivers webhooks. Each of these roles has one leader; the
// other processes are standbys.
package notifier

import (
	"context"
	"sync"

	"github.com/barge/barge/notifier/internal/aggregate"
	"github.com/barge/barge/notifier/internal/backlog"
	"github.com/barge/barge/notifier/internal/eventpublisher"
	"github.com/barge/barge/notifier/internal/webhook"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/service"
)

// Run is a service.Run.
func Run(ctx context.Context, env *service.Env, ready func()) error {
	stream, err := events.Open(ctx, env.Bus)
	if err != nil {
		return err
	}
	server := rpc.NewServer(env.Bus.Conn)
	defer server.Close()
	webhook.Serve(server, env.Bus, env.Store, env.Config, env.Log)
	if err := server.Ready(); err != nil {
		return err
	}
	if hooks := env.Config.Get().Webhooks; len(hooks.URLs) > 0 && len(hooks.Secrets) == 0 {
		env.Log.Warn(
			"webhooks.secret is not set, so webhooks.urls are signed with a generated secret; " +
				"a key of the workspace default reads it at GET /v1/webhook_secret",
		)
	}
	ready()

	// Each role has its own lease, so that restarting one does not stop the others.
	var roles sync.WaitGroup
	lead := func(role string, work func(context.Context) error) {
		roles.Go(func() { env.Bus.Elector.Lead(ctx, role, work) })
	}
	lead(bus.NotifierRole, func(ctx context.Context) error {
		stopObserving := backlog.Observe(env.Telemetry, env.Config, env.Store.Catalog, env.Budget, env.Membership)
		defer stopObserving()
		return aggregate.Run(ctx, aggregate.Dependencies{
			Buffers:    env.Buffers,
			Bus:        env.Bus,
			Store:      env.Store,
			Membership: env.Membership,
			Config:     env.Config,
			Telemetry:  env.Telemetry,
			Log:        env.Log,
			ScratchDir: env.ScratchDir,
		})
	})
	lead(bus.EventPublisherRole, func(ctx context.Context) error {
		return eventpublisher.Run(ctx, env.Bus, env.Store, stream)
	})
	lead(bus.LiveEventsRole, func(ctx context.Context) error {
		return eventpublisher.RunLive(ctx, env.Bus, stream)
	})
	lead(bus.WebhookDispatcherRole, func(ctx context.Context) error {
		return webhook.RunDispatcher(ctx, env.Bus, stream, env.Config, env.Log)
	})
	lead(bus.WebhookSenderRole, func(ctx context.Context) error {
		return webhook.RunSender(ctx, env.Bus, env.Config, env.Telemetry, env.Log)
	})
	roles.Wait()
	return nil
}
