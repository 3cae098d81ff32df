package synchttp

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
)

func newPlainTransport() http.RoundTripper {
	base := &http.Transport{DialContext: new(net.Dialer).DialContext}
	return New(base, &url.URL{Scheme: "http"})
}

func postText(ctx context.Context, transport http.RoundTripper, address, text string, maxBytes int64) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(text))
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	responseText, err := io.ReadAll(io.LimitReader(response.Body, maxBytes))
	return string(responseText), err
}

func TestReusedConnectionReturnsMatchingResponse(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/hints":
			w.WriteHeader(http.StatusEarlyHints)
		case "/close":
			w.Header().Set("Connection", "close")
		case "/chunked":
			_ = http.NewResponseController(w).Flush()
		case "/unread":
			text = append(text, strings.Repeat("x", 100_000)...)
		}
		_, _ = w.Write(text)
	}))
	defer server.Close()
	transport := newPlainTransport()
	var callers sync.WaitGroup
	for _, caller := range []string{"a", "b", "c"} {
		callers.Go(func() {
			for _, path := range []string{"/", "/hints", "/", "/close", "/", "/chunked", "/", "/unread", "/"} {
				expected := caller + path
				maxBytes := int64(100)
				if path == "/unread" {
					maxBytes = int64(len(expected))
				}
				if actual, err := postText(t.Context(), transport, server.URL+path, expected,
					maxBytes); actual != expected || err != nil {
					t.Errorf("response is %q, %v; expected %q", actual, err, expected)
				}
			}
		})
	}
	callers.Wait()
}

func TestCancellationClosesConnection(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close() // which waits for the handler
	if _, err := postText(ctx, newPlainTransport(), server.URL, "text", 1); err == nil {
		t.Error("the call succeeded")
	}
}

func TestTLSProxiesAndLargeBodiesUseBaseTransport(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	defer server.Close()
	serverURL, _ := url.Parse(server.URL)
	proxied := &http.Transport{Proxy: http.ProxyURL(serverURL)}
	if New(proxied, serverURL).pool != nil {
		t.Error("a server behind a proxy bypasses the base transport")
	}
	baseCallCount := 0
	base := &http.Transport{DialContext: new(net.Dialer).DialContext}
	base.Proxy = func(*http.Request) (*url.URL, error) {
		baseCallCount++
		return nil, nil
	}
	if New(base, &url.URL{Scheme: "https"}).pool != nil {
		t.Error("a server with TLS bypasses the base transport")
	}
	transport := New(base, serverURL)
	for size, expected := range map[int]int{64 << 10: 0, 64<<10 + 1: 1} {
		baseCallCount = 0
		_, err := postText(t.Context(), transport, server.URL, strings.Repeat("x", size), 1)
		if err != nil || baseCallCount != expected {
			t.Errorf("%d bytes: %d requests through the base transport, %v; expected %d", size, baseCallCount, err, expected)
		}
	}
}

func TestTruncatedResponseIsError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, "short")
	}))
	defer server.Close()
	if actual, err := postText(t.Context(), newPlainTransport(), server.URL, "text", 100); err == nil {
		t.Errorf("got %q", actual)
	}
}
