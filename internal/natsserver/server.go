// Package natsserver runs the embedded NATS server.
package natsserver

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/internal/tlsfiles"
	"github.com/barge/barge/shared/config"
)

const (
	startTimeout = 10 * time.Minute // recovery after a crash may read the whole store
	loginTimeout = 30 * time.Second // the default of 2 s fails a start on a busy host
)

// Options configures the embedded server.
type Options struct {
	Dir string
	Log *slog.Logger
	// Listen is the address on which clients connect with the keys of Server.SetKeys. If it is empty, no port is opened.
	Listen string
	TLS    config.TLS // of the listener
	// Password is that of Barge's own user. If it is empty, one is generated.
	Password string
}

// Server is a running embedded server.
type Server struct {
	server                   *server.Server
	log                      *logger
	directory, listenAddress string
	password                 string
	authenticator            *authenticator

	// TLS holds the listener's certificates.
	TLS *tlsfiles.Source
}

// Start returns once JetStream has recovered its streams.
func Start(opts Options) (*Server, error) {
	s := &Server{directory: opts.Dir, listenAddress: opts.Listen, password: cmp.Or(opts.Password, rand.Text())}
	log := opts.Log.With("service", "nats")
	if err := s.configure(opts.TLS, log); err != nil {
		return nil, fmt.Errorf("configure the embedded NATS server: %w", err)
	}
	s.log = &logger{log: log, dataDirectory: opts.Dir}
	s.server.SetLogger(s.log, false, false)
	s.server.Start()
	err := s.log.getFatalError()
	if err == nil && !s.server.ReadyForConnections(startTimeout) {
		err = errors.New("it did not become ready")
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	return s, nil
}

func (s *Server) configure(tlsFiles config.TLS, log *slog.Logger) (err error) {
	if s.TLS, err = tlsfiles.Load("nats.tls", tlsFiles, log); err != nil {
		return err
	}
	s.authenticator = newAuthenticator(s.password, log)
	options, err := s.buildOptions()
	if err != nil {
		return err
	}
	if s.server, err = server.NewServer(options); err != nil {
		return err
	}
	return s.authenticator.attach(s.server)
}

// SetKeys accepts the keys of cfg, and closes only the connections whose key it lacks. Logins wait for the first call.
func (s *Server) SetKeys(cfg *config.Config) { s.authenticator.setKeys(cfg) }

// URL returns the client URL, or "" if the server opens no port.
func (s *Server) URL() string {
	if s.listenAddress == "" {
		return ""
	}
	return s.server.ClientURL()
}

// Connect returns a connection to Barge's own account. opts override the defaults.
func (s *Server) Connect(opts ...nats.Option) (*nats.Conn, error) {
	credentials := nats.UserInfo(accounts.ServiceUser, s.password)
	defaults := []nats.Option{nats.InProcessServer(s), nats.Timeout(loginTimeout), credentials}
	return nats.Connect("", slices.Concat(defaults, opts)...)
}

// InProcessConn implements Provider.
func (s *Server) InProcessConn() (net.Conn, error) { return s.server.InProcessConn() }

// NATSServer implements Provider.
func (s *Server) NATSServer() *server.Server { return s.server }

// Provider is the InProcessServer option of every connection to an embedded server.
type Provider interface {
	nats.InProcessConnProvider
	// NATSServer returns the server that the connection reaches.
	NATSServer() *server.Server
}

// Password returns the password of Barge's own user.
func (s *Server) Password() string { return s.password }

// IsHealthy is false once JetStream has shut itself down or a stream has stopped
// accepting writes, as happens on a full disk.
func (s *Server) IsHealthy() bool { return s.server.JetStreamEnabled() && !s.log.hasWriteFailed.Load() }

// Stop returns once the store is closed.
func (s *Server) Stop() {
	s.authenticator.markKeysLoaded() // Shutdown waits for the logins in progress
	s.server.Shutdown()
	s.server.WaitForShutdown()
}
