package httpapi

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/gofiber/fiber/v3"
)

// Scheme returns the URL scheme of the connection: http or https.
func (c *RequestContext) Scheme() string {
	if c.HTTP.RequestCtx().IsTLS() {
		return "https"
	}
	return "http"
}

// BaseURL returns the URL at which the client reaches Barge, without /v1: public_url, or else the URL that the
// request's headers describe. A client that forges them affects only its own response, which is not cacheable.
func (c *RequestContext) BaseURL() string {
	if publicURL := c.Config.Get().PublicURL; publicURL != "" {
		return publicURL
	}
	base := url.URL{
		Scheme: c.Scheme(),
		Host:   cmp.Or(c.getFirstValue(fiber.HeaderXForwardedHost), c.HTTP.Get(fiber.HeaderHost)),
		Path:   strings.TrimRight(c.getFirstValue("X-Forwarded-Prefix"), "/"),
	}
	if scheme := strings.ToLower(c.getFirstValue(fiber.HeaderXForwardedProto)); scheme == "https" || scheme == "http" {
		base.Scheme = scheme
	}
	return base.String()
}

// getFirstValue returns the first element of a comma-separated header, which the outermost proxy has set.
func (c *RequestContext) getFirstValue(header string) string {
	value, _, _ := strings.Cut(c.HTTP.Get(header), ",")
	return strings.TrimSpace(value)
}
