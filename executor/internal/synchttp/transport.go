// Package synchttp sends requests to one server, and survives its closing of keep-alive connections.
//
// Small requests to a server without TLS, such as a GPU server on the local network, are sent on the
// caller's goroutine. http.Transport passes each request through two more goroutines, which with a fast
// upstream costs more than all of Barge's other work on a row.
package synchttp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// maxBodyBytes fits in a socket's send buffer, so a server that responds before it has read the
// request cannot leave both sides blocked in a write.
const maxBodyBytes = 64 << 10

// Transport is an http.RoundTripper for one server. It sends a request twice only if the server closed a
// reused connection without reading it.
type Transport struct {
	pool      *pool // nil if the server is behind TLS or a proxy
	keepAlive *http.Transport
	singleUse *http.Transport

	reusePause reusePause
	// resetsRequests is set once the server has reset a new connection too. Its resets then prove nothing.
	resetsRequests atomic.Bool
}

// New returns the Transport for the server at baseURL, with the settings of base. base.DialContext must be set.
func New(base *http.Transport, baseURL *url.URL) *Transport {
	return newTransport(base, baseURL, maxResetAge)
}

func newTransport(base *http.Transport, baseURL *url.URL, maxResetAge time.Duration) *Transport {
	dial := func(ctx context.Context, network, address string) (*watchedConn, error) {
		netConn, err := base.DialContext(ctx, network, address)
		return &watchedConn{Conn: netConn, maxResetAge: maxResetAge}, err
	}
	t := &Transport{keepAlive: base.Clone()}
	t.keepAlive.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		watched, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watched, nil
	}
	t.singleUse = t.keepAlive.Clone()
	t.singleUse.DisableKeepAlives = true
	if baseURL.Scheme == "http" && !isProxied(base, baseURL) {
		t.pool = &pool{dial: dial, reusePause: &t.reusePause}
	}
	return t
}

func isProxied(base *http.Transport, baseURL *url.URL) bool {
	if base.Proxy == nil {
		return false
	}
	proxy, err := base.Proxy(&http.Request{URL: baseURL})
	return proxy != nil || err != nil
}

// CloseIdleConnections does not affect requests in flight.
func (t *Transport) CloseIdleConnections() {
	t.keepAlive.CloseIdleConnections()
	if t.pool != nil {
		t.pool.closeIdle(0)
	}
}

// RoundTrip sends request, whose GetBody must be set if it has a body. Cancelling its context also
// interrupts a read of the response body.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.reusePause.isActive() {
		return t.singleUse.RoundTrip(request)
	}
	response, failedConn, err := t.send(request)
	if failedConn == nil || !failedConn.isReused.Load() || request.Context().Err() != nil {
		return response, err
	}
	isReset := failedConn.isResetAtOnce.Load() && !t.resetsRequests.Load()
	if failedConn.requestAge() <= failedConn.maxResetAge+maxResetDelay {
		t.reusePause.begin()
	}
	if !failedConn.isClosedFirst.Load() && !isReset {
		return nil, err
	}
	response, resendErr := t.resend(request)
	if resendErr != nil {
		// The first error is returned, since the request may be why the server no longer accepts connections.
		return nil, err
	}
	return response, nil
}

// send sends request on any connection. failedConn is set if an HTTP/1 connection failed before the response began.
func (t *Transport) send(request *http.Request) (response *http.Response, failedConn *watchedConn, err error) {
	if t.pool != nil && request.ContentLength <= maxBodyBytes {
		return t.pool.send(request)
	}
	return sendTraced(t.keepAlive, request)
}

// resend sends request on a new connection.
func (t *Transport) resend(request *http.Request) (response *http.Response, err error) {
	request = request.WithContext(request.Context())
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	response, failedConn, err := sendTraced(t.singleUse, request)
	if failedConn != nil && failedConn.isResetAtOnce.Load() {
		t.resetsRequests.Store(true)
	}
	return response, err
}

// sendTraced is Transport.send through transport.
func sendTraced(transport *http.Transport, request *http.Request) (*http.Response, *watchedConn, error) {
	var waitingConn atomic.Pointer[watchedConn]
	trace := &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			netConn := info.Conn
			// HTTP/2 announces a close, and net/http resends the requests that were not processed.
			if tlsConn, isTLS := netConn.(*tls.Conn); isTLS && tlsConn.ConnectionState().NegotiatedProtocol != "h2" {
				netConn = tlsConn.NetConn()
			}
			watched, isWatched := netConn.(*watchedConn)
			if isWatched {
				watched.beginRequest(info.Reused)
			}
			waitingConn.Store(watched)
		},
		GotFirstResponseByte: func() { waitingConn.Store(nil) },
	}
	response, err := transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil {
		return nil, waitingConn.Load(), err
	}
	return response, nil, nil
}
