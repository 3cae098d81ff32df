package gateway

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

const (
	apiKey    = "the-key"
	fileLimit = 8 << 20
)

var must = servicetest.Must

// fixture is a gateway on a real NATS server. Each test stubs the operations that it calls.
type fixture struct {
	*testing.T
	env  *service.Env
	addr string
	stop func()
}

func startGateway(t *testing.T) *fixture {
	t.Parallel()
	cfg := config.Default()
	cfg.Workspaces = map[string]*config.Workspace{"team": {Name: "team", Keys: []config.Key{{Name: "ci", Secret: apiKey}}}}
	cfg.Limits.Input.FileBytes = fileLimit
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	probes := http.HandlerFunc(
		func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "probed "+r.URL.Path) },
	)
	f := &fixture{T: t, env: servicetest.NewEnv(t, cfg), addr: listener.Addr().String()}
	f.stop = servicetest.Start(t, f.env, New(listener, probes))
	return f
}

func (f *fixture) stubOperation[Request, Reply any](op api.Op[Request, Reply], handle api.Handler[Request, Reply]) {
	server := rpc.NewServer(f.env.Bus.Conn)
	op.Serve(server, f.env.Log, handle)
	must(f, server.Ready())
	f.Cleanup(server.Close)
}

func (f *fixture) stubError[Request, Reply any](op api.Op[Request, Reply], err error) {
	f.stubOperation(op, func(context.Context, api.Caller, *Request, io.Reader) (*Reply, error) { return nil, err })
}

type httpResponse struct {
	status int
	header http.Header
	body   string
}

func (r httpResponse) get(path string) string { return gjson.Get(r.body, path).String() }

// openRequest sends the key unless headers, given as "Name: value", replace it.
func (f *fixture) openRequest(method, path string, body io.Reader, headers ...string) *http.Response {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, "http://"+f.addr+path, body)
	must(f, err)
	request.Header.Set("Authorization", "Bearer "+apiKey)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := (&http.Client{Transport: &http.Transport{}}).Do(request)
	must(f, err)
	return response
}

func (f *fixture) sendRequest(method, path, body string, headers ...string) httpResponse {
	f.Helper()
	//nolint:bodyclose // readResponse closes it
	return f.readResponse(f.openRequest(method, path, strings.NewReader(body), headers...))
}

func (f *fixture) readResponse(response *http.Response) httpResponse {
	f.Helper()
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(f, err)
	return httpResponse{status: response.StatusCode, header: response.Header, body: string(body)}
}

// rawConn is a TCP connection for requests that an HTTP client cannot send.
type rawConn struct {
	*net.TCPConn
	f         *fixture
	responses *bufio.Reader
}

func (f *fixture) dial() rawConn {
	addr, err := net.ResolveTCPAddr("tcp", f.addr)
	must(f, err)
	conn, err := net.DialTCP("tcp", nil, addr)
	must(f, err)
	f.Cleanup(func() { conn.Close() })
	must(f, conn.SetDeadline(time.Now().Add(time.Minute)))
	return rawConn{TCPConn: conn, f: f, responses: bufio.NewReader(conn)}
}

func (w rawConn) send(text string) {
	w.f.Helper()
	_, err := io.WriteString(w, text)
	must(w.f, err)
}

func (w rawConn) sendHeader(methodAndPath string, headers ...string) {
	lines := append([]string{methodAndPath + " HTTP/1.1", "Host: barge", "X-Api-Key: " + apiKey}, headers...)
	w.send(strings.Join(lines, "\r\n") + "\r\n\r\n")
}

func (w rawConn) readResponse() httpResponse {
	w.f.Helper()
	response, err := http.ReadResponse(w.responses, nil)
	must(w.f, err)
	return w.f.readResponse(response)
}

func (f *fixture) assertError(got httpResponse, status int, code string) {
	f.Helper()
	if got.status != status || got.get("error.code") != code || got.header.Get("X-Request-Id") == "" ||
		got.header.Get("Content-Type") != "application/json" {
		f.Errorf("got %.300v, expected %d %s as JSON with a request id", got, status, code)
	}
}

func (f *fixture) assertEqual[T comparable](description string, got, expected T) {
	f.Helper()
	if got != expected {
		f.Errorf("%s is %+v, expected %+v", description, got, expected)
	}
}
