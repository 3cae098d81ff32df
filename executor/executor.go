// Package executor is the service that runs rows: it pulls them from NATS, calls their upstreams and stores the
// results.
package executor

import (
	"context"
	"sync"
	"time"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/dispatch"
	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/executor/internal/native"
	"github.com/barge/barge/executor/internal/resultwriter"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/service"
)

// flushTimeout bounds the wait for buffered acks to reach NATS at shutdown.
const flushTimeout = 2 * time.Second

// Run is a service.Run. When ctx is cancelled it naks the waiting rows, gives the calls in flight shutdown_grace to
// end, and stores their results.
func Run(ctx context.Context, env *service.Env, ready func()) error {
	budgets := escrow.NewManager(escrow.Dependencies{
		Bus: env.Bus, Catalog: env.Store.Catalog, Ledger: env.Budget, Membership: env.Membership, Log: env.Log,
	})
	defer budgets.Close()
	ctx, cancel := context.WithCancel(ctx)
	var nativeMode sync.WaitGroup
	nativeMode.Go(func() { native.Run(ctx, env, budgets) })
	defer nativeMode.Wait()
	defer cancel()

	results := resultwriter.NewStore(env.Bus, env.Store.Blobs)
	engine := dispatch.New(dispatch.Dependencies{
		ExecutorID:     env.Bus.ProcessID,
		IsOnlyExecutor: env.Bus.Embedded,
		MaxOpenCalls:   getMaxOpenCalls(),
		Resolver:       discovery.NewSystemResolver(),
		Config:         env.Config,
		Log:            env.Log,
		Telemetry:      env.Telemetry,
		Rows:           natsRowSource{bus: env.Bus, blobs: env.Store.Blobs},
		Results:        results,
		Catalog:        storeCatalog{Catalog: env.Store.Catalog},
		Peers:          natsPeers{Tracker: env.Membership, client: env.Bus.Client},
		Budgets:        budgets,
		Buffers:        env.Buffers,
		ScanStoredRows: env.Bus.ScanStoredRows,
		CheckDisk:      func() error { return env.Disk.Check(disk.Calls) },
		HasDiskSpace: func(rowCount int) bool {
			return env.Disk.CheckSpace(disk.Calls, results.Space.EstimateBytes(rowCount, env.Store.Catalog.Active)) == nil
		},
		NewCaller: func(settings *config.Upstream, maxResponseBytes int64) dispatch.Caller {
			return upstream.NewClient(settings, maxResponseBytes)
		},
	})
	if err := engine.Run(ctx, ready); err != nil {
		return err
	}
	_ = env.Bus.Conn.FlushTimeout(flushTimeout) // a lost ack costs only a redelivery
	return nil
}

// getMaxOpenCalls leaves half of the process's file descriptors to storage and to other connections.
func getMaxOpenCalls() int {
	// The rows in flight are listed in a heartbeat, which must fit in one NATS message.
	const maxOpenCalls = 65536
	return int(min(getOpenFileLimit()/2, maxOpenCalls))
}
