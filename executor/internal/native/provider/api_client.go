package provider

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/panics"
)

const (
	maxControlCallTimeout = time.Minute // for a call that transfers no rows
	maxResponseBytes      = 32 << 20
	pageSize              = "100"
)

// identifierPattern matches an ID or a status that is safe in a URL path and in a stored record.
var identifierPattern = regexp.MustCompile(`^\w[\w.:=-]{0,199}$`)

// apiClient has the HTTP, paging and download logic that the batch APIs share.
type apiClient struct {
	client              *upstream.Client
	settings            *config.Upstream
	sampleRow           upstream.Request
	maxRowResponseBytes int64
}

func (c apiClient) controlCallTimeout() time.Duration {
	return min(c.settings.Timeout, maxControlCallTimeout)
}

// callJSON sends request and decodes the response body into response, unless that is nil.
func (c apiClient) callJSON[T any](ctx context.Context, request upstream.ProviderRequest, response *T) error {
	err := panics.Catch(func() error { return c.sendAndDecode(ctx, request, response) })
	if errors.Is(err, panics.ErrRecovered) {
		return NewMalformedError("cannot be read: " + err.Error())
	}
	return err
}

func (c apiClient) sendAndDecode[T any](ctx context.Context, request upstream.ProviderRequest, response *T) error {
	timeout := c.settings.Timeout
	if request.Body == nil {
		timeout = c.controlCallTimeout()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, failure := c.client.Send(ctx, &c.sampleRow, request)
	if body == nil {
		return &Error{Outcome: failure}
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxResponseBytes))
	if err != nil {
		return newTruncatedError(err)
	}
	if response != nil &&
		json.Unmarshal(text, response, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return NewMalformedError("to " + request.Method + " " + request.Route + " is not the JSON that its API describes")
	}
	return nil
}

func (c apiClient) callWithoutBody(ctx context.Context, method, route string) error {
	return c.callJSON[struct{}](ctx, upstream.ProviderRequest{Method: method, Route: route}, nil)
}

func (c apiClient) deleteIfExists(ctx context.Context, route string) error {
	if err := c.callWithoutBody(ctx, http.MethodDelete, route); !IsNotFound(err) {
		return err
	}
	return nil
}

// batchObject is the JSON object of a batch in one provider's API.
type batchObject interface{ toBatch() (Batch, error) }

func (c apiClient) fetchBatch[T batchObject](ctx context.Context, request upstream.ProviderRequest) (Batch, error) {
	var response T
	if err := c.callJSON(ctx, request, &response); err != nil {
		return Batch{}, err
	}
	return response.toBatch()
}

type page[T any] struct {
	Data    *[]T `json:"data"`
	HasMore bool `json:"has_more"`
}

// fetchPage returns the items that follow the ID after. cursorName is the API's query parameter
// for it.
func (c apiClient) fetchPage[T any](
	ctx context.Context,
	route string,
	query url.Values,
	cursorName, after string,
) (items []T, hasMore bool, err error) {
	query.Set("limit", pageSize)
	if after != "" {
		query.Set(cursorName, after)
	}
	var response page[T]
	request := upstream.ProviderRequest{Method: http.MethodGet, Route: route, Query: query}
	if err := c.callJSON(ctx, request, &response); err != nil {
		return nil, false, err
	}
	if response.Data == nil || response.HasMore && len(*response.Data) == 0 {
		return nil, false, NewMalformedError("to GET " + route + " has no list of items")
	}
	return *response.Data, response.HasMore, nil
}

func (c apiClient) listBatches[T batchObject](
	ctx context.Context,
	route, cursorName, after string,
) ([]Batch, bool, error) {
	objects, hasMore, err := c.fetchPage[T](ctx, route, url.Values{}, cursorName, after)
	batches := make([]Batch, len(objects))
	for i := 0; i < len(objects) && err == nil; i++ {
		batches[i], err = objects[i].toBatch()
	}
	if err == nil && hasMore && batches[len(batches)-1].ID == after {
		err = NewMalformedError("to GET " + route + " repeats a page")
	}
	return batches, hasMore, err
}

// validate checks the values of b that are used in URL paths and stored records.
func (b *Batch) validate() error {
	for _, identifier := range append([]string{b.ID, b.Status}, b.Files...) {
		if !identifierPattern.MatchString(identifier) {
			return NewMalformedError("describes a batch without a usable id or status")
		}
	}
	return nil
}
