package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/synchttp"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	plainCompletion    = `{"choices":[{"finish_reason":"stop","message":{"content":"ok"}}]}`
	streamedCompletion = `data: {"choices":[{"finish_reason":"stop","delta":{"content":"ok"}}]}` + "\n\ndata: [DONE]\n\n"
)

// pipeServer is a server on in-memory connections, for use with testing/synctest.
type pipeServer struct {
	client      *Client
	connections chan net.Conn
	isDown      atomic.Bool

	mu sync.Mutex
	// forms has a letter for each request: p if it is plain, s if it has only `stream`, and o if it has options too.
	forms string
}

// respondFunc handles a request, whose letter in pipeServer.forms is form.
type respondFunc func(w http.ResponseWriter, form byte, body gjson.Result)

func (s *pipeServer) Accept() (net.Conn, error) {
	if c, isOpen := <-s.connections; isOpen {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (s *pipeServer) Close() error { return nil }

func (s *pipeServer) Addr() net.Addr { return &net.TCPAddr{} }

func (s *pipeServer) dial(context.Context, string, string) (net.Conn, error) {
	if s.isDown.Load() {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	clientEnd, serverEnd := net.Pipe()
	s.connections <- serverEnd
	return clientEnd, nil
}

func startPipeServer(
	t *testing.T,
	upstreamType config.UpstreamType,
	mode config.StreamMode,
	respond respondFunc,
) *pipeServer {
	settings := config.NewUpstream("u", upstreamType, "http://pipe.invalid")
	settings.Stream = mode
	s := &pipeServer{client: NewClient(settings, 1000), connections: make(chan net.Conn)}
	replica := s.client.getReplica(s.client.getBaseEndpoint())
	replica.transport = synchttp.New(&http.Transport{DialContext: s.dial}, &replica.baseURL)
	server := &http.Server{
		ReadHeaderTimeout: time.Hour,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			text, _ := io.ReadAll(r.Body)
			body := gjson.ParseBytes(text)
			form := byte('p')
			if body.Get("stream_options.include_usage").Bool() {
				form = 'o'
			} else if body.Get("stream").Bool() {
				form = 's'
			}
			s.mu.Lock()
			s.forms += string(form)
			s.mu.Unlock()
			respond(w, form, body)
		}),
	}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(s) }()
	t.Cleanup(func() { close(s.connections) })
	return s
}

func writeCompletion(w http.ResponseWriter, form byte) {
	if form == 'p' {
		fmt.Fprint(w, plainCompletion)
	} else {
		fmt.Fprint(w, streamedCompletion)
	}
}

// writeFailure closes the connection if status is 0.
func writeFailure(w http.ResponseWriter, status int, body string) {
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

// callInSequence returns, for each of callCount calls, the letters of its requests and then + for a success or -.
func (s *pipeServer) callInSequence(t *testing.T, callCount int, row *Request) string {
	var calls []string
	for range callCount {
		sign := "-"
		if s.client.callBaseURL(t.Context(), row).Kind == Succeeded {
			sign = "+"
		}
		calls = append(calls, s.takeForms()+sign)
	}
	return strings.Join(calls, " ")
}

// callConcurrently starts callCount calls, interval apart, and returns how many succeed.
func (s *pipeServer) callConcurrently(t *testing.T, callCount int, interval time.Duration) int {
	var successCount atomic.Int32
	var calls sync.WaitGroup
	for range callCount {
		calls.Go(func() {
			if s.client.callBaseURL(t.Context(), newRow(endpoint.Chat)).Kind == Succeeded {
				successCount.Add(1)
			}
		})
		time.Sleep(interval)
	}
	calls.Wait()
	return int(successCount.Load())
}

func (s *pipeServer) takeForms() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	forms := s.forms
	s.forms = ""
	return forms
}
