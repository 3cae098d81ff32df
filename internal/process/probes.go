package process

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/store"
)

const probeTimeout = 2 * time.Second

// probes serves /healthz, /readyz and /metrics.
type probes struct {
	http.ServeMux
	dependencies atomic.Pointer[readinessDependencies] // nil until every service has started
}

// readinessDependencies are what /readyz checks.
type readinessDependencies struct {
	processContext context.Context // ends when the process begins to stop
	conn           *nats.Conn
	catalog        *store.Catalog
	diskGuard      *disk.Guard
}

func newProbes(metrics http.Handler) *probes {
	p := &probes{}
	p.Handle("GET /metrics", metrics)
	p.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	p.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := p.checkReadiness(r.Context()); err != nil {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return p
}

func (p *probes) checkReadiness(ctx context.Context) error {
	dependencies := p.dependencies.Load()
	switch {
	case dependencies == nil:
		return errors.New("starting")
	case dependencies.processContext.Err() != nil:
		return errors.New("stopping")
	case !dependencies.conn.IsConnected():
		return errors.New("not connected to NATS")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return errors.Join(dependencies.catalog.Sync(ctx), dependencies.diskGuard.Check(disk.Calls))
}
