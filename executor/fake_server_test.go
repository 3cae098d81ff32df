package executor

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// serverCall is one request to a fakeServer. A row's prompt is its number.
type serverCall struct {
	http.ResponseWriter
	request   *http.Request
	model     string
	row       int
	attempt   int // of this row on this server, from 1
	isControl bool
}

func (c serverCall) respond(text string) {
	fmt.Fprintf(c, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":%q}}],`+
		`"usage":{"prompt_tokens":3,"completion_tokens":2}}`, text)
}

func (c serverCall) respondError(status int, message string) {
	c.WriteHeader(status)
	fmt.Fprintf(c, `{"error":{"message":%q}}`, message)
}

// respondAfter responds once release is closed, unless the request is cancelled first.
func (c serverCall) respondAfter(release chan struct{}) {
	select {
	case <-release:
		c.respond("ok")
	case <-c.request.Context().Done():
	}
}

func respondOK(c serverCall) { c.respond("ok") }

type fakeServer struct {
	url string

	mu                                    sync.Mutex
	callsByRow                            map[int]int
	callCount, inFlightCount, maxInFlight int
}

func newFakeServer(t *testing.T, handle func(serverCall)) *fakeServer {
	s := &fakeServer{callsByRow: map[int]int{}}
	httpServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet { // it offers no load signal
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		c := serverCall{ResponseWriter: w, request: r, model: gjson.GetBytes(body, "model").Str}
		c.row, _ = strconv.Atoi(strings.TrimSpace(gjson.GetBytes(body, "messages.0.content").Str))
		c.isControl = c.row == 0
		s.mu.Lock()
		s.callsByRow[c.row]++
		s.callCount++
		s.inFlightCount++
		c.attempt = s.callsByRow[c.row]
		s.maxInFlight = max(s.maxInFlight, s.inFlightCount)
		s.mu.Unlock()
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.inFlightCount--
		}()
		handle(c)
	}))
	t.Cleanup(httpServer.Close)
	s.url = httpServer.URL + "/v1"
	return s
}

func (s *fakeServer) readCounter(field func() int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return field()
}

func (s *fakeServer) countCalls() int    { return s.readCounter(func() int { return s.callCount }) }
func (s *fakeServer) countInFlight() int { return s.readCounter(func() int { return s.inFlightCount }) }

// failWith returns a handler that responds with an error.
func failWith(status int, message string) func(serverCall) {
	return func(c serverCall) { c.respondError(status, message) }
}

func dropConnection(serverCall) { panic(http.ErrAbortHandler) }
