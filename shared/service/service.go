// Package service defines what a service is given and how it is run.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/telemetry"
)

// Env holds the dependencies of a service. Services in one process share the NATS
// connection and the in-memory state that it updates, and nothing else.
type Env struct {
	Config     *config.Live
	Log        *slog.Logger
	Telemetry  telemetry.Service
	Bus        *bus.Bus
	Store      *store.Store
	Membership *membership.Tracker
	Budget     *budget.Ledger
	Results    *export.Source
	RPC        *rpc.Client
	Disk       *disk.Guard
	Buffers    *buffer.Pool
	// ScratchDir is a local directory that is emptied at every start.
	ScratchDir string
	StartedAt  time.Time
}

// Run runs a service. It calls ready once it accepts work, and returns after ctx
// has ended and it has shut down; NATS stays available until then. It retries
// NATS failures itself, so an error means that the process should stop.
type Run func(ctx context.Context, env *Env, ready func()) error

// Open prepares the Env of a process that stores its local files in dataDir. The
// Env is usable until ctx ends.
func Open(
	ctx context.Context,
	conn *nats.Conn,
	cfg *config.Live,
	dataDir string,
	opts bus.Options,
) (env *Env, err error) {
	env = &Env{Config: cfg, Log: opts.Log, ScratchDir: filepath.Join(dataDir, "barge-scratch"), StartedAt: time.Now()}
	if err := errors.Join(os.RemoveAll(env.ScratchDir), os.MkdirAll(env.ScratchDir, 0o700)); err != nil {
		return nil, fmt.Errorf("empty the scratch directory %s: %w", env.ScratchDir, err)
	}
	env.Buffers = buffer.NewPool(cfg.Get().Limits.BufferBytes)
	go env.applyBufferLimit(ctx)
	if env.Disk, err = disk.NewGuard(dataDir, cfg.Get().Limits.MinFreeDisk); err != nil {
		return nil, err
	}
	if env.Bus, err = bus.Open(ctx, conn, env.Disk, opts); err != nil {
		return nil, err
	}
	if env.Membership, err = membership.Open(env.Bus.Client); err != nil {
		return nil, err
	}
	if env.RPC, err = rpc.NewClient(conn); err != nil {
		return nil, err
	}
	if env.Store, err = store.Open(ctx, env.Bus, dataDir); err != nil {
		return env, err
	}
	env.Disk.CountPending(env.Store.Catalog.GetPendingBytes)
	env.Budget = budget.NewLedger(cfg, env.Store.Catalog)
	env.Results = export.NewSource(env.Store, env.RPC, env.GetScratchOptions(disk.Results))
	return env, nil
}

// applyBufferLimit applies limits.buffer_bytes after each reload, until ctx ends.
func (e *Env) applyBufferLimit(ctx context.Context) {
	for ctx.Err() == nil {
		reloaded := e.Config.Reloaded()
		e.Buffers.SetLimit(e.Config.Get().Limits.BufferBytes)
		select {
		case <-reloaded:
		case <-ctx.Done():
		}
	}
}

// GetScratchOptions returns the options of a temporary file for a request. Writes fail while the disk is too low
// for use.
func (e *Env) GetScratchOptions(use disk.Use) spool.Options {
	return spool.Options{Directory: e.ScratchDir, Guard: e.Disk, Use: use}
}
