package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/shared/bus"
)

// ErrTruncatedBody is the error of reading a body that its sender aborted. If the sender cannot be reached, the error
// wraps ErrUnavailable instead, since the body may be whole and the call worth repeating.
var ErrTruncatedBody = errors.New("the request body is truncated")

// Incoming is a call as its handler sees it. Reading it reads the body.
type Incoming struct {
	Header nats.Header
	// Request is replaced by its final version when the body ends.
	Request []byte

	ctx        context.Context
	conn       *nats.Conn
	inbox      string
	unread     []byte
	prefetched chan pullResult // receives the next chunk; nil after the last
	err        error
}

type pullResult struct {
	msg *nats.Msg
	err error
}

// acceptFrame makes the frame's chunk readable, and starts to pull the next one.
func (in *Incoming) acceptFrame(data []byte) error {
	kind, request, chunk, err := parseFrame(data)
	if err != nil {
		return err
	}
	if kind == kindAbort {
		return ErrTruncatedBody
	}
	if len(request) > 0 {
		in.Request = request
	}
	in.unread = chunk
	in.prefetched = nil
	if kind == kindMore {
		prefetched := make(chan pullResult, 1)
		in.prefetched = prefetched
		go func() {
			ctx, cancel := context.WithTimeout(in.ctx, chunkTimeout)
			defer cancel()
			msg, err := in.conn.RequestWithContext(ctx, in.inbox, []byte{byte(kindPull)})
			prefetched <- pullResult{msg: msg, err: err}
		}()
	}
	return nil
}

// Read implements io.Reader for the body.
func (in *Incoming) Read(p []byte) (int, error) {
	for len(in.unread) == 0 && in.err == nil {
		if in.prefetched == nil {
			in.err = io.EOF
		} else if next := <-in.prefetched; next.err != nil {
			in.err = fmt.Errorf("%w: %w", ErrUnavailable, next.err)
		} else {
			in.err = in.acceptFrame(next.msg.Data)
		}
	}
	if len(in.unread) == 0 {
		return 0, in.err
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

// Handler serves one call.
type Handler func(ctx context.Context, in *Incoming) Reply

// Server serves each call in its own goroutine. Servers of one subject form a queue group.
type Server struct {
	ctx    context.Context
	cancel context.CancelFunc
	conn   *nats.Conn

	mu            sync.Mutex
	subscriptions []*nats.Subscription
	isClosed      bool
	subscribeErr  error
	handlers      sync.WaitGroup
}

// NewServer returns a Server whose handlers run until Close.
func NewServer(conn *nats.Conn) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	return &Server{ctx: ctx, cancel: cancel, conn: conn}
}

// Handle serves subject. Ready reports any failure.
func (s *Server) Handle(subject string, handler Handler) {
	sub, err := s.conn.QueueSubscribe(subject, bus.QueueGroup, func(msg *nats.Msg) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.isClosed {
			_ = msg.Respond(nil) // the same as no responder, so that the caller retries
			return
		}
		s.handlers.Go(func() { s.serveCall(msg, handler) })
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions = append(s.subscriptions, sub)
	s.subscribeErr = errors.Join(s.subscribeErr, err)
}

// Ready returns once the NATS server has every subscription.
func (s *Server) Ready() error {
	if s.subscribeErr != nil {
		return s.subscribeErr
	}
	// A connection that is down subscribes again when it reconnects.
	if err := s.conn.Flush(); err != nil && s.conn.IsClosed() {
		return err
	}
	return nil
}

// Close stops accepting calls and waits for the handlers in progress, whose
// contexts it cancels after shutdownTimeout.
func (s *Server) Close() {
	s.mu.Lock()
	s.isClosed = true
	for _, sub := range s.subscriptions {
		_ = sub.Drain()
	}
	s.mu.Unlock()
	defer time.AfterFunc(shutdownTimeout, s.cancel).Stop()
	s.handlers.Wait()
	s.cancel()
}

// serveCall runs handler and sends its reply. It ignores publish errors, since the caller then times out.
func (s *Server) serveCall(msg *nats.Msg, handler Handler) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	send := func(kind frameKind, data []byte) { _ = msg.Respond(append([]byte{byte(kind)}, data...)) }
	var sendHeartbeat func()
	sendHeartbeat = func() {
		if ctx.Err() == nil {
			send(kindHeartbeat, nil)
			time.AfterFunc(heartbeatInterval, sendHeartbeat)
		}
	}
	defer time.AfterFunc(heartbeatInterval, sendHeartbeat).Stop()

	in := &Incoming{Header: msg.Header, ctx: ctx, conn: s.conn, inbox: msg.Reply}
	if in.acceptFrame(msg.Data) != nil {
		return
	}
	msg.Data = nil // so that the first chunk is freed once it is read
	reply := handler(ctx, in)
	for ; len(reply.Data) > chunkSize; reply.Data = reply.Data[chunkSize:] {
		send(kindPartialReply, reply.Data[:chunkSize])
	}
	if reply.Failed {
		send(kindError, reply.Data)
	} else {
		send(kindReply, reply.Data)
	}
}
