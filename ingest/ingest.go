// Package ingest is the service that accepts work. Every process that runs it
// validates input and serves the operations on files and batches, also over the
// NATS API. The leader among them publishes rows to the executors.
package ingest

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/ingest/internal/handler"
	"github.com/barge/barge/ingest/internal/natsapi"
	"github.com/barge/barge/ingest/internal/preparer"
	"github.com/barge/barge/ingest/internal/producer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/service"
)

// Run is a service.Run.
func Run(ctx context.Context, env *service.Env, ready func()) error {
	server := rpc.NewServer(env.Bus.Conn)
	defer server.Close()
	deps := handler.Dependencies{
		Config: env.Config, Log: env.Log, Telemetry: env.Telemetry, Store: env.Store, Budget: env.Budget,
		Membership: env.Membership, Results: env.Results, Disk: env.Disk, Buffers: env.Buffers,
		IdempotencyBucket: env.Bus.Recent, ScratchDirectory: env.ScratchDir,
		Creator: env.NewCreator(),
	}
	handler.Serve(server, deps)
	handler.ServeKeys(server, env.Config, env.Bus, env.Log)
	if err := server.Ready(); err != nil {
		return err
	}
	// The NATS API stops before server, since its requests call the operations.
	stop, err := natsapi.Start(ctx, natsapi.Dependencies{
		Config: env.Config, Log: env.Log, Bus: env.Bus, RPC: env.RPC, Results: env.Results, Buffers: env.Buffers,
	})
	if err != nil {
		return err
	}
	defer stop()
	ready()
	env.Bus.Elector.Lead(ctx, bus.ProducerRole, func(ctx context.Context) error { return runLeader(ctx, env, deps) })
	return nil
}

// runLeader runs the work that one process does at a time.
func runLeader(ctx context.Context, env *service.Env, deps handler.Dependencies) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return producer.Run(ctx, env) })
	tasks.Go(func() error {
		return preparer.Run(ctx, preparer.Dependencies{
			Config: env.Config, Bus: env.Bus, Store: env.Store, Log: env.Log, ScratchDir: env.ScratchDir,
		})
	})
	tasks.Go(func() error {
		handler.StartWaitingBatches(ctx, deps)
		return nil
	})
	return tasks.Wait()
}
