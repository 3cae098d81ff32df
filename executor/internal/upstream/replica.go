package upstream

import (
	"net/url"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/synchttp"
)

// maxCachedReplicas bounds Client.replicas, whose keys change for as long as DNS does. An evicted replica only loses
// its idle connections, which time out.
const maxCachedReplicas = 4096

// maxStreamBufferBytes bounds what net/http buffers of an HTTP/2 response that waits for memory. Its default is 4 MiB.
const maxStreamBufferBytes = 256 << 10

// replica is the connections to one server of an upstream.
type replica struct {
	baseURL   url.URL
	transport *synchttp.Transport // for rows; batch API requests use Client.transport
}

func (c *Client) getReplica(endpoint discovery.Endpoint) *replica {
	if cached, isCached := c.replicas.Get(endpoint); isCached {
		return cached
	}
	baseURL := endpoint.ParseURL()
	transport := c.transport.Clone()
	transport.HTTP2.MaxReceiveBufferPerStream = maxStreamBufferBytes
	endpoint.PinTransport(transport)
	created := &replica{baseURL: *baseURL, transport: synchttp.New(transport, baseURL)}
	if cached, isCached, _ := c.replicas.PeekOrAdd(endpoint, created); isCached { // by a concurrent call
		return cached
	}
	return created
}
