package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/service/servicetest"
)

const (
	subject   = "test.call"
	chunkSize = rpc.ChunkSize
)

// fixture is a NATS server without a listener, and a client that is connected to it.
type fixture struct {
	*testing.T
	natsServer *server.Server
	conn       *nats.Conn
	client     *rpc.Client
}

// runWithFixture runs test on a virtual clock, so that it can assert exact timeouts.
func runWithFixture(t *testing.T, test func(*fixture)) {
	servicetest.RunWithVirtualClock(t, func(t *testing.T) {
		natsServer, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true})
		servicetest.Must(t, err)
		natsServer.Start()
		t.Cleanup(func() {
			natsServer.Shutdown()
			natsServer.WaitForShutdown()
		})
		f := &fixture{T: t, natsServer: natsServer}
		f.conn = f.connect()
		f.client, err = rpc.NewClient(f.conn)
		servicetest.Must(t, err)
		test(f)
	})
}

func (f *fixture) connect() *nats.Conn {
	conn, err := nats.Connect("", nats.InProcessServer(f.natsServer), nats.NoReconnect())
	servicetest.Must(f, err)
	f.Cleanup(conn.Close)
	return conn
}

// serve starts a server for subject on a connection of its own.
func (f *fixture) serve(handler rpc.Handler) (*rpc.Server, *nats.Conn) {
	conn := f.connect()
	rpcServer := rpc.NewServer(conn)
	f.Cleanup(rpcServer.Close)
	rpcServer.Handle(subject, handler)
	servicetest.Must(f, rpcServer.Ready())
	return rpcServer, conn
}

func (f *fixture) call(ctx context.Context, body io.Reader) (rpc.Reply, error) {
	encode := func() ([]byte, error) { return []byte("request"), nil }
	return f.client.Call(ctx, rpc.Request{Subject: subject, Encode: encode, Body: body})
}

// expectCallError makes a call, and checks its error and that it took from minDuration to a second more.
func (f *fixture) expectCallError(ctx context.Context, expected error, minDuration time.Duration) {
	f.Helper()
	startedAt := time.Now()
	_, err := f.call(ctx, nil)
	duration := time.Since(startedAt)
	if !errors.Is(err, expected) || duration < minDuration || duration > minDuration+time.Second {
		f.Errorf("got error %v after %s, expected %v after %s", err, duration, expected, minDuration)
	}
}

func echoBody(_ context.Context, in *rpc.Incoming) rpc.Reply {
	body, err := io.ReadAll(in)
	return rpc.Reply{Data: body, Failed: err != nil}
}

func blockUntilCancelled(ctx context.Context, _ *rpc.Incoming) rpc.Reply {
	<-ctx.Done()
	return rpc.Reply{Failed: true}
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(buffer []byte) (int, error) { return read(buffer) }

func TestConcurrentCallsTransferBodiesAndRepliesOfAnySize(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.serve(echoBody)
		var calls sync.WaitGroup
		for _, size := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 2 * chunkSize, 3*chunkSize + 7} {
			calls.Go(func() {
				body := bytes.Repeat(fmt.Append(nil, size, " abc"), size/4+1)[:size]
				reply, err := f.call(f.Context(), bytes.NewReader(body))
				if err != nil || reply.Failed || !bytes.Equal(reply.Data, body) {
					f.Errorf("body of %d bytes: got %d bytes and error %v, expected the body", size, len(reply.Data), err)
				}
			})
		}
		calls.Wait()
	})
}

func TestTruncatedBodyFailsHandlerRead(t *testing.T) {
	errBody := errors.New("read error")
	for name, testCase := range map[string]struct {
		isConnectionLost bool
		expectedDelay    time.Duration
		expectedErr      error
	}{
		"body returns an error": {expectedErr: rpc.ErrTruncatedBody},
		"caller disconnects":    {isConnectionLost: true, expectedDelay: rpc.ChunkTimeout, expectedErr: rpc.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				readErrs := make(chan error, 1)
				f.serve(func(_ context.Context, in *rpc.Incoming) rpc.Reply {
					_, err := io.ReadAll(in)
					readErrs <- err
					return rpc.Reply{}
				})
				failRead := readerFunc(func([]byte) (int, error) {
					if testCase.isConnectionLost {
						f.conn.Close()
					}
					return 0, errBody
				})
				startedAt := time.Now()
				body := io.MultiReader(bytes.NewReader(make([]byte, 2*chunkSize+1)), failRead)
				if _, err := f.call(f.Context(), body); !errors.Is(err, errBody) {
					f.Errorf("Call returned %v, expected %v", err, errBody)
				}
				err := <-readErrs
				if delay := time.Since(startedAt); !errors.Is(err, testCase.expectedErr) || delay != testCase.expectedDelay {
					f.Errorf("the handler got %v after %s, expected %+v", err, delay, testCase)
				}
			})
		})
	}
}

func TestCallWithoutServerTimesOut(t *testing.T) {
	runWithFixture(t, func(f *fixture) { f.expectCallError(f.Context(), rpc.ErrUnavailable, rpc.NoResponderTimeout) })
}

func TestCallWaitsForServerToStart(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		time.AfterFunc(rpc.NoResponderTimeout-time.Second, func() { f.serve(echoBody) })
		reply, err := f.call(f.Context(), strings.NewReader("body"))
		if err != nil || string(reply.Data) != "body" {
			f.Errorf("got %q and error %v, expected the body", reply.Data, err)
		}
	})
}

func TestCallFailsWhenHeartbeatsStop(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		_, conn := f.serve(blockUntilCancelled)
		lastHeartbeatAt := 3 * rpc.HeartbeatTimeout
		time.AfterFunc(lastHeartbeatAt+time.Millisecond, conn.Close)
		f.expectCallError(f.Context(), rpc.ErrUnavailable, lastHeartbeatAt+rpc.HeartbeatTimeout)
	})
}

func TestCallReturnsWhenContextEnds(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		expectCancellation := func() {
			ctx, cancel := context.WithCancel(f.Context())
			time.AfterFunc(time.Second, cancel)
			f.expectCallError(ctx, context.Canceled, time.Second)
		}
		expectCancellation() // while there is no responder
		f.serve(blockUntilCancelled)
		expectCancellation()
	})
}

func TestCloseCancelsHandlerAfterShutdownTimeout(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		rpcServer, _ := f.serve(blockUntilCancelled)
		time.AfterFunc(time.Second, rpcServer.Close)
		startedAt := time.Now()
		reply, err := f.call(f.Context(), nil)
		expected := time.Second + rpc.ShutdownTimeout
		if duration := time.Since(startedAt); err != nil || !reply.Failed || duration != expected {
			f.Errorf("got %+v and error %v after %s, expected the handler's failure after %s", reply, err, duration, expected)
		}
	})
}

func TestSenderStaysOneChunkAheadOfHandler(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		readRequests := make(chan struct{})
		f.serve(func(_ context.Context, in *rpc.Incoming) rpc.Reply {
			for range readRequests {
				_, _ = io.CopyN(io.Discard, in, chunkSize)
			}
			return rpc.Reply{}
		})
		var sentBytes atomic.Int64
		infiniteBody := readerFunc(func(buffer []byte) (int, error) {
			sentBytes.Add(int64(len(buffer)))
			return len(buffer), nil
		})
		var call errgroup.Group
		call.Go(func() error {
			_, err := f.call(f.Context(), infiniteBody)
			return err
		})
		for readChunkCount := int64(1); readChunkCount <= 4; readChunkCount++ {
			readRequests <- struct{}{}
			synctest.Wait()
			expected := (readChunkCount + 1) * chunkSize
			if got := sentBytes.Load(); got != expected {
				f.Errorf("%d bytes were sent after the handler read %d chunks, expected %d", got, readChunkCount, expected)
			}
		}
		close(readRequests)
		servicetest.Must(f, call.Wait())
	})
}
