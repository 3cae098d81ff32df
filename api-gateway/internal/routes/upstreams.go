package routes

import (
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

var upstreams = httpapi.Group{Name: "Upstreams", Routes: []httpapi.Route{
	{
		Method:   http.MethodGet,
		Path:     "/v1/upstreams",
		Name:     "listUpstreams",
		Summary:  "List the upstreams, their replicas and their state, for an admin key",
		Response: httpapi.JSON[api.List[api.Upstream]](),
		Handle:   func(c *httpapi.RequestContext) error { return c.Respond(c.Invoke(api.ListUpstreams, struct{}{})) },
	},
}}
