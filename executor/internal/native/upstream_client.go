package native

import (
	"crypto/sha256"
	"encoding/hex"
	"reflect"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/rows"
)

// apiFactory is the type of provider.New, which tests replace.
type apiFactory func(
	client *upstream.Client,
	settings *config.Upstream,
	sample upstream.Request,
	maxResponseBytes int64,
) provider.API

// clientPool holds one upstreamClient for each upstream. It is guarded by termState.mu.
type clientPool struct {
	config     *config.Live
	apiFactory apiFactory
	clients    map[string]*upstreamClient // by upstream
}

func newClientPool(cfg *config.Live, factory apiFactory) *clientPool {
	return &clientPool{config: cfg, apiFactory: factory, clients: map[string]*upstreamClient{}}
}

// getClient returns nil if the upstream is not configured. A change of its
// settings replaces the client, which also resets its backoffs.
func (p *clientPool) getClient(name string) *upstreamClient {
	cfg := p.config.Get()
	settings := cfg.Upstreams[name]
	if settings == nil {
		return nil
	}
	if client := p.clients[name]; client != nil {
		hasSameSettings := client.settings == settings || reflect.DeepEqual(client.settings, settings)
		if hasSameSettings && client.maxResponseBytes == cfg.Limits.ResponseBytes {
			return client
		}
		client.http.Close()
	}
	digest := sha256.Sum256([]byte(settings.BaseURLs[0] + "\n" + settings.APIKey))
	p.clients[name] = &upstreamClient{
		settings:         settings,
		maxResponseBytes: cfg.Limits.ResponseBytes,
		http:             upstream.NewClient(settings, cfg.Limits.ResponseBytes),
		apiFactory:       p.apiFactory,
		account:          hex.EncodeToString(digest[:6]),
		throttles:        map[string]*modelThrottle{},
	}
	return p.clients[name]
}

func (p *clientPool) closeAll() {
	for _, client := range p.clients {
		client.http.Close()
	}
}

// upstreamClient is the HTTP client and the backoff state of one upstream.
type upstreamClient struct {
	settings         *config.Upstream
	maxResponseBytes int64
	http             *upstream.Client
	apiFactory       apiFactory
	account          string // a digest of the base URL and API key

	// termState.mu guards the fields below.
	outage    backoff
	throttles map[string]*modelThrottle // by upstream model
}

// modelThrottle is what earlier parts have shown about one model of a provider.
type modelThrottle struct {
	hasSucceeded bool
	backoff      backoff
	sizeLimit    sizeLimit
}

func (c *upstreamClient) newAPI(record *batch.Record, upstreamModel string) provider.API {
	return c.apiFactory(c.http, c.settings, newRequest(record, &rows.Line{}, upstreamModel), c.maxResponseBytes)
}

// newBareAPI is newAPI without the headers that the client of record chose.
func (c *upstreamClient) newBareAPI(record *batch.Record, upstreamModel string) provider.API {
	return c.newAPI(&batch.Record{Endpoint: record.Endpoint}, upstreamModel)
}

func (c *upstreamClient) newPartAPI(record *batch.Record, part *native.Part) provider.API {
	if part.Purpose == native.Control {
		return c.newBareAPI(record, part.UpstreamModel)
	}
	return c.newAPI(record, part.UpstreamModel)
}

func (c *upstreamClient) getThrottle(upstreamModel string) *modelThrottle {
	if c.throttles[upstreamModel] == nil {
		c.throttles[upstreamModel] = &modelThrottle{}
	}
	return c.throttles[upstreamModel]
}

// suspendSubmissions delays all submissions to the upstream after a failed call for workspace.
func (c *upstreamClient) suspendSubmissions(outcome *upstream.Outcome, workspace string) {
	wait := newOutcomeWait(outcome, c.settings.Name, workspace)
	c.outage.recordFailure(wait, outcome.RetryAfter, c.settings.Native.PollInterval)
}

func newRequest(record *batch.Record, line *rows.Line, upstreamModel string) upstream.Request {
	return upstream.Request{
		Endpoint:         record.Endpoint,
		Body:             line.Body,
		Model:            line.Model,
		UpstreamModel:    upstreamModel,
		AnthropicVersion: record.AnthropicVersion,
		AnthropicBeta:    record.AnthropicBeta,
	}
}

func parseLine(record *batch.Record, text []byte) rows.Line {
	line := rows.ParseLine(text)
	line.URL = record.Endpoint
	return line
}
