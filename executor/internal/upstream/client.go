// Package upstream makes calls to a model server and classifies their outcomes.
//
// Client does what is common to all servers. What depends on the type of an
// upstream is behind driver.Protocol, with one subpackage for each type and one
// entry for each in registry.go.
package upstream

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

const (
	connectTimeout = 10 * time.Second
	// idleTimeout is below the 5 s after which vLLM and llama.cpp close an idle
	// connection, so that no request is written to one as it closes.
	idleTimeout = 4 * time.Second
)

// Client calls one upstream. It is safe for concurrent use.
type Client struct {
	protocol         driver.Protocol
	responder        driver.Responder // nil unless the protocol has no server
	timeout          time.Duration
	maxResponseBytes int64
	// transport is used without an http.Client, so no redirect is followed and no header leaves
	// the upstream's origin. It resends a POST only if none of it was written, provided that the
	// request has no Idempotency-Key.
	transport *http.Transport
	baseURL   url.URL // of batch API requests
	replicas  *lru.Cache[discovery.Endpoint, *replica]
	headers   http.Header // the setting
	secrets   secretList
	streaming streamPolicy
	// cacheSupport is by upstream model.
	cacheSupport *lru.Cache[string, cacheSupport]
	// target starts as the protocol's, and changes if the upstream rejects its token limit field.
	target atomic.Pointer[translate.Target]
}

// NewClient returns a client that reads responses of up to maxResponseBytes.
func NewClient(settings *config.Upstream, maxResponseBytes int64) *Client {
	dialer := &net.Dialer{Timeout: connectTimeout}
	c := &Client{
		protocol:         protocols[settings.Type](settings),
		timeout:          settings.Timeout,
		maxResponseBytes: maxResponseBytes,
		headers:          settings.Headers,
		secrets:          listSecrets(settings),
		streaming:        streamPolicy{mode: settings.Stream, minCutAge: minCutAge},
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dialer.DialContext,
			TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: settings.ConcurrencyCeiling(1),
			IdleConnTimeout:     idleTimeout,
			// A server without TLS is on the local network, where compression only costs time.
			DisableCompression: len(settings.BaseURLs) > 0 && strings.HasPrefix(settings.BaseURLs[0], "http:"),
		},
	}
	c.responder, _ = c.protocol.(driver.Responder)
	c.target.Store(new(c.protocol.Target()))
	c.replicas, _ = lru.New[discovery.Endpoint, *replica](maxCachedReplicas) // it fails only for a size below 1
	c.cacheSupport, _ = lru.New[string, cacheSupport](maxCacheModels)
	c.baseURL = *discovery.ListStatic(settings)[0].ParseURL()
	return c
}

// Close closes idle connections. It does not affect calls in flight.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	for _, replica := range c.replicas.Values() {
		replica.transport.CloseIdleConnections()
	}
}

// Call sends row to the replica at destination, and waits for up to the upstream's timeout. If the response shows
// that the request needs another form, with or without streaming or cache markers, Call sends that too.
func (c *Client) Call(ctx context.Context, destination discovery.Endpoint, row *Request) Outcome {
	if c.responder != nil {
		return newLocalOutcome(c.responder.Respond(*row))
	}
	if c.HasCacheAdditions(row) {
		return c.callWithCache(ctx, c.getReplica(destination), *row)
	}
	return c.callReplica(ctx, c.getReplica(destination), row).outcome
}

// callReplica builds the request for row, and returns the exchange that counts as its attempt.
func (c *Client) callReplica(ctx context.Context, replica *replica, row *Request) exchange {
	target := c.target.Load()
	endpoint, requestBody, err := c.protocol.BuildBody(*row, *target)
	if err != nil {
		return exchange{outcome: NewInvalidOutcome(row.Endpoint, codeUntranslatable, err.Error())}
	}
	last := c.negotiate(ctx, &preparedCall{replica: replica, row: row, endpoint: endpoint, body: requestBody})
	if c.correctTarget(row, *target, last.status, last.body) {
		return c.callReplica(ctx, replica, row)
	}
	if c.isTranslated(row) && last.outcome.Response.Status/100 == 2 {
		if err := translate.CheckServer(row.Endpoint, row.Body, *target, last.server); err != nil {
			last.outcome.Fail(Unusable, codeUntranslatable, err)
		}
	}
	return last
}

func (c *Client) dialect() protocol.Dialect { return c.target.Load().Dialect }

func (c *Client) isTranslated(row *Request) bool {
	return protocol.DialectOf(row.Endpoint) != c.dialect()
}

// correctTarget reports whether the upstream rejected row, as translated for
// target, only for the name of its token limit field. If so, later calls use the other name.
func (c *Client) correctTarget(row *Request, target translate.Target, status int, body []byte) bool {
	if !c.isTranslated(row) {
		return false
	}
	corrected, isCorrected := target.CorrectTokenLimitField(status, body)
	if isCorrected {
		c.target.Store(new(corrected))
	}
	return isCorrected
}
