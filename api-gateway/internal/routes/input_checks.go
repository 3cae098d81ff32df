package routes

import (
	"net/http"
	"slices"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

// rejectUndeclaredInput makes every route that needs a key reject input that it
// would otherwise ignore, such as a misspelled filter. Public routes accept any
// query, because probes and scrapers add their own.
func rejectUndeclaredInput(groups []httpapi.Group) []httpapi.Group {
	for i := range groups {
		group := &groups[i]
		if group.Public {
			continue
		}
		group.Routes = slices.Clone(group.Routes)
		for j := range group.Routes {
			group.Routes[j].Handle = addInputChecks(group.Routes[j].Handle)
		}
	}
	return groups
}

func addInputChecks(handle httpapi.Handler) httpapi.Handler {
	return func(c *httpapi.RequestContext) error {
		if err := c.CheckQuery(); err != nil {
			return err
		}
		if c.Route.Method == http.MethodPost && c.Route.Request == nil {
			if err := checkNoBodyFields(c); err != nil {
				return err
			}
		}
		return handle(c)
	}
}

// checkNoBodyFields accepts an empty body, or the body of the same request over
// NATS, which only repeats the path's id.
func checkNoBodyFields(c *httpapi.RequestContext) error {
	var body api.ByID
	if err := c.DecodeOptional(&body); err != nil {
		return err
	}
	if body.ID != "" && body.ID != c.ID() {
		return api.BadParam("id", "The body has the id %.100q, but the path has %.100q.", body.ID, c.ID())
	}
	return nil
}
