// Package openai is the protocol of OpenAI's API and of the servers that are
// compatible with it, such as vLLM, llama.cpp and Ollama.
package openai

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/translate"
)

var quotaHeaders = driver.QuotaHeaders{
	Requests: driver.QuotaHeader{Remaining: "X-Ratelimit-Remaining-Requests", Reset: "X-Ratelimit-Reset-Requests"},
	Tokens: []driver.QuotaHeader{
		{Remaining: "X-Ratelimit-Remaining-Tokens", Reset: "X-Ratelimit-Reset-Tokens"},
		{Remaining: "X-Ratelimit-Remaining-Project-Tokens", Reset: "X-Ratelimit-Reset-Project-Tokens"},
	},
}

type openAIProtocol struct {
	driver.Base
	header http.Header
}

// New returns the protocol of an upstream with `type: openai`.
func New(settings *config.Upstream) driver.Protocol {
	server := settings.Server
	if isHostedByOpenAI(settings.BaseURLs) {
		server = cmp.Or(server, translate.ServerOpenAI)
	}
	return &openAIProtocol{
		Base:   driver.NewBase(settings, protocol.OpenAI, server),
		header: driver.NewHeader("Authorization", "Bearer ", settings.APIKey),
	}
}

func isHostedByOpenAI(baseURLs []string) bool {
	if len(baseURLs) == 0 {
		return false
	}
	base, err := url.Parse(baseURLs[0])
	return err == nil && base.Hostname() == "api.openai.com"
}

// BuildURL expects base to include the API version, as OpenAI's SDKs do.
func (*openAIProtocol) BuildURL(base url.URL, endpoint, _ string) *url.URL {
	base.Path += strings.TrimPrefix(endpoint, "/v1")
	return &base
}

func (p *openAIProtocol) BuildHeader(driver.Request) http.Header { return p.header }

// InspectResponse also requires an embedding for every input of the row.
func (*openAIProtocol) InspectResponse(row driver.Request, body []byte) (batch.IncompleteKind, error) {
	calledEndpoint := row.Endpoint
	if protocol.DialectOf(row.Endpoint) != protocol.OpenAI {
		calledEndpoint = endpoint.Chat // the row was translated
	}
	kind, err := protocol.Inspect(calledEndpoint, body)
	if err != nil || calledEndpoint != endpoint.Embeddings {
		return kind, err
	}
	inputCount := len(protocol.ListInputs(gjson.ParseBytes(row.Body)))
	vectorCount := int(gjson.GetBytes(body, "data.#").Int())
	if vectorCount < inputCount {
		return kind, fmt.Errorf("%w: it has %d embeddings for %d inputs", protocol.ErrUnfinished, vectorCount, inputCount)
	}
	return kind, nil
}

func (*openAIProtocol) ReadQuotas(header http.Header, now time.Time) driver.Quotas {
	return quotaHeaders.Read(header, now)
}

func (*openAIProtocol) BatchAPI() driver.BatchAPI {
	return driver.BatchAPI{
		Dialect: protocol.OpenAI,
		Limits:  driver.BatchLimits{Rows: 50_000, Bytes: 200_000_000, Inputs: 50_000},
	}
}
