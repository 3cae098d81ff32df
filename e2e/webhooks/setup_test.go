package webhooks

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/openai/openai-go/v4/option"
	sdk "github.com/openai/openai-go/v4/webhooks"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	allowLoopback = "allow_networks: [127.0.0.1/32]"
	secretA       = "whsec_YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWE="
	secretB       = "whsec_YmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmI="

	redKey, blueKey, adminKey = "red-key-0123456789abcdef", "blue-key-0123456789abcdef", "admin-key-0123456789abcdef"

	workspacesConfig = "workspaces:\n  red: {keys: [{name: red, key: " + redKey + "}]}\n" +
		"  blue: {keys: [{name: blue, key: " + blueKey + "}]}\n" +
		"admin_keys: [{name: admin, key: " + adminKey + "}]"

	eventQueued, eventCompleted = "batch.queued", "batch.completed"
)

func formatConfig(webhooks string, lines ...string) string {
	return "webhooks: {" + webhooks + "}\n" + strings.Join(lines, "\n") + "\n"
}

func startServer(t *testing.T, webhooks string, lines ...string) *harness.Server {
	t.Helper()
	return harness.Serve(t, harness.Options{Config: formatConfig(webhooks, lines...)})
}

func newEchoBatch(url string) harness.NewBatch {
	batch := harness.Inline("echo", "a", "b")
	batch.WebhookURL = url
	return batch
}

// A webhookRequest is one request to a receiver.
type webhookRequest struct {
	path   string
	header http.Header
	body   []byte
}

func (c webhookRequest) get(path string) gjson.Result { return gjson.GetBytes(c.body, path) }

func (c webhookRequest) unwrap(secret string) (*sdk.UnwrapWebhookEventUnion, error) {
	verifier := sdk.NewWebhookService(option.WithWebhookSecret(secret))
	return verifier.Unwrap(c.body, c.header)
}

// assertSignedBy checks that exactly these secrets signed the request.
func (c webhookRequest) assertSignedBy(t *testing.T, secrets ...string) {
	t.Helper()
	for i, secret := range secrets {
		if _, err := c.unwrap(secret); err != nil {
			t.Errorf("secret %d: %v", i, err)
		}
	}
	harness.AssertEqual(t, "signatures", len(strings.Fields(c.header.Get("Webhook-Signature"))), len(secrets))
}

type receiver struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	requests []webhookRequest
	handler  http.HandlerFunc
}

// startReceiver starts a receiver that records each request and then calls handler. A nil handler responds with
// 200.
func startReceiver(t *testing.T, handler http.HandlerFunc) *receiver {
	r := &receiver{t: t, handler: handler}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		r.mu.Lock()
		r.requests = append(r.requests, webhookRequest{path: request.URL.RequestURI(), header: request.Header, body: body})
		handler := r.handler
		r.mu.Unlock()
		if handler != nil {
			handler(w, request)
		}
	}))
	t.Cleanup(func() {
		r.CloseClientConnections()
		r.Close()
	})
	return r
}

func (r *receiver) resetHandler() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = nil
}

func hangRequest(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
func respondUnavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

// findRequests returns the requests so far for batch and eventType. An empty argument matches any value.
func (r *receiver) findRequests(batch, eventType string) (calls []webhookRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.requests {
		if (batch == "" || c.get("data.id").Str == batch) && (eventType == "" || c.get("type").Str == eventType) {
			calls = append(calls, c)
		}
	}
	return calls
}

// awaitRequest waits for count matching requests, and returns the last of them.
func (r *receiver) awaitRequest(batch, eventType string, count int) webhookRequest {
	r.t.Helper()
	harness.WaitUntil(r.t, "a webhook "+eventType, func() bool { return len(r.findRequests(batch, eventType)) >= count })
	return r.findRequests(batch, eventType)[count-1]
}

// awaitDeliveries waits until count of a batch's deliveries match a gjson query, and returns them.
func awaitDeliveries(t *testing.T, client *harness.Client, batch, query string, count int) (found []gjson.Result) {
	t.Helper()
	harness.WaitUntil(t, "deliveries with "+query, func() bool {
		found = gjson.Get(client.Get("/v1/batches/"+batch+"/deliveries"), "data.#("+query+")#").Array()
		return len(found) == count
	})
	return found
}

const deliveredQuery, attemptedQuery = `status=="delivered"`, `attempts.#>0`

func getWebhookSecret(client *harness.Client) string {
	return gjson.Get(client.Get("/v1/webhook_secret"), "secret").Str
}
