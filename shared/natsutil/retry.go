package natsutil

import (
	"context"
	"time"

	"github.com/barge/barge/shared/retry"
)

const (
	// RetryTimeout bounds RetryTransient. It covers a few leader elections of up to 9 s each.
	RetryTimeout = 30 * time.Second
	// attemptTimeoutStep is the timeout of the first attempt, which is short because a dead
	// leader never replies. Each expiry adds it again, so that a slow disk succeeds eventually.
	attemptTimeoutStep = 2 * time.Second
	initialRetryDelay  = time.Millisecond
	maxRetryDelay      = 250 * time.Millisecond
)

// RetryTransient calls request until it returns no transient error, for up to RetryTimeout.
// request must be idempotent, even if an earlier attempt reaches the server late.
func (c *Client) RetryTransient[T any](
	ctx context.Context,
	request func(context.Context) (T, error),
) (reply T, err error) {
	if c.Embedded {
		return request(ctx)
	}
	loop := retry.Loop{
		InitialDelay: initialRetryDelay, MaxDelay: maxRetryDelay, Timeout: RetryTimeout, IsRetryable: IsTransient,
	}
	timeout := attemptTimeoutStep
	return loop.Run(ctx, func() (reply T, err error) {
		// During a reconnect nats.go would buffer the request, and send it after its timeout.
		if c.Conn.IsReconnecting() {
			return reply, errDisconnected
		}
		attemptCtx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		reply, err = request(attemptCtx)
		if attemptCtx.Err() != nil {
			timeout += attemptTimeoutStep
		}
		return reply, err
	})
}

// retryWithoutReply is RetryTransient for a request that returns only an error.
func (c *Client) retryWithoutReply(ctx context.Context, request func(context.Context) error) error {
	_, err := c.RetryTransient(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, request(ctx)
	})
	return err
}
