package webhooks

import (
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func TestRetriedEventHasSameIDAndNewSignature(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, respondUnavailable)
	server := startServer(t, allowLoopback)
	id := server.Create(newEchoBatch(r.URL)).ID
	pending := awaitDeliveries(t, server.Client, id, attemptedQuery, 2)[1]
	harness.AssertEqual(t, "status", pending.Get("status").Str, "pending")
	harness.AssertEqual(
		t,
		"has a next attempt",
		pending.Get("next_attempt_at").Int() > pending.Get("attempts.0.at").Int(),
		true,
	)
	r.resetHandler()

	done := awaitDeliveries(t, server.Client, id, deliveredQuery, 2)[1]
	harness.AssertEqual(t, "the first attempt", done.Get("attempts.0.status_code").Int(), 503)
	harness.AssertEqual(t, "the last attempt", done.Get("attempts.@reverse.0.[status_code,error]").Raw, "[200,null]")
	first := r.awaitRequest(id, eventCompleted, 1)
	second := r.awaitRequest(id, eventCompleted, 2)
	second.assertSignedBy(t, getWebhookSecret(server.Client))
	harness.AssertEqual(t, "body", string(second.body), string(first.body))
	harness.AssertEqual(t, "id", second.header.Get("Webhook-Id"), done.Get("event_id").Str)
	harness.AssertEqual(
		t,
		"same timestamp",
		second.header.Get("Webhook-Timestamp") == first.header.Get("Webhook-Timestamp"),
		false,
	)
}

func TestResend(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, nil)
	server := startServer(t, allowLoopback)
	id := server.Create(newEchoBatch(r.URL)).ID
	path := "/v1/batches/" + id + "/deliveries/"
	resend := path + awaitDeliveries(t, server.Client, id, deliveredQuery, 2)[1].Get("id").Str + "/resend"
	harness.AssertEqual(t, "status", server.DoOK(http.MethodPost, resend, nil).Get("status").Str, "pending")
	harness.AssertEqual(
		t,
		"body",
		string(r.awaitRequest(id, eventCompleted, 2).body),
		string(r.awaitRequest(id, eventCompleted, 1).body),
	)
	harness.AssertEqual(
		t,
		"attempts",
		awaitDeliveries(t, server.Client, id, deliveredQuery, 2)[1].Get("attempts.#").Int(),
		2,
	)
	harness.AssertEqual(t, "calls", len(r.findRequests(id, "")), 3)

	harness.AssertEqual(
		t,
		"an unknown delivery",
		server.Do(http.MethodPost, path+"*/resend", nil).Status,
		http.StatusNotFound,
	)
	server.DoOK(http.MethodDelete, "/v1/batches/"+id, nil)
	harness.AssertEqual(t, "after a delete", server.Do(http.MethodPost, resend, nil).Status, http.StatusNotFound)
}

func TestDeadAndHungReceiversDelayNoOther(t *testing.T) {
	t.Parallel()
	dead := startReceiver(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	shared := startReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hung" {
			hangRequest(w, r)
		}
	})
	server := startServer(t, allowLoopback+", urls: ['"+dead.URL+"']")
	var last string
	for range 100 { // at a timeout of 15 s each, these would exceed WaitTimeout if they blocked other deliveries
		last = server.Create(newEchoBatch(shared.URL + "/hung")).ID
	}
	shared.awaitRequest(server.Create(newEchoBatch(shared.URL+"/alive")).ID, eventCompleted, 1)
	harness.AssertEqual(t, "calls for the last hung batch", len(shared.findRequests(last, "")), 0)
	harness.AssertContains(
		t,
		"the error",
		awaitDeliveries(t, server.Client, last, attemptedQuery, 2)[0].Get("attempts.0.error").Str,
		"connection",
	)
	harness.AssertEqual(t, "exit status with attempts in flight", server.Stop(), 0)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := startReceiver(t, nil)
	r := startReceiver(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	server := startServer(t, allowLoopback+", urls: ['"+r.URL+"/global']")
	for _, d := range awaitDeliveries(t, server.Client, server.Create(newEchoBatch(r.URL)).ID, attemptedQuery, 4) {
		harness.AssertEqual(t, "status", d.Get("status").Str, "pending")
		harness.AssertContains(t, "the error", d.Get("attempts.0.error").Str, "redirects are not followed")
	}
	harness.AssertEqual(t, "calls elsewhere", len(elsewhere.findRequests("", "")), 0)
}

func TestPrivateAddressIsRejectedAtCreateAndDial(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, respondUnavailable)
	server := startServer(t, allowLoopback)
	id := server.Create(newEchoBatch(r.URL)).ID
	awaitDeliveries(t, server.Client, id, attemptedQuery, 2)
	server.Options.Config = formatConfig("")
	server.Restart()
	calls := len(r.findRequests("", ""))
	awaitDeliveries(t, server.Client, id, `attempts.@reverse.0.error%"*not public*"`, 2)

	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"} {
		rejection := server.Do(http.MethodPost, "/v1/batches", newEchoBatch(strings.Replace(r.URL, "127.0.0.1", host, 1)))
		harness.AssertEqual(t, host, rejection.Status, http.StatusBadRequest)
		harness.AssertEqual(t, host, rejection.Get("error.param").Str, "webhook_url")
	}
	harness.AssertEqual(t, "calls", len(r.findRequests("", "")), calls)
}

func TestOnlyTheOperatorsURLsUseAProxy(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, nil)
	proxy := startReceiver(t, nil)
	url := strings.Replace(r.URL, "127.0.0.1", "LOCALHOST", 1) // Go bypasses the proxy only for the lower-case name
	server := harness.Serve(
		t,
		harness.Options{
			Config: formatConfig(allowLoopback + ", urls: ['" + url + "/global']"),
			Env:    []string{"HTTP_PROXY=" + proxy.URL},
		},
	)
	awaitDeliveries(t, server.Client, server.Create(newEchoBatch(url+"/own")).ID, deliveredQuery, 4)
	for i := range 2 {
		harness.AssertEqual(t, "through the proxy", proxy.awaitRequest("", "", i+1).path, "/global")
		harness.AssertEqual(t, "direct", r.awaitRequest("", "", i+1).path, "/own")
	}
}
