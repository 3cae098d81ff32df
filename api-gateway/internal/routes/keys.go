package routes

import (
	"net/http"
	"net/url"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

var keys = httpapi.Group{Name: "Keys", Routes: []httpapi.Route{
	{
		Method:   http.MethodPost,
		Path:     "/v1/keys",
		Name:     "createKey",
		Summary:  "Create a key, and get its secret once",
		Request:  httpapi.JSON[api.CreateKeyRequest](),
		Response: httpapi.JSON[api.CreatedKey](),
		Handle:   createKey,
	},
	{
		Method:  http.MethodGet,
		Path:    "/v1/keys",
		Name:    "listKeys",
		Summary: "List keys by name",
		Params: []httpapi.Param{
			httpapi.Query[string]("after", "The name after which the page starts.").OrEmpty(),
			httpapi.Query[int]("limit", "From 1 to 1000, which is the default."),
		},
		Response: httpapi.JSON[api.List[api.Key]](),
		Handle:   listKeys,
	},
	{
		Method:            http.MethodPost,
		Path:              "/v1/keys/{id}/expire",
		Name:              "expireKey",
		Summary:           "Make a key expire, at once or after expires_in",
		Request:           httpapi.JSON[api.KeyExpiry](),
		IsRequestOptional: true,
		Response:          httpapi.JSON[api.Key](),
		Handle:            expireKey,
	},
	{
		Method:   http.MethodDelete,
		Path:     "/v1/keys/{id}",
		Name:     "revokeKey",
		Summary:  "Revoke a key",
		Response: httpapi.JSON[api.Key](),
		Handle:   revokeKey,
	},
}}

func createKey(c *httpapi.RequestContext) error {
	var request api.CreateKeyRequest
	if err := c.DecodeOptional(&request); err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.CreateKey, request))
}

func listKeys(c *httpapi.RequestContext) error {
	limit, err := c.QueryInt("limit")
	if err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.ListKeys, api.ListKeysRequest{After: c.HTTP.Query("after"), Limit: limit}))
}

func expireKey(c *httpapi.RequestContext) error {
	request := api.ExpireKeyRequest{ID: getKeyName(c)}
	if err := c.DecodeOptional(&request.KeyExpiry); err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.ExpireKey, request))
}

func revokeKey(c *httpapi.RequestContext) error {
	return c.Respond(c.Invoke(api.RevokeKey, api.ByID{ID: getKeyName(c)}))
}

// getKeyName decodes the path's {id}, since clients escape the @ in a name.
func getKeyName(c *httpapi.RequestContext) string {
	if name, err := url.PathUnescape(c.ID()); err == nil {
		return name
	}
	return c.ID()
}
