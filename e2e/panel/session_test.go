package panel_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/barge/barge/e2e/harness"
)

func requestSessionCookie(t *testing.T, page *harness.Client, key string) *http.Cookie {
	t.Helper()
	cookie, err := http.ParseSetCookie(
		page.DoOK("POST", "/session", map[string]string{"key": key}).Header.Get("Set-Cookie"),
	)
	harness.RequireNoError(t, err)
	return cookie
}

// newPanelClient returns a client that sends the panel's headers, signed in with key unless that is empty.
func (w fixture) newPanelClient(t *testing.T, key string) *harness.Client {
	page := w.With("Authorization", "").With("X-Barge-Panel", "1")
	if key == "" {
		return page
	}
	cookie := requestSessionCookie(t, page, key)
	return page.With("Cookie", cookie.Name+"="+cookie.Value)
}

func TestSessionSurvivesRestartButNotKeyRotation(t *testing.T) {
	w := startFixture(t, nil)
	cookie := requestSessionCookie(t, w.newPanelClient(t, ""), otherKey)
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.MaxAge <= 0 || cookie.Secure ||
		strings.Contains(cookie.Value, otherKey) {
		t.Errorf("the cookie is %s", cookie)
	}
	harness.AssertEqual(
		t,
		"Secure behind a proxy",
		requestSessionCookie(t, w.newPanelClient(t, "").With("X-Forwarded-Proto", "https"), otherKey).Secure,
		true,
	)
	harness.AssertEqual(
		t,
		"Secure for an https page",
		requestSessionCookie(t, w.newPanelClient(t, "").With("Origin", "https://barge.test"), otherKey).Secure,
		true,
	)

	status := func() int {
		return w.newPanelClient(t, "").With("Cookie", cookie.Name+"="+cookie.Value).Do("GET", "/v1/files", nil).Status
	}
	w.Restart()
	harness.AssertEqual(t, "after a restart", status(), http.StatusOK)
	w.Options.Config = strings.Replace(w.Options.Config, otherKey, "replaced-0123456789", 1)
	w.Restart()
	harness.AssertEqual(t, "once the key is replaced", status(), http.StatusUnauthorized)
}

func TestCrossSiteWritesAreRejected(t *testing.T) {
	w := startFixture(t, nil)
	page := w.newPanelClient(t, harness.Key)
	for name, client := range map[string]*harness.Client{
		"without the header": page.With("X-Barge-Panel", ""),
		"from another site":  page.With("Sec-Fetch-Site", "cross-site"),
		"from another port":  page.With("Sec-Fetch-Site", "same-site"),
	} {
		for _, write := range []harness.Response{
			client.Do("POST", "/v1/batches", harness.Inline("m", "a")),
			client.Do("POST", "/v1/files", ""),
			client.Do("POST", "/session", map[string]string{"key": otherKey}),
			client.Do("DELETE", "/session", nil),
		} {
			harness.AssertEqual(t, name, write.Get("error.code").Str+write.Header.Get("Set-Cookie"), "cross_site_request")
		}
	}
	page.Create(harness.Inline("m", "a"))
	harness.AssertEqual(t, "batches", page.DoOK("GET", "/v1/batches", nil).Get("data.#").Int(), 1)
}

func TestPanelRoutesAreScopedToWorkspace(t *testing.T) {
	w := startFixture(t, nil)
	id := w.AwaitStatus(w.Create(harness.Inline("m", "a")).ID, "completed").ID
	file := w.Upload("a.csv", "prompt\nsecret\n")
	for key, expected := range map[string]int{harness.Key: 200, otherKey: 404, adminKey: 403, "": 401} {
		page := w.newPanelClient(t, key)
		for _, path := range []string{
			"batches/" + id + "/rows?from=1&limit=1", "batches/" + id + "/rows/1",
			"batches/" + id + "/layout", "batches/" + id + "/values", "files/" + file,
			"batches/" + id + "/settings", "results/" + id,
		} {
			harness.AssertEqual(t, key+" "+path, page.Do("GET", "/panel/"+path, nil).Status, expected)
		}
		if key != adminKey { // the tree has no content
			harness.AssertEqual(t, key+" tree", page.Do("GET", "/panel/batches/"+id+"/retry-tree", nil).Status, expected)
		}
		harness.AssertEqual(
			t,
			key+" preview",
			page.Do("POST", "/panel/files/"+file+"/preview", `{"model":"m"}`).Status,
			expected,
		)
	}
	for path, expected := range map[string]int{
		"rows/0": 404, "rows/2": 404, "rows/x": 404, "rows?from=9&limit=1": 200, "rows?from=1&limit=101": 400,
		"rows?from=0": 400, "rows?before=1": 200, "rows?outcome=x": 400, "rows?samples=1": 400,
	} {
		harness.AssertEqual(t, path, w.Do("GET", "/panel/batches/"+id+"/"+path, nil).Status, expected)
	}
}

func TestSigningInAndOutBehindAPathPrefix(t *testing.T) {
	w := startFixture(t, nil)
	barge, _ := url.Parse(w.URL)
	site := http.NewServeMux()
	site.Handle("/barge/", http.StripPrefix("/barge", httputil.NewSingleHostReverseProxy(barge)))
	site.HandleFunc("/neighbour", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "cookie:"+r.Header.Get("Cookie"))
	})
	proxy := httptest.NewServer(site)
	t.Cleanup(proxy.Close)

	p := openTab(t, proxy.URL+"/barge/")
	p.fillField("key", "wrong")
	p.pressControl("button", "Sign in")
	p.waitForText("[role=alert]", "does not know this API key")
	p.signIn(" " + harness.Key + " ")
	p.waitForText("main", "No batches yet")
	harness.AssertEqual(
		t,
		"what scripts can read",
		p.eval("document.cookie + localStorage.length + sessionStorage.length"),
		"00",
	)
	harness.AssertEqual(
		t,
		"what the rest of the site gets",
		p.eval("fetch('/neighbour').then((r) => r.text())"),
		"cookie:",
	)

	p.openView("new")
	p.fillField("model", "echo")
	p.runActions(chromedp.SetUploadFiles("input[type=file]", []string{harness.WriteFile(t, "hello.txt", "Hello\n")}))
	p.pressControl("button:enabled", "Start batch")
	p.waitForTexts("td.prose", "Hello", "Hello")
	p.runActions(chromedp.Reload())
	p.waitForText("h1", "hello.txt")

	p.pressControl("button", "Sign out")
	p.waitForText("h1", "Sign in")
	harness.AssertEqual(t, "after signing out", p.eval("fetch('v1/batches').then((r) => r.status)"), "401")
}

// Another port is the same site, so the browser does send it the cookie.
func TestFormOnAnotherPortCannotCancelBatch(t *testing.T) {
	w := startFixture(t, nil)
	template := harness.Inline("m", "a")
	template.Cron = "0 0 1 1 *"
	id := w.Create(template).ID
	other := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(out, `<html><form method=post action="%s/v1/batches/%s/cancel"><button>Go</button></form>`, w.URL, id)
	}))
	t.Cleanup(other.Close)

	p := w.openSignedInTab(t)
	p.runActions(chromedp.Navigate(other.URL))
	p.pressControl("button", "Go")
	p.waitForText("body", "cross_site_request")
	harness.AssertEqual(t, "the status", w.Batch(id).Status, "scheduled")
}
