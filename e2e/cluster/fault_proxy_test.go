//go:build unix

package cluster

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/e2e/harness"
)

// A faultProxy is a loopback TCP proxy that injects faults. Its address is stable while its target restarts.
type faultProxy struct {
	net.Listener
	target func() string // returns "" while the target is down

	mu             sync.Mutex
	conns          map[net.Conn]bool
	isDisconnected bool
	isBlocked      bool
}

func newFaultProxy(t *testing.T, target func() string) *faultProxy {
	p := &faultProxy{
		Listener: harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t),
		target:   target,
		conns:    map[net.Conn]bool{},
	}
	t.Cleanup(func() {
		_ = p.Close()
		p.setFaults(true, false)
	})
	go func() {
		for {
			conn, err := p.Accept()
			if err != nil {
				return
			}
			go p.serveConn(conn)
		}
	}()
	return p
}

func (p *faultProxy) url() string { return "nats://" + p.Addr().String() }

// setFaults with isDisconnected closes every connection, new ones included. With isBlocked, connections stay open
// and their data is delayed until the fault is cleared.
func (p *faultProxy) setFaults(isDisconnected, isBlocked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isDisconnected = isDisconnected
	p.isBlocked = isBlocked
	if isDisconnected {
		for conn := range p.conns {
			_ = conn.Close()
		}
	}
}

func (p *faultProxy) serveConn(clientConn net.Conn) {
	defer clientConn.Close()
	p.mu.Lock()
	isDisconnected := p.isDisconnected
	p.conns[clientConn] = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, clientConn)
	}()
	target := p.target()
	if isDisconnected || target == "" {
		return
	}
	targetConn, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		p.copyStream(targetConn, clientConn)
		_ = targetConn.Close()
	}()
	p.copyStream(clientConn, targetConn)
}

func (p *faultProxy) copyStream(to, from net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		for p.isStalled() {
			time.Sleep(20 * time.Millisecond)
		}
		_, writeErr := to.Write(buffer[:n])
		if writeErr != nil || err != nil {
			return
		}
	}
}

func (p *faultProxy) isStalled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isBlocked
}

type faultProxies []*faultProxy

func (all faultProxies) setFaults(isDisconnected, isBlocked bool) {
	for _, p := range all {
		p.setFaults(isDisconnected, isBlocked)
	}
}
