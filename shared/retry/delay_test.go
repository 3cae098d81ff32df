package retry

import (
	"math"
	"testing"
	"time"
)

func TestDelayDoublesUpToTheLimitWithoutOverflow(t *testing.T) {
	for failureCount, expected := range map[int]time.Duration{
		0: time.Second, 1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second,
		7: time.Minute, 40: time.Minute, math.MaxInt: time.Minute,
	} {
		if delay := Delay(failureCount, time.Second, time.Minute); delay != expected {
			t.Errorf("Delay(%d) = %s, expected %s", failureCount, delay, expected)
		}
	}
}

func TestJitterCoversTheUpperHalf(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 1000 {
		seen[Jitter(4)] = true
	}
	if len(seen) != 3 || !seen[2] || !seen[4] {
		t.Errorf("Jitter(4) returned %v, expected 2, 3 and 4", seen)
	}
}
