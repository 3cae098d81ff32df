package routes

import (
	"cmp"
	"encoding/json/jsontext"
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/api-gateway/internal/openapi"
)

// appendOpenAPIGroup adds the route that serves the OpenAPI document of groups and of itself.
func appendOpenAPIGroup(groups []httpapi.Group) []httpapi.Group {
	groups = append(groups, httpapi.Group{Name: "OpenAPI", Public: true, Routes: []httpapi.Route{{
		Method: http.MethodGet, Path: "/openapi.json", Name: "getOpenAPI", Summary: "Get this document",
		Response: httpapi.JSON[jsontext.Value](),
		Handle: func(c *httpapi.RequestContext) error {
			// "." is the document's own directory, which is also correct behind a path prefix.
			return c.Respond(openapi.New(groups, cmp.Or(c.Config.Get().PublicURL, ".")), nil)
		},
	}}})
	return groups
}
