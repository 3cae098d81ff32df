// Package client calls a Barge server over HTTP.
package client

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/barge/barge/shared/api"
)

// Client holds a server's URL and an API key. Its methods return an error response as an *api.Error.
type Client struct {
	URL string // without /v1
	Key string
}

// ErrUnreachable means that no response was received.
var ErrUnreachable = errors.New("cannot reach the Barge server")

// httpClient follows no redirects, which would turn a POST into a GET or send the API key to another host.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type request struct {
	method, path   string
	query          url.Values
	contentType    string
	body           io.Reader
	idempotencyKey string
}

// callWithJSON is call with body encoded as JSON.
func (c *Client) callWithJSON[Response any](ctx context.Context, r request, body any) (*Response, error) {
	data, err := json.Marshal(body, json.Deterministic(true)) // a replay must have the same bytes
	if err != nil {
		return nil, err
	}
	r.contentType = "application/json"
	r.body = bytes.NewReader(data)
	return c.call[Response](ctx, r)
}

// openResponse sends r, and returns the response body if the status is 200.
func (c *Client) openResponse(ctx context.Context, r request) (io.ReadCloser, error) {
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, c.URL+"/v1"+r.path, r.body)
	if err != nil {
		return nil, err
	}
	httpRequest.URL.RawQuery = r.query.Encode()
	httpRequest.Header.Set("Authorization", "Bearer "+c.Key)
	if r.contentType != "" {
		httpRequest.Header.Set("Content-Type", r.contentType)
	}
	if r.idempotencyKey != "" {
		httpRequest.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	response, err := httpClient.Do(httpRequest)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, httpRequest.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, parseErrorResponse(response)
}

func parseErrorResponse(response *http.Response) *api.Error {
	var envelope api.ErrorEnvelope
	if json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &envelope) != nil || envelope.Error.Message == "" {
		return api.Errorf(response.StatusCode, "", "%s responded %s, and not as Barge does; is that the server's address?",
			response.Request.URL.Host, response.Status)
	}
	return &api.Error{Status: response.StatusCode, Message: envelope.Error.Message, Problems: envelope.Error.Errors}
}

// call sends r and decodes the JSON response.
func (c *Client) call[Response any](ctx context.Context, r request) (*Response, error) {
	body, err := c.openResponse(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	decoded := new(Response)
	if err := json.UnmarshalRead(body, decoded); err != nil {
		return nil, fmt.Errorf("read the server's response: %w", err)
	}
	return decoded, nil
}

// ListUpstreams returns the state of each upstream. It requires an admin key.
func (c *Client) ListUpstreams(ctx context.Context) ([]api.Upstream, error) {
	list, err := c.call[api.List[api.Upstream]](ctx, request{method: http.MethodGet, path: "/upstreams"})
	if err != nil {
		return nil, err
	}
	return list.Data, nil
}

// GetUsage returns a workspace's tokens and cost by day and model.
func (c *Client) GetUsage(ctx context.Context, q api.UsageRequest) (*api.UsageReport, error) {
	query := buildQuery(map[string]string{"from": q.From, "to": q.To, "workspace": q.Workspace})
	return c.call[api.UsageReport](ctx, request{method: http.MethodGet, path: "/usage", query: query})
}

// buildQuery omits the parameters whose value is empty.
func buildQuery(parameters map[string]string) url.Values {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}
