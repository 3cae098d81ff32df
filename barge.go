// Package barge starts any set of Barge's services inside the calling process. It is the API for a Go program that
// embeds Barge.
package barge

import (
	"context"
	"log/slog"
	"slices"

	"github.com/barge/barge/internal/datadir"
	"github.com/barge/barge/internal/process"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
)

// FormatVersion is the version of the data format that this release writes.
const FormatVersion = bus.FormatVersion

// ErrDataInUse means that another process has locked the data directory.
var ErrDataInUse = datadir.ErrInUse

// Services lists the valid values of Options.Services, in start order. The services stop in reverse order.
var Services = slices.Clone(process.ServiceNames)

// Options configures a Server. Only DataDir is required.
type Options struct {
	// Config comes from config.Load. If it is nil, only the echo model is served.
	Config *config.Config
	// DataDir is the data directory. It is created if it does not exist, and locked by one process at a time.
	DataDir string
	// Listen is the HTTP address. If it is empty, no port is opened and the gateway does not run.
	Listen string
	// NATS holds the comma-separated URLs of an external server or cluster. If it is empty, an embedded server
	// stores its data in DataDir.
	NATS string
	// NATSListen is the address on which the embedded server accepts client connections, or empty for none.
	NATSListen string
	// Services selects from the package variable Services. If it is empty, all services run.
	Services []string
	// Log defaults to slog.Default().
	Log *slog.Logger
}

// Server is a running Barge.
type Server struct{ process *process.Process }

// Start returns once every service is ready. ctx bounds only the start; the server then runs until Close. Start
// returns a *DamageError if opts.DataDir is damaged.
func Start(ctx context.Context, opts Options) (*Server, error) {
	started, err := process.Start(ctx, process.Options(opts))
	if err != nil {
		return nil, err
	}
	return &Server{process: started}, nil
}

// URL returns the base URL of the HTTP listener, without /v1, or "" if Options.Listen is empty.
func (s *Server) URL() string { return s.process.URL() }

// NATSURL returns the client URL of the embedded NATS server, or "" if Options.NATSListen is empty.
func (s *Server) NATSURL() string { return s.process.NATSURL() }

// Key returns the generated API key that is stored in the data directory, or "" if keys are configured.
func (s *Server) Key() string { return s.process.Key() }

// KeyFile returns the path of the file that stores Key, or "" if Key is "".
func (s *Server) KeyFile() string { return s.process.KeyFile() }

// Reload applies cfg without interrupting work. If it returns an error, the previous configuration still applies.
func (s *Server) Reload(cfg *config.Config) error {
	return s.ReloadFrom(func() (*config.Config, error) { return cfg, nil })
}

// ReloadFrom is Reload for the configuration that load returns. An error of load also counts as a rejected reload in
// the metrics.
func (s *Server) ReloadFrom(load func() (*config.Config, error)) error { return s.process.Reload(load) }

// Done returns a channel that is closed once the server has stopped, by Close or after a failure.
func (s *Server) Done() <-chan struct{} { return s.process.Done() }

// Close waits for calls in flight for up to the shutdown grace period, stores their results and stops the server.
// If a failure had stopped the server before, Close returns it.
func (s *Server) Close() error { return s.process.Close() }
