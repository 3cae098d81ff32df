package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/shared/syncutil"
)

// ErrUnavailable means that no process of the service replied in time. The call
// may or may not have taken effect.
var ErrUnavailable = errors.New("the service did not reply")

var errNoResponder = errors.New("no responder")

var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Client makes calls over one connection.
type Client struct {
	conn        *nats.Conn
	inboxPrefix string
	lastCallID  atomic.Int64
	calls       sync.Map // of *replyQueue, by reply subject
}

// NewClient subscribes to replies until conn is closed.
func NewClient(conn *nats.Conn) (*Client, error) {
	c := &Client{conn: conn, inboxPrefix: conn.NewInbox() + "."}
	_, err := conn.Subscribe(c.inboxPrefix+"*", func(msg *nats.Msg) {
		if replies, ok := c.calls.Load(msg.Subject); ok {
			replies.(*replyQueue).push(msg) //nolint:forcetypeassert // nothing else is stored
		}
	})
	return c, err
}

// replyQueue buffers one call's frames without a limit, so that the shared subscription never blocks.
type replyQueue struct {
	arrived  syncutil.Signal
	mu       sync.Mutex
	messages []*nats.Msg
}

func (q *replyQueue) push(msg *nats.Msg) {
	q.mu.Lock()
	q.messages = append(q.messages, msg)
	q.mu.Unlock()
	q.arrived.Notify()
}

func (q *replyQueue) waitForNext(ctx context.Context) (*nats.Msg, error) {
	for {
		q.mu.Lock()
		if len(q.messages) > 0 {
			msg := q.messages[0]
			q.messages = q.messages[1:]
			q.mu.Unlock()
			return msg, nil
		}
		q.mu.Unlock()
		select {
		case <-q.arrived:
		case <-time.After(heartbeatTimeout):
			return nil, ErrUnavailable
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Request is one call.
type Request struct {
	Subject string
	Header  nats.Header
	// Encode is called before the body is read and again at its end, so that
	// fields which follow the body reach the handler too.
	Encode func() ([]byte, error)
	Body   io.Reader // may be nil; it is read only during Call, by its goroutine
}

// Reply is a handler's result. If Failed is true, Data describes the error.
type Reply struct {
	Data   []byte
	Failed bool
}

// Call sends req and waits for its reply. An error from req.Body is returned unwrapped.
func (c *Client) Call(ctx context.Context, req Request) (Reply, error) {
	inbox := c.inboxPrefix + strconv.FormatInt(c.lastCallID.Add(1), 36)
	replies := &replyQueue{arrived: syncutil.NewSignal()}
	c.calls.Store(inbox, replies)
	defer c.calls.Delete(inbox)
	buffer, _ := bufferPool.Get().(*bytes.Buffer)
	defer bufferPool.Put(buffer)

	firstFrame, err := req.readFrame(buffer, true)
	if err != nil {
		return Reply{}, err
	}
	msg := &nats.Msg{Subject: req.Subject, Reply: inbox, Header: req.Header, Data: firstFrame}
	for startedAt := time.Now(); ; {
		if err := c.conn.PublishMsg(msg); err != nil {
			return Reply{}, err
		}
		if reply, err := exchangeFrames(ctx, replies, req, buffer); !errors.Is(err, errNoResponder) {
			return reply, err
		}
		if time.Since(startedAt) > noResponderTimeout {
			return Reply{}, ErrUnavailable
		}
		if err := syncutil.Sleep(ctx, noResponderRetryDelay); err != nil {
			return Reply{}, err
		}
	}
}

// readFrame reads the next chunk into buffer, and returns it as a frame, which is valid until buffer is reused.
func (r Request) readFrame(buffer *bytes.Buffer, isFirst bool) ([]byte, error) {
	buffer.Reset()
	buffer.Write(appendFrame(buffer.AvailableBuffer(), kindMore, nil, nil))
	if err := r.readChunk(buffer); err != nil {
		return nil, err
	}
	chunk := buffer.Bytes()[frameHeaderSize:]
	kind := kindLast
	if len(chunk) == chunkSize {
		kind = kindMore
	}
	if !isFirst && kind == kindMore {
		return buffer.Bytes(), nil
	}
	request, err := r.Encode()
	return appendFrame(nil, kind, request, chunk), err
}

// readChunk appends up to chunkSize bytes of r.Body to buffer. For a long body it grows buffer once, since doubling
// would take twice the memory.
func (r Request) readChunk(buffer *bytes.Buffer) error {
	const shortBodySize = 32 << 10
	if r.Body == nil {
		return nil
	}
	// Not io.ReadFull, which would hide the body's own io.ErrUnexpectedEOF.
	n, err := buffer.ReadFrom(io.LimitReader(r.Body, shortBodySize))
	if err != nil || n < shortBodySize {
		return err
	}
	buffer.Grow(chunkSize - shortBodySize + bytes.MinRead)
	_, err = buffer.ReadFrom(io.LimitReader(r.Body, chunkSize-shortBodySize))
	return err
}

// exchangeFrames serves the handler's pulls from req.Body until the reply is complete.
func exchangeFrames(ctx context.Context, replies *replyQueue, req Request, buffer *bytes.Buffer) (Reply, error) {
	var data []byte
	for {
		msg, err := replies.waitForNext(ctx)
		if err != nil {
			return Reply{}, err
		}
		if len(msg.Data) == 0 { // status 503 from the NATS server, or a Server that is closing
			return Reply{}, errNoResponder
		}
		switch kind := frameKind(msg.Data[0]); kind {
		case kindPull:
			frame, err := req.readFrame(buffer, false)
			if err != nil {
				_ = msg.Respond(appendFrame(nil, kindAbort, nil, nil)) // if this fails, the handler times out
				return Reply{}, err
			}
			if err := msg.Respond(frame); err != nil {
				return Reply{}, err
			}
		case kindPartialReply:
			data = append(data, msg.Data[1:]...)
		case kindReply, kindError:
			return Reply{Data: append(data, msg.Data[1:]...), Failed: kind == kindError}, nil
		}
	}
}
