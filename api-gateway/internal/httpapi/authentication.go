package httpapi

import (
	"net/http"
	"strings"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/config"
)

// AuthenticateByKey returns the caller that the request's API key identifies.
func AuthenticateByKey(c *RequestContext) (api.Caller, error) {
	var bearer string
	if scheme, token, _ := strings.Cut(c.HTTP.Get(fiber.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		bearer = strings.TrimSpace(token)
	}
	var err error = api.Errorf(http.StatusUnauthorized, "invalid_api_key",
		"The request has no API key. Send one as `Authorization: Bearer KEY` or `x-api-key: KEY`.")
	// Both are tried, since a proxy in front may use Authorization for itself.
	for _, secret := range [...]string{bearer, c.HTTP.Get("X-Api-Key")} {
		if secret == "" {
			continue
		}
		var caller api.Caller
		if caller, err = c.AuthenticateSecret(secret); err == nil {
			return caller, nil
		}
	}
	c.HTTP.Set(fiber.HeaderWWWAuthenticate, "Bearer")
	return api.Caller{}, err
}

// AuthenticateSecret returns the caller whose key is secret, and otherwise sets c.LoginFailure.
func (c *RequestContext) AuthenticateSecret(secret string) (api.Caller, error) {
	cfg := c.Config.Get()
	if workspace, key, exists := cfg.FindKeyBySecret(secret); exists {
		return c.AcceptKey(workspace, key), nil
	}
	c.LoginFailure = new(api.DescribeRejectedSecret(cfg, secret))
	return api.Caller{}, api.NewLoginError(*c.LoginFailure)
}

// AcceptKey returns the caller of a key that the request has proven to have.
func (c *RequestContext) AcceptKey(workspace string, key config.Key) api.Caller {
	c.keyDigest = key.Digest()
	c.LoginFailure = nil
	return api.NewCaller(workspace, key)
}

// IsKeyRevoked reports whether the caller's key has since been revoked, replaced or moved to another workspace, or
// has expired.
func (c *RequestContext) IsKeyRevoked() bool {
	workspace, key, exists := c.Config.Get().FindKey(c.Caller.Key)
	return !exists || workspace != c.Caller.Workspace || key.Digest() != c.keyDigest
}

// SetInterface sets the origin of the request's audit lines.
func (c *RequestContext) SetInterface(name audit.Interface) {
	address := c.HTTP.RequestCtx().RemoteIP().String()
	c.Context = audit.WithOrigin(c.Context, audit.Origin{RequestID: c.RequestID, Interface: name, Address: address})
}
