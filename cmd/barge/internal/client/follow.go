package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/barge/barge/shared/api"
)

const (
	maxEventSize   = 1 << 20
	reconnectDelay = 500 * time.Millisecond
	// The server sends a heartbeat every few seconds, so a connection that is idle for idleTimeout is broken.
	idleTimeout = 30 * time.Second
)

// FollowBatch calls onUpdate with each state of a batch until it ends, and returns the final state. After a connection
// error or a 5xx response it calls onDisconnect and reconnects, so it survives a restart of the server.
func (c *Client) FollowBatch(
	ctx context.Context,
	id string,
	onUpdate func(*api.Batch),
	onDisconnect func(error),
) (*api.Batch, error) {
	for {
		last, err := c.readEvents(ctx, id, onUpdate)
		apiError, isAPIError := errors.AsType[*api.Error](err)
		if err == nil || isAPIError && apiError.Status < http.StatusInternalServerError {
			return last, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(reconnectDelay):
			onDisconnect(err)
		}
	}
}

func (c *Client) readEvents(ctx context.Context, id string, onUpdate func(*api.Batch)) (*api.Batch, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	idleTimer := time.AfterFunc(idleTimeout, cancel)
	defer idleTimer.Stop()
	body, err := c.openResponse(ctx, request{method: http.MethodGet, path: buildBatchPath(id) + "/events"})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventSize)
	for lines.Scan() {
		idleTimer.Reset(idleTimeout)
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !isData {
			continue
		}
		current := new(api.Batch)
		if err := json.Unmarshal(data, current); err != nil {
			return nil, fmt.Errorf("read an event: %w", err)
		}
		onUpdate(current)
		if current.Status.HasEnded() {
			return current, nil
		}
	}
	return nil, errors.New("the connection to the server broke")
}
