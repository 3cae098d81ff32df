package webhooks

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/harness"
)

const rotatePath = "/v1/webhook_secret/rotate"

func TestRotation(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, nil)
	server := startServer(t, allowLoopback)
	next := func() webhookRequest { return r.awaitRequest(server.Create(newEchoBatch(r.URL)).ID, eventCompleted, 1) }
	early := next() // signed before any request for the secret
	first := getWebhookSecret(server.Client)
	early.assertSignedBy(t, first)

	rotated := server.DoOK(http.MethodPost, rotatePath, nil)
	harness.AssertEqual(
		t,
		"overlap",
		time.Until(time.Unix(rotated.Get("old_secrets_expire_at").Int(), 0)).Round(time.Hour),
		24*time.Hour,
	)
	server.Restart()
	next().assertSignedBy(t, rotated.Get("secret").Str, first)

	harness.AssertEqual(
		t,
		"a misspelt field",
		server.Do(http.MethodPost, rotatePath, `{"keep_old":false}`).Status,
		http.StatusBadRequest,
	)
	third := server.DoOK(http.MethodPost, rotatePath, `{"keep_old_secret_active_for_24_hours":false}`).Get("secret").Str
	next().assertSignedBy(t, third)

	server.Options.Config = formatConfig(allowLoopback + ", secret: [" + secretB + ", " + secretA + "]")
	server.Restart()
	next().assertSignedBy(t, secretA, secretB)
	harness.AssertEqual(t, "the configured secret", getWebhookSecret(server.Client), secretB)
	harness.AssertEqual(
		t,
		"rotating a configured secret",
		server.Do(http.MethodPost, rotatePath, nil).Status,
		http.StatusConflict,
	)
}

func TestSecretsAndDeliveriesAreIsolatedByWorkspace(t *testing.T) {
	t.Parallel()
	own := startReceiver(t, respondUnavailable)
	global := startReceiver(t, respondUnavailable)
	withToken := func(r *receiver, token string) string {
		return strings.Replace(r.URL, "//", "//user:"+token+"@", 1) + "/" + token + "?key=" + token
	}
	server := startServer(
		t,
		allowLoopback+", secret: "+secretA+", urls: ['"+withToken(global, "operator-token")+"']",
		workspacesConfig,
	)
	red := server.As(redKey)
	blue := server.As(blueKey)
	admin := server.As(adminKey)
	id := red.Create(newEchoBatch(withToken(own, "red-token"))).ID
	own.awaitRequest(id, eventCompleted, 1).assertSignedBy(t, getWebhookSecret(red))
	global.awaitRequest(id, eventCompleted, 1).assertSignedBy(t, secretA)
	harness.AssertEqual(
		t,
		"secrets are shared",
		getWebhookSecret(red) == getWebhookSecret(blue) || getWebhookSecret(red) == secretA,
		false,
	)

	path := "/v1/batches/" + id + "/deliveries"
	resend := "/" + awaitDeliveries(t, red, id, attemptedQuery, 4)[0].Get("id").Str + "/resend"
	harness.AssertEqual(t, "another workspace's list", blue.Do(http.MethodGet, path, nil).Status, http.StatusNotFound)
	harness.AssertEqual(
		t,
		"another workspace's resend",
		blue.Do(http.MethodPost, path+resend, nil).Status,
		http.StatusNotFound,
	)
	harness.AssertEqual(
		t,
		"a resend through its own batch",
		blue.Do(
			http.MethodPost,
			"/v1/batches/"+blue.Create(newEchoBatch("")).ID+"/deliveries"+resend,
			nil,
		).Status,
		http.StatusNotFound,
	)
	harness.AssertEqual(
		t,
		"an admin's read",
		admin.Do(http.MethodGet, "/v1/webhook_secret", nil).Status,
		http.StatusForbidden,
	)
	harness.AssertEqual(t, "an admin's rotation", admin.Do(http.MethodPost, rotatePath, nil).Status, http.StatusForbidden)

	harness.WaitUntil(t, "both failures to be logged", func() bool {
		return strings.Contains(server.Stderr(), own.URL) && strings.Contains(server.Stderr(), global.URL)
	})
	harness.AssertContains(t, "the workspace's list", red.Get(path), "red-token")
	harness.AssertContains(t, "the admin's list", admin.Get(path), global.URL)
	harness.AssertNotContains(t, "the workspace's list", red.Get(path), global.Listener.Addr().String())
	harness.AssertNotContains(
		t,
		"the admin's list",
		admin.Get(path)+admin.DoOK(http.MethodPost, path+resend, nil).Body,
		"-token",
	)
	harness.AssertNotContains(t, "the log", server.Stderr(), "-token")
}
