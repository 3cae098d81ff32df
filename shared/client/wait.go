package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// recheckInterval bounds the delay if an event is lost during a reconnect.
	recheckInterval = 2 * time.Second
	// readTimeout is how long a read-only request waits for its reply before it is retried.
	readTimeout   = 30 * time.Second
	retryInterval = 250 * time.Millisecond
)

// Wait returns the batch once it has ended. It retries while Barge restarts.
func (c *Client) Wait(ctx context.Context, id string) (*Batch, error) {
	batch, err := c.requestWithRetry[Batch](ctx, "batches.get", byID{ID: id})
	if err != nil || batch.Status.Ended() {
		return batch, err
	}
	return c.pollOnEvents(ctx, batch.ID, func() (*Batch, error) {
		batch, err := c.requestWithRetry[Batch](ctx, "batches.get", byID{ID: id})
		if err != nil || !batch.Status.Ended() {
			return nil, err
		}
		return batch, nil
	})
}

// WaitForKey waits until a Submit has become a batch or a rejection, and returns
// what Find then does. The batch may still be running.
func (c *Client) WaitForKey(ctx context.Context, idempotencyKey string) (*Batch, error) {
	return c.pollOnEvents(ctx, "*", func() (*Batch, error) {
		batch, err := c.requestWithRetry[Batch](ctx, "batches.get", byKey{IdempotencyKey: idempotencyKey})
		if isNotFound(err) {
			err = nil
		}
		return batch, err
	})
}

// pollOnEvents calls check now and after each event, until it has a batch or an error.
func (c *Client) pollOnEvents(ctx context.Context, batchID string, check func() (*Batch, error)) (*Batch, error) {
	changed := make(chan struct{}, 1)
	sub, err := c.conn.Subscribe(subjectPrefix+"events."+batchID+".>", func(*nats.Msg) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	for {
		if batch, err := check(); batch != nil || err != nil {
			return batch, err
		}
		if err := sleep(ctx, recheckInterval, changed); err != nil {
			return nil, err
		}
	}
}

// sleep waits for maxDuration, or until interrupt receives or ctx ends.
func sleep(ctx context.Context, maxDuration time.Duration, interrupt <-chan struct{}) error {
	select {
	case <-interrupt:
	case <-time.After(maxDuration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// requestWithRetry is requestJSON for a read-only request. It retries while Barge is
// unavailable or overloaded.
func (c *Client) requestWithRetry[Reply any](ctx context.Context, name string, request any) (*Reply, error) {
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, readTimeout)
		reply, err := c.requestJSON[Reply](attemptCtx, name, nil, request)
		cancel()
		if !isTransient(err) {
			return reply, err
		}
		if ctxErr := sleep(ctx, retryInterval, nil); ctxErr != nil {
			return nil, errors.Join(ctxErr, err)
		}
	}
}

func isTransient(err error) bool {
	if apiErr, ok := errors.AsType[*Error](err); ok {
		return apiErr.Status == http.StatusServiceUnavailable || apiErr.Status == http.StatusTooManyRequests
	}
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded)
}
