package synchttp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 1 << 20
	// idleTimeout is shorter than the keep-alive timeout of any known server.
	idleTimeout = 250 * time.Millisecond
)

// pool holds the connections to one server that are used on the caller's goroutine.
type pool struct {
	dial       func(ctx context.Context, network, address string) (*watchedConn, error)
	reusePause *reusePause

	mu                 sync.Mutex
	idle               []*conn // the most recently used is last
	isCleanupScheduled bool
}

type conn struct {
	*watchedConn
	isStillIdle   func() bool
	limitedReader io.LimitedReader
	reader        *bufio.Reader
	writer        *bufio.Writer
	idleSince     time.Time
}

// send implements Transport.send.
func (p *pool) send(request *http.Request) (*http.Response, *watchedConn, error) {
	c, err := p.acquireConn(request)
	if err != nil {
		return nil, nil, err
	}
	stopCancelHook := context.AfterFunc(request.Context(), func() { _ = c.Close() })
	b := &responseBody{pool: p, conn: c, stopCancelHook: stopCancelHook}
	response, err := c.roundTrip(request)
	if err != nil {
		_ = b.Close()
		if c.limitedReader.N < maxHeaderBytes { // the response had begun
			return nil, nil, err
		}
		return nil, c.watchedConn, err
	}
	c.limitedReader.N = math.MaxInt64
	b.content = response.Body
	b.isReusable = !response.Close
	response.Body = b
	return response, nil, nil
}

func (c *conn) roundTrip(request *http.Request) (response *http.Response, err error) {
	c.limitedReader.N = maxHeaderBytes
	if err = request.Write(c.writer); err == nil {
		err = c.writer.Flush()
	}
	for err == nil && (response == nil || response.StatusCode < http.StatusOK) {
		response, err = http.ReadResponse(c.reader, request) // skips 1xx responses
	}
	return response, err
}

func (p *pool) acquireConn(request *http.Request) (*conn, error) {
	for c := p.takeIdle(); c != nil; c = p.takeIdle() {
		if c.isStillIdle() {
			c.beginRequest(true)
			return c, nil
		}
		p.reusePause.begin()
		_ = c.Close()
	}
	address := net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80"))
	watched, err := p.dial(request.Context(), "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{watchedConn: watched, isStillIdle: newIdleCheck(watched.Conn), writer: bufio.NewWriter(watched)}
	c.beginRequest(false)
	c.limitedReader.R = watched
	c.reader = bufio.NewReader(&c.limitedReader)
	return c, nil
}

// takeIdle removes the most recently used connection. It returns nil if there is none within idleTimeout.
func (p *pool) takeIdle() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 || time.Since(p.idle[last].idleSince) >= idleTimeout {
		return nil
	}
	c := p.idle[last]
	p.idle = p.idle[:last]
	return c
}

func (p *pool) releaseConn(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.idleSince = time.Now()
	p.idle = append(p.idle, c)
	if !p.isCleanupScheduled {
		p.isCleanupScheduled = true
		time.AfterFunc(idleTimeout, p.closeExpired)
	}
}

func (p *pool) closeExpired() {
	p.closeIdle(idleTimeout)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isCleanupScheduled = len(p.idle) > 0
	if p.isCleanupScheduled {
		time.AfterFunc(idleTimeout, p.closeExpired)
	}
}

// closeIdle closes the connections that have been idle for minIdleTime or longer.
func (p *pool) closeIdle(minIdleTime time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		isExpired := time.Since(c.idleSince) >= minIdleTime
		if isExpired {
			_ = c.Close()
		}
		return isExpired
	})
}

// responseBody returns its connection to the pool if it is read to EOF and then closed.
type responseBody struct {
	pool           *pool
	conn           *conn
	stopCancelHook func() bool // returns false if the request's context has already closed conn
	content        io.Reader
	isReusable     bool
	isAtEOF        bool
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	b.isAtEOF = errors.Is(err, io.EOF)
	return n, err
}

func (b *responseBody) Close() error {
	switch c := b.conn; {
	case c == nil:
	case b.stopCancelHook() && b.isAtEOF && b.isReusable && c.reader.Buffered() == 0:
		b.pool.releaseConn(c)
	default:
		_ = c.Close()
		if b.content == nil { // no response: the server may be down, so discard its idle connections too
			b.pool.closeIdle(0)
		}
	}
	b.conn = nil
	return nil
}
