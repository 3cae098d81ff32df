//go:build linux

package synchttp

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// bodySizes go through the pool and through http.Transport.
var bodySizes = []int{10, maxBodyBytes + 1}

// rawServer reads requests from each connection, and counts them.
type rawServer struct {
	address      string
	transport    *Transport
	requestCount atomic.Int32
}

func startRawServer(t *testing.T, serve func(*rawServer, *net.TCPConn)) *rawServer {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	base := &http.Transport{DialContext: new(net.Dialer).DialContext}
	// The long maxResetAge makes the result independent of the machine's load.
	s := &rawServer{address: "http://" + listener.Addr().String()}
	s.transport = newTransport(base, &url.URL{Scheme: "http"}, time.Hour)
	t.Cleanup(s.transport.CloseIdleConnections)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			c, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer c.Close()
				serve(s, c)
			}()
		}
	}()
	return s
}

// readRequest returns the first byte of the request's body, or "" if the connection has ended.
func (s *rawServer) readRequest(c net.Conn) string {
	request, err := http.ReadRequest(bufio.NewReader(c))
	if err != nil {
		return ""
	}
	body, _ := io.ReadAll(request.Body)
	s.requestCount.Add(1)
	return string(body[:1])
}

func writeResponse(c net.Conn) {
	_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
}

// waitForData returns once c has unread data or has ended.
func waitForData(c *net.TCPConn) {
	rawConn, _ := c.SyscallConn()
	_ = rawConn.Read(func(descriptor uintptr) bool {
		_, _, err := syscall.Recvfrom(int(descriptor), make([]byte, 1), syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
}

func TestRequestSurvivesUnannouncedClose(t *testing.T) {
	for name, beforeClose := range map[string]func(*net.TCPConn){
		"at once":                       func(*net.TCPConn) {},
		"as the next request is unread": waitForData,
	} {
		for _, size := range bodySizes {
			s := startRawServer(t, func(s *rawServer, c *net.TCPConn) {
				if s.readRequest(c) != "" {
					writeResponse(c)
					beforeClose(c)
				}
			})
			const callerCount, requestsPerCaller = 4, 10
			var callers sync.WaitGroup
			for range callerCount {
				callers.Go(func() {
					for range requestsPerCaller {
						if _, err := postText(t.Context(), s.transport, s.address, strings.Repeat("x", size), 9); err != nil {
							t.Errorf("closed %s, %d bytes: %v", name, size, err)
						}
					}
				})
			}
			callers.Wait()
			if actual := s.requestCount.Load(); actual != callerCount*requestsPerCaller {
				t.Errorf("closed %s, %d bytes: the server read %d requests", name, size, actual)
			}
		}
	}
}

// serveUntilBadRequest closes the connection once it has read a request that starts with "b".
func serveUntilBadRequest(lingerSeconds int) func(*rawServer, *net.TCPConn) {
	return func(s *rawServer, c *net.TCPConn) {
		_ = c.SetLinger(lingerSeconds)
		for s.readRequest(c) == "g" {
			writeResponse(c)
		}
	}
}

// sendGoodAndBad sends a bad request after a good one, roundCount times.
func (s *rawServer) sendGoodAndBad(t *testing.T, size, roundCount int) {
	for range roundCount {
		s.transport.reusePause.endsAt.Store(0)
		_, goodErr := postText(t.Context(), s.transport, s.address, strings.Repeat("g", size), 9)
		_, badErr := postText(t.Context(), s.transport, s.address, strings.Repeat("b", size), 9)
		if goodErr != nil || badErr == nil {
			t.Errorf("%d bytes: errors are %v and %v, expected only the second", size, goodErr, badErr)
		}
	}
}

func TestRequestThatWasReadIsNotSentAgain(t *testing.T) {
	for _, size := range bodySizes {
		s := startRawServer(t, serveUntilBadRequest(-1))
		s.sendGoodAndBad(t, size, 2)
		if actual := s.requestCount.Load(); actual != 4 {
			t.Errorf("%d bytes: the server read %d requests, expected 4", size, actual)
		}
	}
}

func TestDeliberateResetIsFollowedByOneResendAtMost(t *testing.T) {
	for _, size := range bodySizes {
		s := startRawServer(t, serveUntilBadRequest(0))
		s.sendGoodAndBad(t, size, 5)
		if actual := s.requestCount.Load(); actual > 11 {
			t.Errorf("%d bytes: the server read %d requests, expected 10 or 11", size, actual)
		}
	}
}

func TestLateResetIsNotFollowedByResend(t *testing.T) {
	for _, size := range bodySizes {
		s := startRawServer(t, serveUntilBadRequest(0))
		s.transport = newTransport(&http.Transport{DialContext: new(net.Dialer).DialContext}, &url.URL{Scheme: "http"}, 0)
		s.sendGoodAndBad(t, size, 1)
		if actual := s.requestCount.Load(); actual != 2 {
			t.Errorf("%d bytes: the server read %d requests, expected 2", size, actual)
		}
	}
}

// A server that half-closes and then discards its input sends no reset.
func TestHalfClosedConnectionIsNotReused(t *testing.T) {
	closed := make(chan struct{}, 2)
	s := startRawServer(t, func(s *rawServer, c *net.TCPConn) {
		s.readRequest(c)
		writeResponse(c)
		_ = c.CloseWrite()
		closed <- struct{}{}
		_, _ = io.Copy(io.Discard, c)
	})
	for range 2 {
		if _, err := postText(t.Context(), s.transport, s.address, "x", 9); err != nil {
			t.Fatal(err)
		}
		<-closed
		for _, c := range s.listIdle() {
			waitForData(c.Conn.(*net.TCPConn)) //nolint:forcetypeassert // the dialer's type
		}
	}
}

func (s *rawServer) listIdle() []*conn {
	s.transport.pool.mu.Lock()
	defer s.transport.pool.mu.Unlock()
	return append([]*conn(nil), s.transport.pool.idle...)
}
