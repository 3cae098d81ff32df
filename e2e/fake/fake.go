// Package fake is a model server for tests and benchmarks. It implements OpenAI's, Azure's and Anthropic's
// protocols, counts the calls for each row, and fails as a Script specifies.
package fake

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Options configures an Upstream. With the zero value, every call succeeds immediately.
type Options struct {
	// Addr is where to listen. The default is a free loopback port.
	Addr string
	// Script selects each reply. With nil, every call succeeds.
	Script Script
	// Slots is the maximum number of calls processed at once; 0 is no limit. Further calls get 429, or wait in order
	// if Queue is set.
	Slots int
	Queue bool
	// CachedDocuments is the size of the prefix cache; 0 is no cache.
	CachedDocuments int
	// Prefill is how long after its first call a document begins to hit.
	Prefill time.Duration
	// CountOnly disables Log, so that a million calls take little memory.
	CountOnly bool
}

// Upstream is a running fake model server.
type Upstream struct {
	// Origin is the base URL for Anthropic's and Azure's clients.
	Origin string
	// URL is the base URL for OpenAI's clients: Origin plus "/v1".
	URL string

	server *http.Server
	script atomic.Pointer[Script]
	slots  chan struct{}
	queue  bool
	cache  *prefixCache
	callLog
}

// Listen starts an Upstream, which the caller must Close.
func Listen(options Options) (*Upstream, error) {
	listener, err := net.Listen("tcp", cmp.Or(options.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("start the fake upstream: %w", err)
	}
	origin := "http://" + listener.Addr().String()
	u := &Upstream{Origin: origin, URL: origin + "/v1", queue: options.Queue}
	u.countByRow = map[string]int{}
	u.countOnly = options.CountOnly
	if options.Slots > 0 {
		u.slots = make(chan struct{}, options.Slots)
	}
	if options.CachedDocuments > 0 {
		u.cache = &prefixCache{size: options.CachedDocuments, prefill: options.Prefill}
	}
	u.SetScript(options.Script)
	u.server = &http.Server{Handler: u}
	go u.server.Serve(listener) //nolint:errcheck // it only returns once closed
	return u, nil
}

// Start starts an Upstream that ends with the test.
func Start(t testing.TB, options Options) *Upstream {
	t.Helper()
	u, err := Listen(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(u.Close)
	return u
}

// Close stops listening and aborts the calls in flight.
func (u *Upstream) Close() { _ = u.server.Close() }

// SetScript replaces the script for the calls that arrive from now on.
func (u *Upstream) SetScript(script Script) { u.script.Store(&script) }

var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// ServeHTTP handles one model call. A test can mount it beside its own routes.
func (u *Upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buffer := bufferPool.Get().(*bytes.Buffer) //nolint:forcetypeassert // the pool holds nothing else
	defer bufferPool.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(r.Body); err != nil {
		return // the client disconnected while sending
	}
	encode := selectEncoder(r.URL.Path)
	if encode == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	call := u.recordStart(parseCall(r, buffer.String()))
	var reply Reply
	if script := *u.script.Load(); script != nil {
		reply = script(call)
	}
	outcome := u.processCall(r.Context(), call, &reply)
	// Recorded before the client can see the response, so that its next call is never counted as concurrent.
	u.recordEnd(call, outcome)
	if outcome.isDropped {
		panic(http.ErrAbortHandler)
	}
	buffer.Reset()
	reply.write(w, reply.appendBody(buffer.AvailableBuffer(), encode, call, outcome.isCached))
}

// processCall acquires a slot and holds it until reply is due.
func (u *Upstream) processCall(ctx context.Context, call Call, reply *Reply) (o outcome) {
	if u.slots != nil {
		select {
		case u.slots <- struct{}{}:
		default:
			if !u.queue {
				*reply = Error(http.StatusTooManyRequests, "rate_limit_exceeded", "every slot is busy")
				return outcome{isRejected: true}
			}
			select {
			case u.slots <- struct{}{}:
				o.queueTime = time.Since(call.ReceivedAt)
			case <-ctx.Done():
				return outcome{isDropped: true, isAborted: true}
			}
		}
		defer func() { <-u.slots }()
	}
	o.isCached = u.cache != nil && u.cache.touch(call.documentKey())
	o.isAborted = !reply.wait(ctx)
	o.isDropped = o.isAborted || reply.Drop
	if !o.isDropped && reply.isSuccess() {
		o.isSucceeded = true
		o.serviceTime = reply.Delay
	}
	return o
}
