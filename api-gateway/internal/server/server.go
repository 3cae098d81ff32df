// Package server serves groups of routes over HTTP, on Fiber.
package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/valyala/fasthttp"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/telemetry"
)

const (
	maxHeaderBytes = 16 << 10
	// idleTimeout exceeds the keep-alive timeouts of clients and load balancers, so that they close first.
	idleTimeout = 11 * time.Minute
)

// Server routes HTTP requests, and tracks their connections for shutdown.
type Server struct {
	App *fiber.App

	dependencies   httpapi.Dependencies
	telemetry      telemetry.Service
	loginLog       *audit.LoginLog
	requestContext context.Context
	stopping       <-chan struct{}
	openConns      connSet
	unusedConns    connSet // open connections that have sent no request
}

// fiberPathReplacer converts a route's {name} parameters to Fiber's :name.
var fiberPathReplacer = strings.NewReplacer("{", ":", "}", "")

// New returns a Server with the routes of groups.
func New(dependencies httpapi.Dependencies, instruments telemetry.Service, groups []httpapi.Group) *Server {
	s := &Server{dependencies: dependencies, telemetry: instruments, loginLog: audit.NewLoginLog(dependencies.Log)}
	s.App = fiber.New(fiber.Config{
		CaseSensitive:        true,
		Immutable:            true,
		DisableFlashMessages: true,
		StreamRequestBody:    true,
		ReadBufferSize:       maxHeaderBytes,
		// Package httpapi extends these two deadlines while a body makes progress.
		ReadTimeout:  httpapi.IOTimeout,
		WriteTimeout: httpapi.IOTimeout,
		IdleTimeout:  idleTimeout,
		ErrorHandler: s.handleRouterError,
	})
	httpServer := s.App.Server()
	httpServer.Handler = mergeSlashes(httpServer.Handler)
	httpServer.ConnState = s.trackConn
	httpServer.CloseOnShutdown = true
	httpServer.SecureErrorLogMessage = true
	for _, group := range groups {
		for _, r := range group.Routes {
			handle := s.applyMiddleware(requireAuthentication(group, r.Handle))
			s.App.Add([]string{r.Method}, fiberPathReplacer.Replace(r.Path), func(c fiber.Ctx) error {
				return handle(s.newRequestContext(c, &r))
			})
		}
	}
	return s
}

func (s *Server) newRequestContext(c fiber.Ctx, r *httpapi.Route) *httpapi.RequestContext {
	return &httpapi.RequestContext{
		HTTP:         c,
		Context:      s.requestContext,
		Stopping:     s.stopping,
		Dependencies: s.dependencies,
		Route:        r,
	}
}

func (s *Server) trackConn(conn net.Conn, state fasthttp.ConnState) {
	switch state {
	case fasthttp.StateNew:
		s.openConns.Store(conn, nil)
		s.unusedConns.Store(conn, nil)
	case fasthttp.StateActive:
		s.unusedConns.Delete(conn)
		// The previous response's write deadline would otherwise fail this request's "100 Continue".
		_ = conn.SetWriteDeadline(time.Time{})
	case fasthttp.StateHijacked, fasthttp.StateClosed:
		s.openConns.Delete(conn)
		s.unusedConns.Delete(conn)
	case fasthttp.StateIdle:
	}
}

// Run serves until ctx ends. Requests in progress then have Config.RequestShutdownGrace to finish, after which
// their connections are closed.
func (s *Server) Run(ctx context.Context, listener net.Listener, ready func()) error {
	requestContext, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	s.requestContext = requestContext
	s.stopping = ctx.Done()
	serveResult := make(chan error, 1)
	go func() { serveResult <- s.App.Listener(listener, fiber.ListenConfig{DisableStartupMessage: true}) }()
	ready()
	select {
	case err := <-serveResult:
		return fmt.Errorf("stopped listening on %s: %w", listener.Addr(), cmp.Or(err, net.ErrClosed))
	case <-ctx.Done():
	}

	_ = listener.Close()     // ShutdownWithContext would miss a listener that Fiber has not registered yet
	<-serveResult            //nolint:errcheck // the only possible error is that listener is closed
	s.unusedConns.closeAll() // ShutdownWithContext would wait 5 s for each connection that a browser preopened
	graceContext, cancel := context.WithTimeout(requestContext, s.dependencies.Config.Get().RequestShutdownGrace())
	defer cancel()
	_ = s.App.ShutdownWithContext(graceContext) // it fails only on the timeout or the closed listener
	s.openConns.closeAll()
	return nil
}

// connSet is a concurrent set of net.Conn.
type connSet struct{ sync.Map }

func (set *connSet) closeAll() {
	for conn := range set.Range {
		_ = conn.(net.Conn).Close() //nolint:forcetypeassert // every key is a net.Conn
	}
}
