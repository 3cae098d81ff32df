// Package ratelimit paces calls by requests and tokens per minute. A Limiter enforces an upstream's
// configured limits, and a QuotaTracker the quotas in the response headers of one model.
//
// It takes no lock and reads no clock: the caller serializes access and passes the time.
package ratelimit

import (
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
)

// burstDuration is how much unused capacity may accumulate. Providers enforce a per-minute limit
// over much shorter intervals.
const burstDuration = 250 * time.Millisecond

// Limiter enforces one executor's share of an upstream's configured limits. The zero value has no limits.
type Limiter struct{ requests, tokens bucket }

// bucket is a token bucket for one unit. A call may overdraw it, which delays the next call.
type bucket struct {
	perMinute   float64   // 0 is no limit
	availableAt time.Time // when all that was consumed has been refilled
}

// SetLimits sets the configured limits, which are divided equally among executorCount executors. A
// limit of 0 is unlimited.
func (l *Limiter) SetLimits(requestsPerMinute, tokensPerMinute, executorCount int) {
	l.requests.perMinute = float64(requestsPerMinute) / float64(executorCount)
	l.tokens.perMinute = float64(tokensPerMinute) / float64(executorCount)
}

// EstimateTokens estimates the input tokens of a request body from its size. If withOutput is
// true, it adds the request's output token limit, which costs a scan of body.
func EstimateTokens(body []byte, withOutput bool) int64 {
	const maxOutputTokens = 1 << 30
	var output int64
	if withOutput {
		for _, limit := range gjson.GetManyBytes(body, "max_tokens", "max_completion_tokens", "max_output_tokens") {
			output = min(max(output, limit.Int()), maxOutputTokens)
		}
	}
	return int64(len(body)/batch.BytesPerToken) + output
}

// ExceedsLimit reports whether tokens exceeds this executor's share of the tokens per minute.
func (l *Limiter) ExceedsLimit(tokens int64) bool {
	return l.tokens.perMinute > 0 && float64(tokens) > l.tokens.perMinute
}

// NextCallAt returns the earliest time at which a call may start.
func (l *Limiter) NextCallAt() time.Time {
	return maxTime(l.requests.availableAt, l.tokens.availableAt)
}

// Reserve charges a call that starts now.
func (l *Limiter) Reserve(tokens int64, now time.Time) {
	l.requests.consume(1, now)
	l.tokens.consume(tokens, now)
}

// Settle replaces a call's reservedTokens with the usage in outcome.
func (l *Limiter) Settle(reservedTokens int64, outcome *upstream.Outcome) {
	used := outcome.Usage.Input + outcome.Usage.Output
	if used == 0 && (outcome.Kind == upstream.Succeeded || outcome.Kind == upstream.TimedOut) {
		used = reservedTokens
	}
	correction := l.tokens.refillTime(used) - l.tokens.refillTime(reservedTokens)
	l.tokens.availableAt = l.tokens.availableAt.Add(correction)
}

func (b *bucket) consume(amount int64, now time.Time) {
	if b.perMinute > 0 {
		b.availableAt = maxTime(b.availableAt, now.Add(-burstDuration)).Add(b.refillTime(amount))
	}
}

// refillTime is at most a minute, after which the upstream no longer counts any call.
func (b *bucket) refillTime(amount int64) time.Duration {
	if b.perMinute == 0 {
		return 0
	}
	return time.Duration(min(float64(amount)/b.perMinute, 1) * float64(time.Minute))
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
