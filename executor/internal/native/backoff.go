package native

import (
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/retry"
)

const initialBackoff = 250 * time.Millisecond

// backoff delays submissions exponentially after consecutive failures. Its zero value is inactive.
type backoff struct {
	failureCount  int
	delay         time.Duration
	lastFailureAt time.Time
	retryAt       time.Time
	wait          *batch.NativeWait // shown to users
}

// recordFailure delays submissions by at least retryAfter. Failures during an active delay count as one.
func (b *backoff) recordFailure(wait *batch.NativeWait, retryAfter, maxDelay time.Duration) {
	now := time.Now()
	if !b.isActive(now) {
		b.failureCount++
		b.delay = retry.Delay(b.failureCount, initialBackoff, maxDelay)
	}
	b.lastFailureAt = now
	b.retryAt = now.Add(max(b.delay, retryAfter))
	if wait != nil {
		wait = new(*wait)
		wait.NextAttemptAt = b.retryAt
	}
	b.wait = inheritSince(b.wait, wait)
}

func (b *backoff) isActive(now time.Time) bool { return now.Before(b.retryAt) }

// sizeLimit searches for a part size that the provider accepts. Its zero value is no limit.
type sizeLimit struct{ maxTokens int64 }

func (s *sizeLimit) recordRejection(partTokens int64) { s.maxTokens = max(partTokens/2, 1) }

func (s *sizeLimit) recordAcceptance(partTokens int64) {
	if s.maxTokens > 0 {
		s.maxTokens = max(s.maxTokens, partTokens+partTokens/2)
	}
}

func (s *sizeLimit) clampTokens(tokens int64) int64 {
	if s.maxTokens == 0 {
		return tokens
	}
	return min(tokens, s.maxTokens)
}
