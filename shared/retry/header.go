package retry

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// MaxHeaderDelay bounds a delay that a header requests. If the server needs a
// longer one, its next response requests the remainder.
const MaxHeaderDelay = time.Hour

// ParseHeaderDelay returns the delay in a header such as Retry-After. It accepts seconds, a Unix time in seconds or
// milliseconds, a Go duration, an RFC 3339 time or an HTTP date. It returns 0 for any other text.
func ParseHeaderDelay(text string, now time.Time) time.Duration {
	const minUnixSeconds, minUnixMilliseconds = 1e9, 1e12 // both are in 2001
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(seconds) {
		if seconds >= minUnixMilliseconds {
			seconds /= 1000
		}
		if seconds >= minUnixSeconds {
			seconds -= float64(now.UnixMilli()) / 1000
		}
		return time.Duration(min(max(seconds, 0), MaxHeaderDelay.Seconds()) * float64(time.Second))
	}
	delay, err := time.ParseDuration(text)
	if err != nil {
		deadline, err := time.Parse(time.RFC3339, text)
		if err != nil {
			deadline, _ = http.ParseTime(text) // on an error, the zero time gives a negative delay
		}
		delay = deadline.Sub(now)
	}
	return min(max(delay, 0), MaxHeaderDelay)
}
