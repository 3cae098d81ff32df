//go:build unix

package executor

import (
	"math"
	"syscall"
)

// getOpenFileLimit returns RLIMIT_NOFILE, which Go raises to its hard limit at the start.
func getOpenFileLimit() uint64 {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // it is signed on some systems
}
