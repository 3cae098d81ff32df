package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Loop describes a blocking retry loop whose delays are those of Delay.
type Loop struct {
	InitialDelay, MaxDelay time.Duration
	// Timeout is the time after which no attempt starts. Zero is no limit.
	Timeout time.Duration
	// IsRetryable is called with each error, and ends the loop by returning false.
	IsRetryable func(error) bool
}

// Run calls attempt until it succeeds or the loop ends. It returns the last
// attempt's error, or that of ctx if ctx ends while the error is retryable.
func (l Loop) Run[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	isRetryable := false
	operation := func() (T, error) {
		value, err := attempt()
		isRetryable = err != nil && l.IsRetryable(err)
		if err != nil && !isRetryable {
			return value, backoff.Permanent(err)
		}
		return value, err
	}
	delays := &backoff.ExponentialBackOff{InitialInterval: l.InitialDelay, MaxInterval: l.MaxDelay, Multiplier: 2}
	value, err := backoff.Retry(ctx, operation, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(l.Timeout))
	if isRetryable && ctx.Err() != nil {
		return value, ctx.Err()
	}
	return value, backoff.LastError(err)
}
