package client

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Create returns once the batch is stored. It may be of any size: a batch that does
// not fit in one message is sent as an upload.
func (c *Client) Create(ctx context.Context, batch NewBatch) (*Batch, error) {
	body, err := batch.encode()
	if err != nil {
		return nil, err
	}
	if len(body) <= c.getMaxBodyBytes() {
		return c.requestBytes[Batch](ctx, "batches.create", newIdempotencyHeader(batch.IdempotencyKey), body)
	}
	parts, err := c.sendParts(ctx, "batch.json", bytes.NewReader(body), int64(len(body)))
	if err != nil {
		return nil, err
	}
	return c.requestJSON[Batch](ctx, "uploads.create-batch", newIdempotencyHeader(batch.IdempotencyKey), parts)
}

// encode is deterministic, since the server compares the bytes of a repeated request.
func (b *NewBatch) encode() ([]byte, error) { return json.Marshal(b, json.Deterministic(true)) }

// Submit returns once JetStream has stored the batch's description, which works
// while ingest is down. It then becomes exactly one batch, or a rejection:
// WaitForKey returns either. With an IdempotencyKey, Submit is safe to repeat.
//
// The batch must fit one message. For more rows, give the id from Upload.
func (c *Client) Submit(ctx context.Context, batch NewBatch) error {
	body, err := batch.encode()
	if err != nil {
		return err
	}
	if len(body) > c.getMaxBodyBytes() {
		return fmt.Errorf("barge: submit: %w; use Upload or Create", nats.ErrMaxPayload)
	}
	js, err := jetstream.New(c.conn)
	if err != nil {
		return err
	}
	msg := &nats.Msg{Subject: subjectPrefix + "submit", Header: newIdempotencyHeader(batch.IdempotencyKey), Data: body}
	if _, err := js.PublishMsg(ctx, msg); err != nil {
		return fmt.Errorf("barge: submit: %w", err)
	}
	return nil
}

// Get returns a batch by its id.
func (c *Client) Get(ctx context.Context, id string) (*Batch, error) {
	return c.requestJSON[Batch](ctx, "batches.get", nil, byID{ID: id})
}

type byKey struct {
	IdempotencyKey string `json:"idempotency_key"`
}

// Find returns the batch that was created with an idempotency key. A rejected
// submit is a batch with the status Failed; one that is still pending is not found.
func (c *Client) Find(ctx context.Context, idempotencyKey string) (*Batch, error) {
	return c.requestJSON[Batch](ctx, "batches.get", nil, byKey{IdempotencyKey: idempotencyKey})
}

type cancelRequest struct {
	ID    string `json:"id"`
	Force bool   `json:"force,omitzero"`
}

// Cancel stops a batch from starting rows. Its calls in flight finish, and
// every response is stored.
func (c *Client) Cancel(ctx context.Context, id string) (*Batch, error) {
	return c.requestJSON[Batch](ctx, "batches.cancel", nil, cancelRequest{ID: id})
}

// ForceCancel is Cancel that aborts the calls in flight. It also applies to a
// batch that is waiting for its calls after a Cancel or its deadline.
func (c *Client) ForceCancel(ctx context.Context, id string) (*Batch, error) {
	return c.requestJSON[Batch](ctx, "batches.cancel", nil, cancelRequest{ID: id, Force: true})
}

// Retry creates a new batch of an ended one's rows for which Result.Failed is
// true. The idempotency key may be empty.
func (c *Client) Retry(ctx context.Context, id, idempotencyKey string) (*Batch, error) {
	return c.RetryWith(ctx, id, idempotencyKey, RetryOptions{})
}

// RetryOptions widen and change a retry.
type RetryOptions struct {
	// Include adds the rows whose response is incomplete in one of these ways.
	Include []IncompleteKind `json:"include,omitzero"`
	// ExcludeFailed leaves out the rows that did not succeed, as when an earlier retry has them.
	ExcludeFailed bool `json:"exclude_failed,omitzero"`
	// Params replaces fields of each request body. null removes a field.
	Params JSON `json:"params,omitzero"`
}

type retryRequest struct {
	RetryOptions
	ID string `json:"id"`
}

// RetryWith is Retry with options.
func (c *Client) RetryWith(ctx context.Context, id, idempotencyKey string, options RetryOptions) (*Batch, error) {
	request := retryRequest{RetryOptions: options, ID: id}
	return c.requestJSON[Batch](ctx, "batches.retry", newIdempotencyHeader(idempotencyKey), request)
}

func isNotFound(err error) bool {
	apiErr, ok := errors.AsType[*Error](err)
	return ok && apiErr.Status == http.StatusNotFound
}
