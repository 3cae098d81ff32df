package api_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

type message struct{ Text string }

var echoOp = api.Op[message, message]{Name: "test.repeat"}

// startEchoServer replies with the body followed by the request's text, and reports the error of each body's read.
func startEchoServer(t *testing.T) (*service.Env, <-chan error) {
	env := servicetest.NewEnv(t, config.Default())
	readErrs := make(chan error, 10)
	server := rpc.NewServer(env.Bus.Conn)
	t.Cleanup(server.Close)
	echo := func(_ context.Context, caller api.Caller, req *message, body io.Reader) (*message, error) {
		if err := caller.CheckMember(); err != nil {
			return nil, err
		}
		data, err := io.ReadAll(body)
		readErrs <- err
		return &message{Text: string(data) + req.Text}, err
	}
	echoOp.Serve(server, env.Log, echo)
	servicetest.Must(t, server.Ready())
	return env, readErrs
}

type eofCallback func()

func (f eofCallback) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

var member = api.Caller{Workspace: "w"}

func TestHandlerReceivesFieldsSetAfterBody(t *testing.T) {
	env, _ := startEchoServer(t)
	for _, size := range []int{0, 1, 512 << 10, 512<<10 + 1, 1600 << 10} {
		text := strings.Repeat("0123456", size)[:size]
		req := &message{Text: "early"}
		body := io.MultiReader(strings.NewReader(text), eofCallback(func() { req.Text = "late" }))
		reply, err := echoOp.Send(t.Context(), env.RPC, member, req, body)
		servicetest.Must(t, err)
		if reply.Text != text+"late" {
			t.Errorf("body of %d bytes: got a reply of %d bytes, expected the body and the late field", size, len(reply.Text))
		}
	}
}

func TestTruncatedBodyFailsSenderAndHandler(t *testing.T) {
	env, readErrs := startEchoServer(t)
	body := io.MultiReader(strings.NewReader(strings.Repeat("x", 1<<20)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := echoOp.Send(t.Context(), env.RPC, member, &message{}, body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the sender got %v, expected io.ErrUnexpectedEOF", err)
	}
	if err := <-readErrs; !errors.Is(err, rpc.ErrTruncatedBody) {
		t.Errorf("the handler got %v, expected rpc.ErrTruncatedBody", err)
	}
}

type infiniteReader struct{}

func (infiniteReader) Read(p []byte) (int, error) { return len(p), nil }

func TestRejectionDoesNotWaitForBody(t *testing.T) {
	env, _ := startEchoServer(t)
	_, err := echoOp.Send(t.Context(), env.RPC, api.Caller{Admin: true}, &message{}, infiniteReader{})
	if api.AsError(err).Status != http.StatusForbidden {
		t.Errorf("got %v, expected status 403", err)
	}
}

func TestPanicFailsOnlyItsCall(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	server := rpc.NewServer(env.Bus.Conn)
	t.Cleanup(server.Close)
	echoOp.Serve(server, env.Log, api.WithoutBody(func(_ context.Context, _ api.Caller, req *message) (*message, error) {
		panic(req.Text)
	}))
	servicetest.Must(t, server.Ready())
	_, err := echoOp.Call(t.Context(), env.RPC, member, message{Text: "private"})
	if failure := api.AsError(err); failure.Code != panics.Code || strings.Contains(failure.Message, "private") {
		t.Errorf("got %+v, expected the code %s without the request's text", failure, panics.Code)
	}
}
