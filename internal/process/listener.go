package process

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/barge/barge/internal/tlsfiles"
)

const readHeaderTimeout = 10 * time.Second

// startListener opens the HTTP port before any slow step, so that an address in use fails the start at once. It
// serves the probes until the gateway starts, or until the process stops if hasGateway is false.
func (p *Process) startListener(opts Options, hasGateway bool) (err error) {
	if opts.Listen == "" {
		return nil
	}
	certificates, err := tlsfiles.Load("tls", p.config.Get().TLS, p.log)
	if err != nil {
		return err
	}
	if p.listener, err = listenHTTP(opts.Listen, certificates); err != nil {
		return err
	}
	p.addCleanup(func() {
		p.listener.stopProbeServer()
		_ = p.listener.Close() // the gateway may have closed it
	})
	switch {
	case !hasGateway:
		p.listener.startProbeServer(p.probes)
	case opts.NATS != "":
		p.probes.HandleFunc("/", respondStarting)
		p.listener.startProbeServer(p.probes)
	default:
		// The embedded server starts in bounded time, so early clients wait in the accept queue for the gateway.
	}
	return nil
}

func respondStarting(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "Barge is starting, and may be waiting for NATS.", http.StatusServiceUnavailable)
}

// httpListener is the HTTP port. A probe server can accept on it first and the gateway afterwards; the port stays
// open in between, so no connection is refused.
//
// They are two servers because the gateway's routes need an open NATS connection, and Fiber requires its routes
// before it listens.
type httpListener struct {
	net.Listener // tcpListener, or its TLS wrapper
	tcpListener  *net.TCPListener
	tls          *tlsfiles.Source
	// stopProbeServer returns once the probe server, if one was started, has stopped. It may be called twice.
	stopProbeServer func()
}

// listenHTTP listens on address, with TLS if certificates has any.
func listenHTTP(address string, certificates *tlsfiles.Source) (*httpListener, error) {
	tcpAddress, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	tcpListener, err := net.ListenTCP("tcp", tcpAddress)
	if err != nil {
		return nil, err
	}
	listener := &httpListener{
		Listener:        tcpListener,
		tcpListener:     tcpListener,
		tls:             certificates,
		stopProbeServer: func() {},
	}
	if tlsConfig := certificates.NewListenerConfig(); tlsConfig != nil {
		listener.Listener = tls.NewListener(tcpListener, tlsConfig)
	}
	return listener, nil
}

func (l *httpListener) startProbeServer(handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: readHeaderTimeout}
	var group sync.WaitGroup
	group.Go(func() { _ = server.Serve(sharedListener{l}) }) // Serve returns only after Shutdown
	l.stopProbeServer = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		group.Wait()
		_ = l.tcpListener.SetDeadline(time.Time{}) // reverts sharedListener.Close
	})
}

// sharedListener is an httpListener whose port stays open after Close.
type sharedListener struct{ *httpListener }

// Close only interrupts Accept.
func (l sharedListener) Close() error { return l.tcpListener.SetDeadline(time.Now()) }
