//go:build !unix

package synchttp

import "net"

// newIdleCheck returns a function that always reports netConn as open. watchedConn detects a close later.
func newIdleCheck(net.Conn) func() bool { return func() bool { return true } }
