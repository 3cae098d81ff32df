// Package anthropic is the protocol of Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/translate"
)

var quotaHeaders = driver.QuotaHeaders{
	Requests: newQuotaHeader("Requests"),
	Tokens: []driver.QuotaHeader{
		newQuotaHeader("Tokens"), newQuotaHeader("Input-Tokens"), newQuotaHeader("Output-Tokens"),
	},
}

func newQuotaHeader(unit string) driver.QuotaHeader {
	prefix := "Anthropic-Ratelimit-" + unit
	return driver.QuotaHeader{Remaining: prefix + "-Remaining", Reset: prefix + "-Reset"}
}

type anthropicProtocol struct {
	driver.Base
	apiKeyHeader, bearerHeader http.Header
}

// New returns the protocol of an upstream with `type: anthropic`.
func New(settings *config.Upstream) driver.Protocol {
	return &anthropicProtocol{
		Base:         driver.NewBase(settings, protocol.Anthropic, settings.Server),
		apiKeyHeader: driver.NewHeader("X-Api-Key", "", settings.APIKey),
		bearerHeader: driver.NewHeader("Authorization", "Bearer ", settings.APIKey),
	}
}

// BuildURL accepts a base with or without the suffix /v1.
func (*anthropicProtocol) BuildURL(base url.URL, endpoint, _ string) *url.URL {
	base.Path = strings.TrimSuffix(base.Path, "/v1") + endpoint
	return &base
}

// BuildHeader forwards the batch's version and beta headers, unless row is
// translated: a translated body is written for the target's version.
func (p *anthropicProtocol) BuildHeader(row driver.Request) http.Header {
	version := p.Target().VersionHeader()
	beta := ""
	if protocol.DialectOf(row.Endpoint) == protocol.Anthropic {
		version = cmp.Or(row.AnthropicVersion, version)
		beta = row.AnthropicBeta
	}
	header := p.apiKeyHeader
	if version > translate.DefaultAnthropicVersion {
		header = p.bearerHeader // as Anthropic's SDKs for later versions do
	}
	header = maps.Clone(header)
	header.Set("Anthropic-Version", version)
	if beta != "" {
		header.Set("Anthropic-Beta", beta)
	}
	return header
}

func (*anthropicProtocol) InspectResponse(_ driver.Request, body []byte) (batch.IncompleteKind, error) {
	return protocol.Inspect(endpoint.Messages, body)
}

func (*anthropicProtocol) ReadQuotas(header http.Header, now time.Time) driver.Quotas {
	return quotaHeaders.Read(header, now)
}

func (*anthropicProtocol) BatchAPI() driver.BatchAPI {
	return driver.BatchAPI{Dialect: protocol.Anthropic, Limits: driver.BatchLimits{Rows: 100_000, Bytes: 256_000_000}}
}
