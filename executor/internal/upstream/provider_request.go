package upstream

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/barge/barge/executor/internal/upstream/driver"
)

// maxErrorBodyBytes is how much is read of the error response to a ProviderRequest.
const maxErrorBodyBytes = 1 << 20

// ProviderRequest is a request to a provider's files or batches API.
type ProviderRequest struct {
	Method string
	Route  string // such as /v1/files
	Query  url.Values

	ContentType string
	Body        io.Reader
	Size        int64 // of Body, in bytes
}

// BatchAPI describes the upstream's batch API.
func (c *Client) BatchAPI() driver.BatchAPI { return c.protocol.BatchAPI() }

// Send sends providerRequest to the first replica, with the headers that row
// would have. It returns the body of a 2xx response, or else nil and the
// Outcome. Only a GET is ever sent twice.
func (c *Client) Send(ctx context.Context, row *Request, providerRequest ProviderRequest) (io.ReadCloser, Outcome) {
	return c.sendTo(ctx, c.baseURL, c.transport, row, providerRequest)
}

func (c *Client) sendTo(
	ctx context.Context,
	baseURL url.URL,
	transport http.RoundTripper,
	row *Request,
	providerRequest ProviderRequest,
) (io.ReadCloser, Outcome) {
	address := c.protocol.BuildURL(baseURL, providerRequest.Route, "")
	address.RawQuery = strings.Trim(address.RawQuery+"&"+providerRequest.Query.Encode(), "&")
	request := c.newRequest(ctx, address, row)
	request.Method = providerRequest.Method
	request.ContentLength = providerRequest.Size
	request.Header = maps.Clone(request.Header)
	request.Header.Del("Content-Type")
	if providerRequest.Body != nil {
		request.Body = io.NopCloser(providerRequest.Body)
		request.Header.Set("Content-Type", providerRequest.ContentType)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, c.classifyTransportError(ctx, err)
	}
	decodeContent(response)
	if response.StatusCode/100 == 2 {
		return response.Body, Outcome{}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes)) // the status suffices if the read fails
	return nil, c.parseHTTPResponse(row, response, body)
}

// Prepare returns the endpoint and body of row in a provider batch. If row
// cannot be translated, outcome.Kind is Unsent.
func (c *Client) Prepare(row *Request) (endpoint string, body []byte, outcome Outcome) {
	endpoint, body, err := c.protocol.BuildBody(*row, *c.target.Load())
	if err != nil {
		outcome = NewInvalidOutcome(row.Endpoint, codeUntranslatable, err.Error())
	}
	return endpoint, body, outcome
}

// ParseResponse returns the outcome of row from its line in a provider batch's
// results. A status of 0 is treated as 500.
func (c *Client) ParseResponse(row *Request, status int, requestID string, body []byte) Outcome {
	if int64(len(body)) > c.maxResponseBytes {
		return c.NewTooLargeOutcome()
	}
	response := http.Response{
		StatusCode: cmp.Or(status, http.StatusInternalServerError),
		Header:     http.Header{"X-Request-Id": {requestID}},
	}
	outcome := c.parseHTTPResponse(row, &response, body)
	// The initial target is tested, because an earlier line may have corrected c.target already.
	if c.correctTarget(row, c.protocol.Target(), status, body) {
		outcome.Kind = ServerError // transient, so that the row is translated and submitted again
	}
	return outcome
}
