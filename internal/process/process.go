// Package process starts and stops a set of services in one process, with what they share: the data directory, the
// HTTP listener, telemetry and the NATS connection. The root package is its public API.
package process

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/barge/barge/internal/datadir"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/syncutil"
	"github.com/barge/barge/shared/telemetry"
)

// Options is convertible from barge.Options, which documents the fields.
type Options struct {
	Config     *config.Config
	DataDir    string
	Listen     string
	NATS       string
	NATSListen string
	Services   []string
	Log        *slog.Logger
}

func (o Options) withDefaults() Options {
	o.Config = cmp.Or(o.Config, config.Default())
	o.Log = cmp.Or(o.Log, slog.Default())
	return o
}

// Process is a set of running services.
type Process struct {
	log           *slog.Logger
	directory     *datadir.Directory
	config        *config.Live
	listener      *httpListener // nil if Options.Listen is empty
	probes        *probes
	telemetry     *telemetry.Process
	health        healthMetrics
	env           *service.Env
	embeddedStore *datadir.Store // nil with an external NATS server
	generatedKey  string         // empty if keys were configured at the start
	keyInFile     string         // the generated key of this or an earlier run, or empty
	natsURL       string

	reloadMutex sync.Mutex
	// configMutex guards the inputs of config, and nextKeyExpiry.
	configMutex   sync.Mutex
	fileConfig    *config.Config
	storedKeys    []config.StoredKey
	nextKeyExpiry time.Time // zero if no key will expire
	keysChanged   syncutil.Signal

	stop     context.CancelCauseFunc
	cleanups []func() // in start order
	done     chan struct{}
	failure  error // set before done is closed
}

var errClosed = errors.New("closed")

// Start returns once every service is ready. ctx bounds only the start; the process then runs until Close.
func Start(ctx context.Context, opts Options) (*Process, error) {
	opts = opts.withDefaults()
	serviceNames, err := selectServices(opts)
	if err != nil {
		return nil, err
	}
	processContext, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	p := &Process{
		log:         opts.Log,
		fileConfig:  opts.Config,
		keysChanged: syncutil.NewSignal(),
		stop:        stop,
		done:        make(chan struct{}),
	}
	detachFromCaller := context.AfterFunc(ctx, func() { stop(context.Cause(ctx)) })
	err = p.start(processContext, opts, serviceNames)
	if !detachFromCaller() || err != nil {
		stop(err)
		p.runCleanups()
		return nil, context.Cause(processContext)
	}
	go func() {
		<-processContext.Done()
		p.runCleanups()
		if cause := context.Cause(processContext); !errors.Is(cause, errClosed) {
			p.failure = cause
		}
		close(p.done)
	}()
	return p, nil
}

// start runs the steps of the start in order. Each step registers its own cleanup. ctx ends when the process begins
// to stop.
func (p *Process) start(ctx context.Context, opts Options, serviceNames []string) (err error) {
	if p.directory, err = datadir.Open(opts.DataDir); err != nil {
		return err
	}
	p.addCleanup(p.directory.Close)

	hasGateway := slices.Contains(serviceNames, serviceGateway)
	if !opts.Config.HasKeys() && (hasGateway || opts.NATSListen != "") {
		if p.generatedKey, err = p.directory.EnsureKey(); err != nil {
			return err
		}
	}
	if hasGateway || opts.NATSListen != "" {
		p.keyInFile, _ = p.directory.ReadKey() // EnsureKey has reported any error that matters
		p.warnOfShadowedKey(opts.Config)
	}
	p.config = config.NewLive(p.withGeneratedKey(opts.Config))

	if err := p.startTelemetry(ctx, opts.Listen != ""); err != nil {
		return err
	}
	p.probes = newProbes(p.telemetry.Metrics())
	if err := p.startListener(opts, hasGateway); err != nil {
		return err
	}
	if opts.NATS == "" {
		err = p.connectEmbedded(ctx, opts.NATSListen)
	} else {
		err = p.connectExternal(ctx, opts, serviceNames)
	}
	if err != nil {
		return err
	}
	if err := p.directory.UpdateFormat(); err != nil {
		return err
	}
	p.registerProcessGauges()
	return p.startServices(ctx, serviceNames)
}

func (p *Process) addCleanup(cleanup func()) { p.cleanups = append(p.cleanups, cleanup) }

func (p *Process) runCleanups() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
}

// URL returns the base URL of the HTTP listener, without /v1, or "" if there is no listener.
func (p *Process) URL() string {
	switch {
	case p.listener == nil:
		return ""
	case p.config.Get().TLS.CertFile != "":
		return "https://" + p.listener.Addr().String()
	}
	return "http://" + p.listener.Addr().String()
}

// NATSURL returns the client URL of the embedded NATS server, or "" if it accepts no clients.
func (p *Process) NATSURL() string { return p.natsURL }

// Key returns the generated API key, or "" if keys are configured.
func (p *Process) Key() string { return p.generatedKey }

// KeyFile returns the path of the file that stores Key, or "" if Key is "".
func (p *Process) KeyFile() string {
	if p.generatedKey == "" {
		return ""
	}
	return p.directory.KeyFile()
}

// Env returns the dependencies that the services share, with which the caller can use package api without HTTP.
func (p *Process) Env() *service.Env { return p.env }

// Done returns a channel that is closed once the process has stopped, by Close or after a failure.
func (p *Process) Done() <-chan struct{} { return p.done }

// Close stops the services gracefully. If a failure had stopped them before, Close returns it.
func (p *Process) Close() error {
	p.stop(errClosed)
	<-p.done
	return p.failure
}
