//go:build !unix

package executor

import "math"

// getOpenFileLimit returns no limit, since sockets do not count against one here.
func getOpenFileLimit() uint64 { return math.MaxUint64 }
