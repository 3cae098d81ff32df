package client

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"slices"
	"time"
)

const (
	minPollInterval = 5 * time.Millisecond
	maxPollInterval = time.Second
)

type pageRequest struct {
	ID     string `json:"id"`
	Cursor string `json:"cursor,omitzero"`
}

type page struct {
	Data     jsontext.Value `json:"data"`
	Fragment *struct {
		Size  int    `json:"size"`
		Bytes []byte `json:"base64"`
	} `json:"fragment"`
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
}

// iterateResults fetches the next page while it decodes and yields the current one.
func (c *Client) iterateResults(ctx context.Context, name, id string) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		lists := make(chan jsontext.Value)
		var fetchErr error
		go func() {
			defer close(lists)
			fetchErr = c.fetchPages(ctx, name, id, lists)
		}()
		for list := range lists {
			var results []*Result
			if err := decode(list, &results); err != nil {
				yield(nil, err)
				return
			}
			for _, result := range results {
				if !yield(result, nil) {
					return
				}
			}
		}
		if fetchErr != nil {
			yield(nil, fetchErr)
		}
	}
}

// fetchPages sends JSON arrays of complete lines to lists, until the batch has ended and none is left.
func (c *Client) fetchPages(ctx context.Context, name, id string, lists chan<- jsontext.Value) error {
	var line []byte // the fragments so far
	request := pageRequest{ID: id}
	pollInterval := minPollInterval
	for {
		next, err := c.requestWithRetry[page](ctx, name, request)
		if err != nil {
			return err
		}
		if next.Fragment != nil {
			line = append(line, next.Fragment.Bytes...)
			if len(line) >= next.Fragment.Size {
				next.Data = slices.Concat([]byte("["), line, []byte("]"))
				line = nil
			}
		}
		if len(next.Data) > len("[]") {
			pollInterval = minPollInterval
			select {
			case lists <- next.Data:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		request.Cursor = next.NextCursor
		if request.Cursor == "" {
			return nil
		}
		if !next.HasMore {
			_ = sleep(ctx, pollInterval, nil) // the next read reports an ended context
			pollInterval = min(2*pollInterval, maxPollInterval)
		}
	}
}
