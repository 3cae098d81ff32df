package server

import (
	"errors"
	"net/http"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

// handleRouterError responds to a request that Fiber rejected before any route matched.
func (s *Server) handleRouterError(c fiber.Ctx, err error) error {
	status := http.StatusBadRequest
	if fiberError, ok := errors.AsType[*fiber.Error](err); ok && fiberError.Code < http.StatusInternalServerError {
		status = fiberError.Code
	}
	request := s.newRequestContext(c, nil)
	switch status {
	case http.StatusNotFound:
		const message = "Barge has no route %s %.200s. /openapi.json lists those that it has."
		return s.applyMiddleware(newErrorHandler(api.Errorf(status, "unknown_url", message, c.Method(), c.Path())))(request)
	case http.StatusMethodNotAllowed:
		allowed := c.GetRespHeader(fiber.HeaderAllow)
		apiError := api.Errorf(status, "method_not_allowed", "%.200s takes %s, not %s.", c.Path(), allowed, c.Method())
		return s.applyMiddleware(newErrorHandler(apiError))(request)
	}
	// The request could not be parsed, so its body cannot be drained.
	apiError := api.Errorf(status, "invalid_http", "Barge could not read the request: %s.", http.StatusText(status))
	return setRequestID(writeError(newErrorHandler(apiError)))(request)
}

// newErrorHandler returns a handler that always fails with err.
func newErrorHandler(err *api.Error) httpapi.Handler {
	return func(*httpapi.RequestContext) error { return err }
}
