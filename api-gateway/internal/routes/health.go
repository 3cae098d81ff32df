package routes

import (
	"io"
	"net/http"

	"github.com/valyala/fasthttp/fasthttpadaptor"

	"github.com/barge/barge/api-gateway/internal/httpapi"
)

func newHealthGroup(probes http.Handler) httpapi.Group {
	adapted := fasthttpadaptor.NewFastHTTPHandler(probes)
	probe := func(c *httpapi.RequestContext) error {
		// The adaptor would buffer a body of any size.
		if _, err := io.Copy(io.Discard, c.OpenBody(0)); err != nil {
			return err
		}
		adapted(c.HTTP.RequestCtx())
		return nil
	}
	text := httpapi.Media[string](httpapi.MediaText)
	return httpapi.Group{Name: "Health", Public: true, Routes: []httpapi.Route{
		{
			Method:   http.MethodGet,
			Path:     "/healthz",
			Name:     "checkHealth",
			Summary:  "Check that the process is alive",
			Response: text,
			Handle:   probe,
		},
		{
			Method:   http.MethodGet,
			Path:     "/readyz",
			Name:     "checkReadiness",
			Summary:  "Check that the process takes work",
			Response: text,
			Handle:   probe,
		},
		{
			Method:   http.MethodGet,
			Path:     "/metrics",
			Name:     "getMetrics",
			Summary:  "Get metrics for Prometheus",
			Response: text,
			Handle:   probe,
		},
	}}
}
