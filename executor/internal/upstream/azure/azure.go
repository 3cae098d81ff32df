// Package azure is the protocol of Azure OpenAI. It has OpenAI's bodies and
// rate-limit headers, with different URLs, authorization and batch limits.
package azure

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/executor/internal/upstream/openai"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/translate"
)

// firstVersionWithExpiry is a prefix of the first api-version whose uploads take expires_after.
const firstVersionWithExpiry = "2025-04"

type azureProtocol struct {
	driver.Protocol // OpenAI's
	header          http.Header
	apiVersion      string // selects the classic API; empty selects /openai/v1
}

// New returns the protocol of an upstream with `type: azure`.
func New(settings *config.Upstream) driver.Protocol {
	return &azureProtocol{
		Protocol:   openai.New(settings),
		header:     driver.NewHeader("Api-Key", "", settings.APIKey),
		apiVersion: settings.APIVersion,
	}
}

func (p *azureProtocol) Target() translate.Target {
	target := p.Protocol.Target()
	target.Server = cmp.Or(target.Server, translate.ServerOpenAI)
	return target
}

// BuildURL accepts a base with or without the suffix /openai or /openai/v1.
func (p *azureProtocol) BuildURL(base url.URL, endpoint, model string) *url.URL {
	root := strings.TrimSuffix(strings.TrimSuffix(base.Path, "/v1"), "/openai") + "/openai"
	if p.apiVersion == "" {
		base.Path = root + endpoint
		return &base
	}
	route := strings.TrimPrefix(endpoint, "/v1")
	base.RawQuery = "api-version=" + url.QueryEscape(p.apiVersion)
	if model == "" || route == "/responses" { // /responses takes the deployment in the body only
		base.Path = root + route
		return &base
	}
	base.Path = root + "/deployments/" + model + route
	base.RawPath = root + "/deployments/" + escapeSegment(model) + route
	return &base
}

// escapeSegment escapes name as one path segment. url.PathEscape alone leaves "." and ".." as they are.
func escapeSegment(name string) string {
	if strings.Trim(name, ".") == "" {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

func (p *azureProtocol) BuildHeader(driver.Request) http.Header { return p.header }

func (p *azureProtocol) BatchAPI() driver.BatchAPI {
	api := p.Protocol.BatchAPI()
	api.Limits.Rows = 100_000
	api.OmitsVersion = p.apiVersion != ""
	api.ExpiresFiles = p.apiVersion == "" || p.apiVersion >= firstVersionWithExpiry
	return api
}
