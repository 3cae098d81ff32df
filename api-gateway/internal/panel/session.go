package panel

import (
	"net/http"
	"strings"
	"time"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/audit"
)

const (
	cookieName = "barge_session"
	sessionTTL = 24 * time.Hour
	// A cross-origin page can set panelHeader only after a CORS preflight, which Barge never grants.
	panelHeader = "X-Barge-Panel"
)

type credentials struct {
	Key string `json:"key"`
}

func signIn(c *httpapi.RequestContext) error {
	if err := checkSameOrigin(c); err != nil {
		return err
	}
	var submitted credentials
	if err := c.Decode(&submitted); err != nil {
		return err
	}
	c.SetInterface(audit.Panel)
	secret := strings.TrimSpace(submitted.Key)
	caller, err := c.AuthenticateSecret(secret)
	if err != nil {
		return err
	}
	setCookie(c, formatToken(caller.Key, secret, time.Now().Add(sessionTTL).Unix()), sessionTTL)
	audit.LogChange(
		c.Context,
		c.Log,
		audit.Entry{Action: "sessions.create", KeyName: caller.Key, Workspace: caller.Workspace},
	)
	return c.Respond(buildProfile(c.Config.Get(), caller), nil)
}

func signOut(c *httpapi.RequestContext) error {
	if err := checkSameOrigin(c); err != nil {
		return err
	}
	setCookie(c, "", -time.Second)
	return c.Respond(struct{}{}, nil)
}

func setCookie(c *httpapi.RequestContext, token string, ttl time.Duration) {
	cookie := http.Cookie{
		Name:     cookieName,
		Value:    token,
		MaxAge:   int(ttl.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		// Origin reveals a proxy that terminates TLS without setting X-Forwarded-Proto.
		Secure: c.HTTP.Get(fiber.HeaderXForwardedProto) == "https" ||
			strings.HasPrefix(c.HTTP.Get(fiber.HeaderOrigin), "https:"),
	}
	c.HTTP.Set(fiber.HeaderSetCookie, cookie.String())
}

// checkSameOrigin rejects a write request that does not come from the panel's page. SameSite is insufficient,
// because another port or subdomain is the same site.
func checkSameOrigin(c *httpapi.RequestContext) error {
	if method := c.HTTP.Method(); method == http.MethodGet || method == http.MethodHead {
		return nil
	}
	// Browsers send Sec-Fetch-Site only over HTTPS and to localhost.
	if c.HTTP.Get(panelHeader) == "" || c.HTTP.Get("Sec-Fetch-Site", "same-origin") != "same-origin" {
		return api.Errorf(
			http.StatusForbidden,
			"cross_site_request",
			"Only the panel's own page may write with its session. Other clients send an API key.",
		)
	}
	return nil
}

type authenticator = func(*httpapi.RequestContext) (api.Caller, error)

func addSessionFallback(byKey authenticator) authenticator {
	if byKey == nil {
		byKey = httpapi.AuthenticateByKey
	}
	return func(c *httpapi.RequestContext) (api.Caller, error) {
		caller, err := byKey(c)
		cookie := c.HTTP.Cookies(cookieName)
		if err == nil || cookie == "" || api.AsError(err).Status != http.StatusUnauthorized {
			return caller, err
		}
		c.SetInterface(audit.Panel)
		cfg := c.Config.Get()
		session := parseToken(cookie)
		workspace, key, isValid := session.verify(cfg, time.Now())
		if !isValid {
			c.LoginFailure = new(api.DescribeRejectedName(cfg, session.keyName))
			return caller, api.Errorf(http.StatusUnauthorized, "session_ended", "The session has ended. Sign in again.")
		}
		c.HTTP.Response().Header.Del(fiber.HeaderWWWAuthenticate)
		return c.AcceptKey(workspace, key), checkSameOrigin(c)
	}
}
