package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	apiKey   = "sk-0123456789abcdef"
	chatBody = `{ "model":"m", "max_tokens":9, "messages":[{"role":"user","content":"hi there"}]}`
)

func newRow(endpointPath string) *Request {
	return &Request{Endpoint: endpointPath, Body: []byte(chatBody), Model: "m", UpstreamModel: "m"}
}

// newTestClient starts a server with handler, and returns a client of it. configure may be nil.
func newTestClient(t *testing.T, handler http.HandlerFunc, configure func(*config.Upstream)) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	settings := config.NewUpstream("u", config.TypeOpenAI, server.URL)
	settings.APIKey = apiKey
	if configure != nil {
		configure(settings)
	}
	client := NewClient(settings, 1000)
	t.Cleanup(client.Close)
	return client
}

func TestBodyIsUnchangedExceptForModelAndExtraBody(t *testing.T) {
	echoBody := func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }
	request := newRow(endpoint.Chat)
	if actual := newTestClient(
		t,
		echoBody,
		nil,
	).callBaseURL(t.Context(), request).
		Response.Body; string(
		actual,
	) != chatBody {
		t.Errorf("sent %s", actual)
	}
	request.UpstreamModel = "big"
	setExtraBody := func(u *config.Upstream) { u.ExtraBody = []byte(`{"a.b":[1],"max_tokens":1}`) }
	actual := newTestClient(t, echoBody, setExtraBody).callBaseURL(t.Context(), request)
	expected := `{ "model":"big", "max_tokens":1, "messages":[{"role":"user","content":"hi there"}],"a.b":[1]}`
	if string(actual.Response.Body) != expected || string(request.Body) != chatBody {
		t.Errorf("sent %s, and the row is now %s", actual.Response.Body, request.Body)
	}
}

func TestCallClassifiesTransportErrors(t *testing.T) {
	var callCount atomic.Int32
	droppingClient := newTestClient(t, func(w http.ResponseWriter, _ *http.Request) {
		if callCount.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, "{}")
	}, nil)
	droppingClient.callBaseURL(t.Context(), newRow(endpoint.Chat)) // net/http resends only on a reused connection
	outcome := droppingClient.callBaseURL(t.Context(), newRow(endpoint.Chat))
	if outcome.Kind != ConnectionLost || callCount.Load() != 2 {
		t.Errorf("a dropped call: kind %d, %d calls", outcome.Kind, callCount.Load())
	}

	hangingClient := newTestClient(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}, func(u *config.Upstream) { u.Timeout = 20 * time.Millisecond })
	outcome = hangingClient.callBaseURL(t.Context(), newRow(endpoint.Chat))
	// On a loaded machine, the timeout may expire before the connection is established.
	for attempt := 0; outcome.Kind == Unreachable && attempt < 100; attempt++ {
		outcome = hangingClient.callBaseURL(t.Context(), newRow(endpoint.Chat))
	}
	if outcome.Cause.Code != "request_timeout" {
		t.Errorf("a hung call: %v", outcome.Cause)
	}

	tlsClient := newTestClient(t, nil, func(u *config.Upstream) {
		u.BaseURLs[0] = strings.Replace(u.BaseURLs[0], "http", "https", 1)
	})
	if outcome := tlsClient.callBaseURL(t.Context(), newRow(endpoint.Chat)); outcome.Kind != Unreachable {
		t.Errorf("https to a plain server: %v", outcome.Cause)
	}
}

func TestCorrectedTokenLimitFieldIsReused(t *testing.T) {
	var callCount atomic.Int32
	client := newTestClient(t, func(w http.ResponseWriter, r *http.Request) {
		callCount.Add(1)
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "max_tokens").Exists() {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error":{"message":"'max_tokens' is not supported. Use 'max_completion_tokens' instead."}}`)
			return
		}
		fmt.Fprint(w, `{"choices":[{"finish_reason":"stop","message":{"content":"ok"}}]}`)
	}, nil)
	for range 2 {
		if outcome := client.callBaseURL(t.Context(), newRow(endpoint.Messages)); outcome.Kind != Succeeded {
			t.Fatal(outcome.Cause)
		}
	}
	if callCount.Load() != 3 {
		t.Errorf("%d calls, expected 3", callCount.Load())
	}
}

// callBaseURL calls the only replica of c.
func (c *Client) callBaseURL(ctx context.Context, row *Request) Outcome {
	return c.Call(ctx, c.getBaseEndpoint(), row)
}

func (c *Client) getBaseEndpoint() discovery.Endpoint {
	return discovery.Endpoint{BaseURL: c.baseURL.String()}
}
