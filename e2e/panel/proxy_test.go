package panel_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

// fault handles a request in place of barge, to which it may pass the request on.
type fault func(w http.ResponseWriter, r *http.Request, barge http.Handler)

// faultRule applies its fault to the requests with that method and a path that ends in pathSuffix.
type faultRule struct {
	method, pathSuffix string
	fault              fault
}

// faultyProxy stands between the browser and Barge.
type faultyProxy struct {
	URL  string
	rule atomic.Pointer[faultRule]
}

func startFaultyProxy(t *testing.T, target string) *faultyProxy {
	barge := httputil.NewSingleHostReverseProxy(harness.Must(url.Parse(target))(t))
	barge.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := &faultyProxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rule := proxy.rule.Load()
		if rule == nil || r.Method != rule.method || !strings.HasSuffix(r.URL.Path, rule.pathSuffix) {
			barge.ServeHTTP(w, r)
			return
		}
		rule.fault(w, r, barge)
	}))
	t.Cleanup(server.Close)
	proxy.URL = server.URL
	return proxy
}

func (p *faultyProxy) setFault(method, pathSuffix string, f fault) {
	p.rule.Store(&faultRule{method: method, pathSuffix: pathSuffix, fault: f})
}

func (p *faultyProxy) clearFault() { p.rule.Store(nil) }

// cutResponse lets Barge handle the request, and breaks the connection within the response. A browser would itself
// repeat a request that got no byte.
func cutResponse(w http.ResponseWriter, r *http.Request, barge http.Handler) {
	barge.ServeHTTP(httptest.NewRecorder(), r)
	_, _ = io.WriteString(w, `{"id":`)
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// withholdResponse lets Barge handle the request, and never responds.
func withholdResponse(_ http.ResponseWriter, r *http.Request, barge http.Handler) {
	barge.ServeHTTP(httptest.NewRecorder(), r)
	<-r.Context().Done()
}

func cutRequest(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// delayRequest passes a request on once release is closed.
func delayRequest(release <-chan struct{}) fault {
	return func(w http.ResponseWriter, r *http.Request, barge http.Handler) {
		body, _ := io.ReadAll(r.Body) // the context ends with the connection only once the body is read
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		select {
		case <-release:
			barge.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// controlTimeouts makes the page's requests time out only when expireTimeouts is called.
func (p *tab) controlTimeouts() {
	p.eval(`(window.timeouts = [], AbortSignal.timeout = () => {
		timeouts.push(new AbortController());
		return timeouts.at(-1).signal;
	})`)
}

func (p *tab) expireTimeouts() { p.eval("timeouts.forEach((timeout) => timeout.abort())") }
