package server

import (
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/telemetry"
)

// probePaths are polled continuously, and would dominate the metrics and traces.
var probePaths = map[string]bool{"/healthz": true, "/readyz": true, "/metrics": true}

// instrumentRequest records a request's duration, and adds a span to the client's trace. Both are labelled with
// the route, since the client controls the path and the method.
func (s *Server) instrumentRequest(next httpapi.Handler) httpapi.Handler {
	return func(c *httpapi.RequestContext) error {
		name := "HTTP"
		labels := []attribute.KeyValue{semconv.HTTPRequestMethodOther}
		if r := c.Route; r != nil {
			if probePaths[r.Path] {
				return next(c)
			}
			name = c.HTTP.Method() + " " + r.Path
			labels = []attribute.KeyValue{semconv.HTTPRequestMethodKey.String(c.HTTP.Method()), semconv.HTTPRoute(r.Path)}
		}
		startedAt := time.Now()
		parentTrace := telemetry.Extract(func(header string) string { return c.HTTP.Get(header) })
		ctx, span := s.telemetry.StartSpan(
			telemetry.RestoreContext(c.Context, parentTrace),
			name,
			trace.WithSpanKind(trace.SpanKindServer),
		)
		defer span.End()
		c.Context = ctx

		err := next(c)
		status := c.HTTP.Response().StatusCode()
		labels = append(labels, semconv.HTTPResponseStatusCode(status), semconv.URLScheme(c.Scheme()))
		s.telemetry.Histogram(telemetry.HTTPDuration).With(labels...)(time.Since(startedAt).Seconds())
		span.SetAttributes(append(labels, telemetry.KeyRequest.String(c.RequestID))...)
		if status >= http.StatusInternalServerError {
			telemetry.SetSpanError(span, strconv.Itoa(status))
		}
		return err
	}
}
