package synchttp

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxResetAge is how soon after a request a reset shows that the server closed the connection with
	// the request unread. A server that resets later may have worked on the request.
	maxResetAge = 250 * time.Millisecond
	// maxResetDelay is how long a reset may follow the server's FIN, which is a round trip.
	maxResetDelay = 50 * time.Millisecond

	minReusePause = time.Second
	maxReusePause = time.Minute
)

// watchedConn records whether the server closed it without reading the latest request. TCP shows this:
// closing a socket that has or later gets unread data sends a reset, and any other close sends only a FIN.
type watchedConn struct {
	net.Conn
	maxResetAge time.Duration

	isReused     atomic.Bool
	sentAt       atomic.Int64 // of the latest request, as time since start
	hasWritten   atomic.Bool  // since sentAt
	hasFailed    atomic.Bool
	classifyOnce sync.Once

	isClosedFirst atomic.Bool // it was closed before the request, or was reset after its FIN
	isResetAtOnce atomic.Bool // it was reset within maxResetAge, which a server can also do on purpose
}

// start is the origin of the monotonic times that are stored in atomic integers.
var start = time.Now()

func (c *watchedConn) beginRequest(isReused bool) {
	c.hasWritten.Store(false)
	c.isReused.Store(isReused)
	c.sentAt.Store(int64(time.Since(start)))
	if c.hasFailed.Load() {
		c.isClosedFirst.Store(true)
	}
}

func (c *watchedConn) requestAge() time.Duration {
	return time.Since(start) - time.Duration(c.sentAt.Load())
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.hasWritten.Store(true)
	n, err := c.Conn.Write(p)
	c.recordError(err)
	return n, err
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.recordError(err)
	return n, err
}

// recordError ignores nil and a local close. It returns once the first other error has been classified.
func (c *watchedConn) recordError(err error) {
	if err != nil && !errors.Is(err, net.ErrClosed) {
		c.classifyOnce.Do(func() { c.classifyError(err) })
	}
}

func (c *watchedConn) classifyError(err error) {
	c.hasFailed.Store(true)
	switch {
	case !c.hasWritten.Load():
		c.isClosedFirst.Store(true)
	case c.requestAge() > c.maxResetAge:
	case !errors.Is(err, io.EOF):
		c.isResetAtOnce.Store(true)
	case c.isReused.Load() && c.waitForReset():
		c.isClosedFirst.Store(true)
	}
}

// waitForReset polls with empty writes, which send nothing and fail once a reset has arrived.
func (c *watchedConn) waitForReset() (isReset bool) {
	const pollCount = 10
	for range pollCount {
		if _, err := c.Conn.Write(nil); err != nil {
			return !errors.Is(err, net.ErrClosed)
		}
		time.Sleep(maxResetDelay / pollCount)
	}
	return false
}

// reusePause is the period in which no connection is reused, because one was found closed. It doubles while that
// recurs. It protects the requests for which TCP shows nothing, as through a TCP proxy.
type reusePause struct {
	mu       sync.Mutex
	endsAt   atomic.Int64 // as time since start
	duration time.Duration
}

func (p *reusePause) isActive() bool {
	endsAt := p.endsAt.Load()
	return endsAt != 0 && int64(time.Since(start)) < endsAt
}

func (p *reusePause) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Since(start)
	switch elapsed := now - time.Duration(p.endsAt.Load()); {
	case elapsed < 0:
		return
	case elapsed > maxReusePause:
		p.duration = 0
	}
	p.duration = min(max(2*p.duration, minReusePause), maxReusePause)
	p.endsAt.Store(int64(now + p.duration))
}
