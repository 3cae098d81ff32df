package process

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gateway "github.com/barge/barge/api-gateway"
	"github.com/barge/barge/executor"
	"github.com/barge/barge/ingest"
	"github.com/barge/barge/notifier"
	"github.com/barge/barge/scheduler"
	"github.com/barge/barge/shared/service"
)

const (
	serviceGateway   = "gateway"
	serviceIngest    = "ingest"
	serviceScheduler = "scheduler"
	serviceExecutor  = "executor"
	serviceNotifier  = "notifier"
)

// ServiceNames lists the services in start order. They stop in reverse order, so that no new work arrives while
// executors finish, and the notifier counts the results that they store.
var ServiceNames = []string{serviceNotifier, serviceExecutor, serviceScheduler, serviceIngest, serviceGateway}

// selectServices returns the names of the services that opts selects, in start order.
func selectServices(opts Options) ([]string, error) {
	for _, name := range opts.Services {
		if !slices.Contains(ServiceNames, name) {
			return nil, fmt.Errorf("unknown service %q: choose from %s", name, strings.Join(ServiceNames, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(ServiceNames), func(name string) bool {
		isSelected := len(opts.Services) == 0 || slices.Contains(opts.Services, name)
		return !isSelected || name == serviceGateway && opts.Listen == ""
	}), nil
}

func (p *Process) startServices(ctx context.Context, serviceNames []string) error {
	runByName := map[string]service.Run{
		serviceNotifier:  notifier.Run,
		serviceExecutor:  executor.Run,
		serviceScheduler: scheduler.Run,
		serviceIngest:    ingest.Run,
		serviceGateway:   p.runGateway,
	}
	for _, name := range serviceNames {
		if err := p.startService(ctx, name, runByName[name]); err != nil {
			return err
		}
	}
	p.probes.dependencies.Store(&readinessDependencies{
		processContext: ctx, conn: p.env.Bus.Conn, catalog: p.env.Store.Catalog, diskGuard: p.env.Disk,
	})
	return nil
}

// runGateway replaces the probe server with the gateway, which serves the probes too.
func (p *Process) runGateway(ctx context.Context, env *service.Env, ready func()) error {
	p.listener.stopProbeServer()
	return gateway.New(p.listener.Listener, p.probes)(ctx, env, ready)
}

// startService returns once run has reported that it is ready. If run fails later, the process stops.
func (p *Process) startService(processContext context.Context, name string, run service.Run) (err error) {
	env := *p.env
	env.Log = p.newServiceLogger(name)
	if env.Telemetry, err = p.telemetry.NewService(processContext, name); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(processContext))
	ready := make(chan struct{})
	done := make(chan struct{})
	p.addCleanup(func() {
		cancel()
		<-done
	})
	go func() {
		defer close(done)
		if err := run(ctx, &env, func() { close(ready) }); err != nil && ctx.Err() == nil {
			p.stop(fmt.Errorf("%s: %w", name, err))
		}
	}()
	select {
	case <-ready:
		return nil
	case <-processContext.Done():
		return context.Cause(processContext)
	}
}
