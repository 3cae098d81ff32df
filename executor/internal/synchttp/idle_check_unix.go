//go:build unix

package synchttp

import (
	"errors"
	"net"
	"syscall"
)

// newIdleCheck returns a function that reports, without blocking, whether netConn is open and has nothing to read.
func newIdleCheck(netConn net.Conn) func() bool {
	socket, isSocket := netConn.(syscall.Conn)
	if !isSocket {
		return func() bool { return true }
	}
	rawConn, rawErr := socket.SyscallConn()
	var buffer [1]byte
	var readErr error
	read := func(descriptor uintptr) { _, readErr = syscall.Read(int(descriptor), buffer[:]) }
	return func() bool {
		return rawErr == nil && rawConn.Control(read) == nil && errors.Is(readErr, syscall.EAGAIN)
	}
}
