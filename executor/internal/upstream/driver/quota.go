package driver

import (
	"net/http"
	"strconv"
	"time"

	"github.com/barge/barge/shared/retry"
)

// Quota is the amount that a rate-limit header allows until Reset has elapsed.
// A zero Reset means that the header was absent or invalid.
type Quota struct {
	Remaining int64
	Reset     time.Duration
}

// Quotas holds the Quota with the least remaining, for each unit.
type Quotas struct{ Requests, Tokens Quota }

// ResetDelay returns the time until every exhausted quota has been reset.
func (q Quotas) ResetDelay() (delay time.Duration) {
	for _, quota := range [...]Quota{q.Requests, q.Tokens} {
		if quota.Remaining == 0 {
			delay = max(delay, quota.Reset)
		}
	}
	return delay
}

// QuotaHeader names the two header fields of one quota, in canonical form.
type QuotaHeader struct{ Remaining, Reset string }

// QuotaHeaders names a provider's rate-limit headers.
type QuotaHeaders struct {
	Requests QuotaHeader
	Tokens   []QuotaHeader
}

// Read parses the quotas in header, which was received at now.
func (h QuotaHeaders) Read(header http.Header, now time.Time) Quotas {
	quotas := Quotas{Requests: h.Requests.read(header, now)}
	for _, names := range h.Tokens {
		quota := names.read(header, now)
		if quota.Reset > 0 && (quotas.Tokens.Reset == 0 || quota.Remaining < quotas.Tokens.Remaining) {
			quotas.Tokens = quota
		}
	}
	return quotas
}

func (h QuotaHeader) read(header http.Header, now time.Time) Quota {
	text := GetHeader(header, h.Remaining)
	if text == "" { // the common case, in which ParseInt would allocate an error
		return Quota{}
	}
	remaining, err := strconv.ParseInt(text, 10, 64)
	reset := retry.ParseHeaderDelay(GetHeader(header, h.Reset), now)
	if err != nil || remaining < 0 || reset == 0 {
		return Quota{}
	}
	return Quota{Remaining: remaining, Reset: reset}
}

// ReadRetryAfter returns the delay in Retry-After-Ms or else Retry-After, or 0.
func ReadRetryAfter(header http.Header, now time.Time) time.Duration {
	if delay := retry.ParseHeaderDelay(GetHeader(header, "Retry-After-Ms")+"ms", now); delay > 0 {
		return delay
	}
	return retry.ParseHeaderDelay(GetHeader(header, "Retry-After"), now)
}
