// Package retry computes the delays between attempts, and runs blocking retry loops.
package retry

import (
	"math/rand/v2"
	"time"
)

// Delay returns the exponential backoff after failureCount consecutive failures:
// initial after the first, twice as long after each further one, and at most limit.
func Delay(failureCount int, initial, limit time.Duration) time.Duration {
	doublings := min(max(failureCount-1, 0), 62)
	if initial > limit>>doublings {
		return limit
	}
	return initial << doublings
}

// Jitter returns a random duration from half of delay up to delay.
func Jitter(delay time.Duration) time.Duration {
	return delay/2 + rand.N(delay/2+1)
}
