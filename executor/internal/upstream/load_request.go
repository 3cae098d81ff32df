package upstream

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/barge/barge/executor/internal/discovery"
)

// maxLoadBytes bounds a response to Get. vLLM's metrics take about 100 KB for each engine.
const maxLoadBytes = 8 << 20

// Get requests path, which may have a query, from the replica at endpoint. path replaces the /v1 that ends the
// replica's base URL, so the credentials stay within its origin. A longer body than maxLoadBytes is truncated.
func (c *Client) Get(
	ctx context.Context,
	endpoint discovery.Endpoint,
	path string,
) (status int, body []byte, err error) {
	replica := c.getReplica(endpoint)
	address := replica.baseURL
	path, query, _ := strings.Cut(path, "?")
	address.Path = strings.TrimSuffix(address.Path, "/v1") + path
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	request := c.newRequest(ctx, &address, &Request{})
	request.Method = http.MethodGet
	response, err := replica.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	decodeContent(response)
	body, err = io.ReadAll(io.LimitReader(response.Body, maxLoadBytes))
	return response.StatusCode, body, err
}
