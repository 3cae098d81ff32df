// Package native runs rows through providers' batch APIs.
//
//	modelQueue ─▶ scheduler ─▶ partBuilder ─▶ partWorker ─▶ collector ─▶ RESULTS
//	    ▲                                 (submit, poll, cancel)  │
//	    └──────────── rows to retry, or to run on a fallback ─────┘
//
// One executor is the leader. It persists each state of a part before the call
// that the state names, and persists nothing else: the waiting rows are those
// with no result and in no open part. A new leader therefore resumes wherever
// the previous one stopped.
package native

import (
	"context"
	"slices"

	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/store"
)

const leaseKey = "native"

// Run competes for the leadership of native mode until ctx ends. It is idle
// while no upstream or batch is native.
func Run(ctx context.Context, env *service.Env, budgets *escrow.Manager) {
	for reloaded := env.Config.Reloaded(); !isNeeded(env.Config.Get(), env.Store.Catalog); {
		select {
		case <-reloaded:
			reloaded = env.Config.Reloaded()
		case <-ctx.Done():
			return
		}
	}
	env.Bus.Elector.Lead(ctx, leaseKey, func(ctx context.Context) error {
		return runTerm(ctx, env, budgets, provider.New)
	})
}

func isNeeded(cfg *config.Config, catalog *store.Catalog) bool {
	for _, settings := range cfg.Upstreams {
		if settings.Mode == config.ModeNative {
			return true
		}
	}
	return slices.ContainsFunc(catalog.AllActive(), func(record *batch.Record) bool { return record.Native != nil })
}

// runTerm constructs the leader of one term and runs it until ctx ends or NATS fails.
func runTerm(ctx context.Context, env *service.Env, budgets *escrow.Manager, newAPI apiFactory) error {
	clients := newClientPool(env.Config, newAPI)
	defer clients.closeAll()
	term := newTermState(clients)
	l := &leader{
		config:    env.Config,
		catalog:   env.Store.Catalog,
		telemetry: env.Telemetry,
		budgets:   budgets,
		log:       env.Log,
		term:      term,
		scheduler: newScheduler(term, env.Config, env.Budget, budgets, env.Disk),
		storage: &storage{
			config:           env.Config,
			bus:              env.Bus,
			batches:          env.Store.Batches,
			blobs:            env.Store.Blobs,
			parts:            native.NewPartTable(env.Bus),
			disk:             env.Disk,
			buffers:          env.Buffers,
			scratchDirectory: env.ScratchDir,
		},
	}
	if env.Bus.Embedded {
		l.soleProcessSince = env.StartedAt
	}
	return l.run(ctx)
}
