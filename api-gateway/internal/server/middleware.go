package server

import (
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/panics"
)

// applyMiddleware wraps handle in the middleware of every request.
func (s *Server) applyMiddleware(handle httpapi.Handler) httpapi.Handler {
	// The first element is outermost. Those before writeError see the final status of the response.
	middleware := []func(next httpapi.Handler) httpapi.Handler{
		drainRequestBody,
		setRequestID,
		s.instrumentRequest,
		s.auditLoginFailure,
		writeError,
		recoverPanic,
	}
	for _, wrap := range slices.Backward(middleware) {
		handle = wrap(handle)
	}
	return handle
}

// drainTimeout is how long the body of a rejected request is read and discarded.
const drainTimeout = 30 * time.Second

// drainRequestBody responds immediately to a client that is still sending, and then discards the rest of its body.
// Closing the connection instead would reset it and lose the response.
func drainRequestBody(next httpapi.Handler) httpapi.Handler {
	return func(c *httpapi.RequestContext) error {
		err := next(c)
		if request := c.HTTP.RequestCtx(); c.HasUnreadBody() && !request.IsBodyStream() {
			request.SetConnectionClose()
			response := request.Response.String()
			request.HijackSetNoResponse(true)
			request.Hijack(func(conn net.Conn) {
				_ = conn.SetDeadline(time.Now().Add(drainTimeout))
				if _, err := io.WriteString(conn, response); err == nil {
					_, _ = io.Copy(io.Discard, conn)
				}
			})
		}
		return err
	}
}

func setRequestID(next httpapi.Handler) httpapi.Handler {
	return func(c *httpapi.RequestContext) error {
		c.RequestID = ids.Request.New()
		c.HTTP.Set(fiber.HeaderXRequestID, c.RequestID)
		if c.IsAnthropic() {
			c.HTTP.Set("Request-Id", c.RequestID)
		}
		c.HTTP.Set(fiber.HeaderXContentTypeOptions, "nosniff")
		c.HTTP.Set(fiber.HeaderCacheControl, "no-store")
		return next(c)
	}
}

// auditLoginFailure also sets the origin of the audit lines of operations.
func (s *Server) auditLoginFailure(next httpapi.Handler) httpapi.Handler {
	return func(c *httpapi.RequestContext) error {
		c.SetInterface(audit.HTTP)
		err := next(c)
		if c.LoginFailure != nil {
			s.loginLog.LogFailure(c.Context, *c.LoginFailure)
		}
		return err
	}
}

func writeError(next httpapi.Handler) httpapi.Handler {
	return func(c *httpapi.RequestContext) error {
		err := next(c)
		if err == nil {
			return nil
		}
		// An *api.Error was logged by the service that created it.
		if _, known := errors.AsType[*api.Error](err); !known {
			c.Log.ErrorContext(c.Context, "request failed", "route", c.Route.Name, "request_id", c.RequestID, "error", err)
		}
		c.WriteError(err)
		return nil
	}
}

func recoverPanic(next httpapi.Handler) httpapi.Handler {
	return func(c *httpapi.RequestContext) (err error) {
		defer panics.Recover(&err)
		return next(c)
	}
}

func requireAuthentication(group httpapi.Group, next httpapi.Handler) httpapi.Handler {
	if group.Public {
		return next
	}
	authenticate := group.Authenticate
	if authenticate == nil {
		authenticate = httpapi.AuthenticateByKey
	}
	return func(c *httpapi.RequestContext) (err error) {
		if c.Caller, err = authenticate(c); err != nil {
			return err
		}
		return c.HandleWithinBuffer(next)
	}
}
