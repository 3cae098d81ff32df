package routes

import (
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

var usage = httpapi.Group{Name: "Usage", Routes: []httpapi.Route{
	{
		Method:  http.MethodGet,
		Path:    "/v1/usage",
		Name:    "getUsage",
		Summary: "Get a workspace's tokens and cost by day and model",
		Params: []httpapi.Param{
			httpapi.Query[string]("from", "The first day, in UTC, such as 2027-01-01."),
			httpapi.Query[string]("to", "The last day."),
			httpapi.Query[string]("workspace", "The workspace, which an admin key must name."),
		},
		Response: httpapi.JSON[api.UsageReport](),
		Handle:   getUsage,
	},
}}

func getUsage(c *httpapi.RequestContext) error {
	query := c.HTTP.Query
	return c.Respond(
		c.Invoke(api.GetUsage, api.UsageRequest{From: query("from"), To: query("to"), Workspace: query("workspace")}),
	)
}
