package panel_test

import (
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func TestAdminCreatesExpiresAndRevokesKeys(t *testing.T) {
	w := startFixture(t, nil)
	proxy := startFaultyProxy(t, w.URL)
	p := openTab(t, proxy.URL).signIn(adminKey)
	p.pressControl("nav a", "Keys")
	p.waitForText("tr", "oncallfrom the configuration")
	p.waitForTexts("td button")

	p.pressControl("button", "New key")
	p.fillField("name", "intern")
	p.fillField("workspace", "lab")
	p.fillField("models", "spare, echo")
	p.pressControl("dialog button", "Create key")
	p.waitForText("dialog", "The secret of intern")
	intern := w.As(p.eval("document.querySelector('dialog pre').textContent"))
	harness.AssertEqual(t, "the workspace", intern.Create(harness.Inline("echo", "a")).Get("workspace").Str, "lab")
	p.pressControl("dialog button", "✕")
	p.waitForText("tr", "Activelabspare, echoNever")
	p.assertFitsMobileViewport()

	p.pressControl("td button", "Expire")
	p.fillField("expires_in", "7 days")
	p.pressControl("dialog button", "Set expiry")
	p.waitForText("tr", "in 7 days")
	p.pressControl("td button", "Revoke")
	p.pressControl("dialog button", "Revoke key")
	p.waitForText("tr", "Revoked")
	harness.AssertEqual(t, "the status for the revoked key", intern.Do("GET", "/v1/batches", nil).Status, 401)

	proxy.setFault("POST", "/keys", cutResponse)
	p.pressControl("button", "New key")
	p.fillField("name", "lost")
	p.fillField("workspace", "lab")
	p.pressControl("dialog button", "Create key")
	p.waitForText("dialog .bad-text", "If lost appears in the list, its secret is lost")
	p.waitForText("td.lead", "lost")
}
