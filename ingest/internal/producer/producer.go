// Package producer publishes rows to the ROWS stream on demand.
//
// For each upstream it maintains only as many undelivered rows as the executors
// request. Each row is therefore chosen late, which makes priority, fairness and
// pause take effect immediately. The producer persists nothing: after a start,
// and whenever rows may have been lost, it reconciles the input with ROWS and RESULTS.
package producer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/ingest/internal/rowplan"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/fairqueue"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

var errReloaded = errors.New("the configuration was reloaded")

// producer runs one upstreamProducer for each configured upstream.
type producer struct {
	config     *config.Live
	bus        *bus.Bus
	store      *store.Store
	membership *membership.Tracker
	ledger     *budget.Ledger
	planner    *rowplan.Planner
	log        *slog.Logger
}

// Run publishes rows until ctx ends or a NATS operation fails.
func Run(ctx context.Context, env *service.Env) error {
	p := &producer{
		config:     env.Config,
		bus:        env.Bus,
		store:      env.Store,
		membership: env.Membership,
		ledger:     env.Budget,
		planner:    rowplan.NewPlanner(env.Store.Blobs, env.Disk, env.ScratchDir),
		log:        env.Log,
	}
	for {
		// A reload may change routes. Restarting assigns every row to its upstream again.
		if err := p.runUntilReload(ctx); !errors.Is(err, errReloaded) {
			return err
		}
	}
}

func (p *producer) runUntilReload(ctx context.Context) error {
	cfg := p.config.Get()
	if err := p.store.Catalog.Sync(ctx); err != nil {
		return err
	}
	upstreams := map[string]*upstreamProducer{}
	for name := range cfg.Upstreams {
		upstream, err := p.newUpstreamProducer(ctx, cfg, name)
		if err != nil {
			return err
		}
		defer upstream.changes.Close()
		upstreams[name] = upstream
	}
	if err := p.purgeRemovedUpstreams(ctx, cfg); err != nil {
		return fmt.Errorf("purge the rows of removed upstreams: %w", err)
	}

	unsubscribeDemands, err := bus.Demands.Subscribe(p.bus.Client, func(demand bus.Demand) {
		if upstream := upstreams[demand.Upstream]; upstream != nil {
			upstream.demands.recordDemand(demand)
		}
	})
	if err != nil {
		return err
	}
	defer unsubscribeDemands()
	unsubscribeRequeues, err := bus.Requeues.Subscribe(p.bus.Client, func(requeue bus.Requeue) {
		for _, upstream := range upstreams {
			upstream.demands.recordRequeue(requeue.Batch)
		}
	})
	if err != nil {
		return err
	}
	defer unsubscribeRequeues()
	membership.HeartbeatRequests.Publish(p.bus.Client, struct{}{})

	tasks, ctx := errgroup.WithContext(ctx)
	for _, upstream := range upstreams {
		tasks.Go(func() error { return upstream.run(ctx, tasks) })
	}
	tasks.Go(func() error { return p.waitForRouteChange(ctx, cfg) })
	return tasks.Wait()
}

// waitForRouteChange returns errReloaded once the configuration differs from cfg in what the producer reads of it.
func (p *producer) waitForRouteChange(ctx context.Context, cfg *config.Config) error {
	for {
		reloaded := p.config.Reloaded()
		current := p.config.Get()
		if !reflect.DeepEqual(current.Upstreams, cfg.Upstreams) || !reflect.DeepEqual(current.Models, cfg.Models) ||
			current.Execution.AckWait != cfg.Execution.AckWait {
			return errReloaded
		}
		select {
		case <-reloaded:
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *producer) newUpstreamProducer(
	ctx context.Context,
	cfg *config.Config,
	upstream string,
) (*upstreamProducer, error) {
	consumer, err := p.bus.RowConsumer(ctx, upstream, cfg.Execution.AckWait)
	if err != nil {
		return nil, fmt.Errorf("open the ROWS consumer of upstream %s: %w", upstream, err)
	}
	routes := upstreamRoutes{config: cfg, upstream: upstream}
	// A batch created between these two calls is reconciled, which is harmless.
	changes := p.store.Catalog.Subscribe()
	startRevision := p.store.Catalog.Revision()
	return &upstreamProducer{
		routes:     routes,
		store:      p.store,
		membership: p.membership,
		planner:    p.planner,
		ledger:     p.ledger,
		log:        p.log,
		reconciler: &reconciler{bus: p.bus, store: p.store, routes: routes},
		publisher:  newPublisher(p.bus, consumer),

		changes:       changes,
		startRevision: startRevision,
		demands:       newDemandTracker(),
		reconciled:    make(chan []*reconcileJob),
		planned:       make(chan planResult),
		resumeScan:    syncutil.NewSignal(),
		cursors:       map[string]*batchCursor{},
		fairQueue:     fairqueue.New((*batchCursor).fairQueueKey),
	}, nil
}

// purgeRemovedUpstreams deletes the rows and consumers of upstreams that are not
// in cfg. Reconciliation then finds those rows missing and routes them again.
func (p *producer) purgeRemovedUpstreams(ctx context.Context, cfg *config.Config) error {
	consumers := p.bus.RowStream.ConsumerNames(ctx)
	var removed []string
	for name := range consumers.Name() {
		if cfg.Upstreams[name] == nil {
			removed = append(removed, name)
		}
	}
	err := consumers.Err()
	for _, name := range removed {
		purgeErr := p.bus.RowStream.Purge(ctx, jetstream.WithPurgeSubject(bus.RowFilter(name, "*")))
		deleteErr := p.bus.RowStream.DeleteConsumer(ctx, name)
		err = errors.Join(err, purgeErr, deleteErr)
	}
	return err
}
