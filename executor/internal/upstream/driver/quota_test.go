package driver

import (
	"net/http"
	"testing"
	"time"

	"github.com/barge/barge/shared/retry"
)

func TestReadRetryAfter(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		milliseconds, value string
		expected            time.Duration
	}{
		{"", "2", 2 * time.Second},
		{"", "0.5", 500 * time.Millisecond},
		{"250", "2", 250 * time.Millisecond},
		{"", "Fri, 01 Jan 2027 00:01:00 GMT", time.Minute},
		{"", "999999", retry.MaxHeaderDelay},
		{"", "1798761630", 30 * time.Second},
		{"", "1798761600500", 500 * time.Millisecond},
		{"", "1798761599", 0},
		{"", "", 0},
		{"soon", "-3", 0},
		{"", "NaN", 0},
		{"", "Thu, 31 Dec 2026 00:00:00 GMT", 0},
	} {
		header := http.Header{"Retry-After-Ms": {test.milliseconds}, "Retry-After": {test.value}}
		if actual := ReadRetryAfter(header, now); actual != test.expected {
			t.Errorf("%q: delay is %s, expected %s", header, actual, test.expected)
		}
	}
}
