package server_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/api-gateway/internal/server"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

// serveAndGet serves handle at / and sends it one GET request.
func serveAndGet(t *testing.T, handle httpapi.Handler) (response *http.Response, stop func()) {
	cfg := config.Default()
	cfg.Execution.ShutdownGrace = 10 * time.Millisecond
	env := &service.Env{Config: config.NewLive(cfg), Log: slog.New(slog.DiscardHandler)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	servicetest.Must(t, err)
	route := httpapi.Route{Method: http.MethodGet, Path: "/", Handle: handle}
	dependencies := httpapi.Dependencies{Config: env.Config, Log: env.Log, Buffers: buffer.NewPool(cfg.Limits.BufferBytes)}
	s := server.New(dependencies, env.Telemetry, []httpapi.Group{{Public: true, Routes: []httpapi.Route{route}}})
	stop = servicetest.Start(t, env, func(ctx context.Context, _ *service.Env, ready func()) error {
		return s.Run(ctx, listener, ready)
	})
	response, err = http.Get("http://" + listener.Addr().String())
	servicetest.Must(t, err)
	return response, stop
}

func TestPanicReturnsInternalError(t *testing.T) {
	for _, handle := range []httpapi.Handler{
		func(*httpapi.RequestContext) error { panic("a secret") },
		func(c *httpapi.RequestContext) error {
			return c.Stream(httpapi.MediaText, httpapi.UnknownSize, func(io.Writer) error { panic("a secret") })
		},
	} {
		response, _ := serveAndGet(t, handle)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		isInternalError := strings.Contains(string(body), panics.Code)
		leaksCause := strings.Contains(string(body), "secret")
		if response.StatusCode != http.StatusInternalServerError || !isInternalError || leaksCause {
			t.Errorf("response is %d %s, expected 500 internal_panic without the panic value", response.StatusCode, body)
		}
	}
}

func TestStreamFailureAbortsConnection(t *testing.T) {
	for _, fail := range []func() error{func() error { return errors.New("gone") }, func() error { panic("gone") }} {
		for _, size := range []int64{httpapi.UnknownSize, 200_000} {
			response, _ := serveAndGet(t, func(c *httpapi.RequestContext) error {
				return c.Stream(httpapi.MediaText, size, func(w io.Writer) error {
					_, _ = w.Write(make([]byte, 100_000))
					return fail()
				})
			})
			if _, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("size %d: the download ended with %v", size, err)
			}
			response.Body.Close()
		}
	}
}

func TestStreamEndsWhenConnectionCloses(t *testing.T) {
	for _, shouldShutDown := range []bool{false, true} {
		streamEnded := make(chan struct{})
		response, stop := serveAndGet(t, func(c *httpapi.RequestContext) error {
			return c.Stream(httpapi.MediaText, httpapi.UnknownSize, func(w io.Writer) (err error) {
				defer close(streamEnded)
				for err == nil {
					_, err = w.Write(make([]byte, 1<<20))
				}
				return err
			})
		})
		if shouldShutDown {
			stop() // while the client reads nothing
			<-streamEnded
		}
		response.Body.Close()
		<-streamEnded
	}
}
