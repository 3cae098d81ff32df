package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/internal/datadir"
	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/internal/storagelimit"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/service"
)

const (
	flushTimeout = 2 * time.Second
)

// connectEmbedded starts the embedded NATS server and opens p.env on it. If listenAddress is empty, the server
// accepts no clients.
func (p *Process) connectEmbedded(ctx context.Context, listenAddress string) (err error) {
	options := natsserver.Options{Dir: p.directory.Path(), Log: p.log, Listen: listenAddress}
	if listenAddress != "" {
		options.TLS = p.config.Get().NATS.TLS
	}
	if p.embeddedStore, err = datadir.OpenStore(ctx, options, integrity.Quick); err != nil {
		return err
	}
	p.addCleanup(p.embeddedStore.Close)

	server := p.embeddedStore.Server
	current := &currentServer{}
	current.Store(server)
	conn, err := server.Connect(
		nats.InProcessServer(current), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectDelay), logAsyncErrors(p.log))
	if err != nil {
		return fmt.Errorf("connect to NATS: %w", err)
	}
	envContext, markStarted := p.adoptConnection(ctx, conn)
	defer markStarted()
	p.env, err = service.Open(envContext, conn, p.config, p.directory.Path(), bus.Options{
		Replicas:      1,
		Embedded:      true,
		Log:           p.log,
		OnAck:         p.embeddedStore.Tracker.RecordAck,
		VerifiedSince: p.embeddedStore.Tracker.VerifiedSince(),
		Migrate:       migration.Run,
	})
	if err != nil {
		return err
	}
	p.addCleanup(startBackgroundTask(ctx, func(ctx context.Context) {
		if err := p.env.Disk.MaintainBallast(ctx, p.env.ScratchDir); err != nil {
			p.log.Warn("cancels and deletes will fail if the disk has no free space", "error", err)
		}
	}))
	if listenAddress != "" {
		p.natsURL = server.URL()
		p.log.Info("NATS clients connect to " + p.natsURL)
	}
	if err := p.startKeys(ctx); err != nil {
		return err
	}
	p.addCleanup(startBackgroundTask(ctx, func(ctx context.Context) {
		p.directory.ServeBackups(ctx, current, server.Password(), p.log)
	}))
	return p.startTracker(ctx, current)
}

// startTracker updates the integrity manifest now, and then until the process stops or a write fails.
func (p *Process) startTracker(ctx context.Context, current *currentServer) error {
	tracker := p.embeddedStore.Tracker
	catalog := p.env.Store.Catalog
	tracker.SetKey(p.generatedKey)
	tracker.AddWorkspaces(p.config.Get())
	stopTracker := startBackgroundTask(
		ctx,
		func(ctx context.Context) { tracker.Run(ctx, p.embeddedStore.Server, catalog) },
	)
	p.addCleanup(stopTracker)
	p.addCleanup(startBackgroundTask(ctx, func(ctx context.Context) { p.superviseStore(ctx, current, stopTracker) }))
	return tracker.Update(p.embeddedStore.Server, catalog)
}

// startBackgroundTask runs task until stop is called, which waits for it. The task outlives ctx, because services
// still store results while they stop.
func startBackgroundTask(ctx context.Context, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var group sync.WaitGroup
	group.Go(func() { task(ctx) })
	return func() {
		cancel()
		group.Wait()
	}
}

// connectExternal opens p.env on the server at opts.NATS, and waits for that server for as long as ctx lasts.
func (p *Process) connectExternal(ctx context.Context, opts Options, serviceNames []string) error {
	if opts.NATSListen != "" {
		return errors.New("only the embedded NATS server can listen; with an external one, see barge nats-config")
	}
	options := append(newReconnectOptions(p.log), nats.ErrorHandler(p.handleExternalError))
	conn, err := dialExternal(opts.NATS, p.config.Get().NATS, options...)
	if err != nil {
		return fmt.Errorf("connect to NATS: %w", err)
	}
	envContext, markStarted := p.adoptConnection(ctx, conn)
	defer markStarted()
	// Each step is retried on its own, since a second Env would leak the first one's catalog.
	for _, step := range []func() error{
		func() error { return checkServer(ctx, conn, p.config.Get().NATS, p.log) },
		func() error { return p.openExternalEnv(envContext, conn) },
		func() error { return p.startKeys(ctx) },
		func() error { return p.createRowConsumers(ctx, serviceNames) },
	} {
		if err := p.retryUntilAvailable(ctx, conn, step); err != nil {
			return err
		}
	}
	p.addCleanup(startBackgroundTask(ctx, storagelimit.NewMonitor(ctx, p.env.Bus).Run))
	return lossDetector{bus: p.env.Bus, store: p.env.Store, log: p.log}.run(ctx, serviceNames)
}

// openExternalEnv makes one attempt to open p.env on an external server.
func (p *Process) openExternalEnv(envContext context.Context, conn *nats.Conn) (err error) {
	busOptions := bus.Options{Replicas: p.config.Get().NATS.Replicas, Log: p.log, Migrate: migration.Run}
	p.env, err = service.Open(envContext, conn, p.config, p.directory.Path(), busOptions)
	return err
}

// adoptConnection registers the cleanup that closes conn, and returns the context for service.Open. Until markStarted
// is called, envContext ends with ctx, so that a start can be interrupted. After that it ends only in the cleanup,
// because the services use the catalog while they stop.
func (p *Process) adoptConnection(
	ctx context.Context, conn *nats.Conn,
) (envContext context.Context, markStarted func() bool) {
	p.health.conn.Store(conn)
	envContext, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p.addCleanup(func() {
		cancel()
		_ = conn.FlushTimeout(flushTimeout) // sends pending acks; a lost ack costs a lookup, not an upstream call
		conn.Close()
	})
	return envContext, context.AfterFunc(ctx, cancel)
}

func logAsyncErrors(log *slog.Logger) nats.Option {
	return nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logAsyncError(log, err) })
}

func logAsyncError(log *slog.Logger, err error) {
	log.Warn("error on the NATS connection", "error", err)
}
