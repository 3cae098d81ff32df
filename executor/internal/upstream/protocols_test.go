package upstream

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/rows"
)

const (
	chatResponse    = `{"choices":[{"finish_reason":"stop","message":{"content":"ok"}}]}`
	messageResponse = `{"content":[{"type":"text","text":"ok"}],"stop_reason":"end_turn"}`
)

func withType(upstreamType config.UpstreamType) func(*config.Upstream) {
	return func(settings *config.Upstream) { settings.Type = upstreamType }
}

func TestProtocolsBuildURLAndHeaderAsTheirSDKsDo(t *testing.T) {
	withVersion := func(endpointPath string) *Request {
		row := newRow(endpointPath)
		row.AnthropicVersion = "2026-10-21"
		row.AnthropicBeta = "b1,b2"
		return row
	}
	unsafeDeployment := newRow(endpoint.Chat)
	unsafeDeployment.UpstreamModel = "a/../b?c"
	for name, test := range map[string]struct {
		upstreamType         config.UpstreamType
		basePath, apiVersion string
		row                  *Request
		expectedURI          string
		expectedHeader       map[string]string
	}{
		"OpenAI": {
			upstreamType: config.TypeOpenAI, basePath: "/v1", row: newRow(endpoint.Embeddings),
			expectedURI: "/v1/embeddings", expectedHeader: map[string]string{"Authorization": "Bearer " + apiKey},
		},
		"Azure": {
			upstreamType: config.TypeAzure, row: newRow(endpoint.Chat), expectedURI: "/openai/v1/chat/completions",
			expectedHeader: map[string]string{"Api-Key": apiKey, "Authorization": ""},
		},
		"Azure with a full base path": {
			upstreamType: config.TypeAzure, basePath: "/openai/v1", row: newRow(endpoint.Chat),
			expectedURI: "/openai/v1/chat/completions",
		},
		"Azure's classic API": {
			upstreamType: config.TypeAzure, apiVersion: "2024-10-21", row: unsafeDeployment,
			expectedURI: "/openai/deployments/a%2F..%2Fb%3Fc/chat/completions?api-version=2024-10-21",
		},
		"Azure's classic Responses API": {
			upstreamType: config.TypeAzure, apiVersion: "2024-10-21", row: newRow(endpoint.Responses),
			expectedURI: "/openai/responses?api-version=2024-10-21",
		},
		"Anthropic with a translated row": {
			upstreamType: config.TypeAnthropic, row: withVersion(endpoint.Chat), expectedURI: "/v1/messages",
			expectedHeader: map[string]string{"X-Api-Key": apiKey, "Anthropic-Version": "2023-06-01", "Anthropic-Beta": ""},
		},
		"Anthropic with the batch's version": {
			upstreamType: config.TypeAnthropic, basePath: "/proxy", row: withVersion(endpoint.Messages),
			expectedURI: "/proxy/v1/messages",
			expectedHeader: map[string]string{
				"Authorization": "Bearer " + apiKey, "X-Api-Key": "", "Anthropic-Version": "2026-10-21", "Anthropic-Beta": "b1,b2",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			requests := make(chan *http.Request, 1)
			handler := func(_ http.ResponseWriter, r *http.Request) { requests <- r }
			client := newTestClient(t, handler, func(settings *config.Upstream) {
				settings.Type = test.upstreamType
				settings.APIVersion = test.apiVersion
				settings.BaseURLs[0] += test.basePath
			})
			outcome := client.callBaseURL(t.Context(), test.row)
			if len(requests) == 0 {
				t.Fatalf("no request was sent: %v", outcome.Cause)
			}
			request := <-requests
			if request.RequestURI != test.expectedURI {
				t.Errorf("URI is %s, expected %s", request.RequestURI, test.expectedURI)
			}
			for field, expected := range test.expectedHeader {
				if actual := request.Header.Get(field); actual != expected {
					t.Errorf("%s is %q, expected %q", field, actual, expected)
				}
			}
		})
	}
}

func TestProtocolsTranslateRowsOfTheOtherDialect(t *testing.T) {
	for upstreamType, test := range map[config.UpstreamType]struct{ rowEndpoint, limitField, response, textPath string }{
		config.TypeOpenAI:    {endpoint.Messages, "max_tokens", chatResponse, "content.0.text"},
		config.TypeAzure:     {endpoint.Messages, "max_completion_tokens", chatResponse, "content.0.text"},
		config.TypeAnthropic: {endpoint.Chat, "max_tokens", messageResponse, "choices.0.message.content"},
	} {
		client := newTestClient(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, test.limitField).Int() != 9 {
				t.Errorf("%s: %s is not 9 in %s", upstreamType, test.limitField, body)
			}
			fmt.Fprint(w, test.response)
		}, withType(upstreamType))
		outcome := client.callBaseURL(t.Context(), newRow(test.rowEndpoint))
		if outcome.Kind != Succeeded || gjson.GetBytes(outcome.Response.Body, test.textPath).Str != "ok" {
			t.Errorf("%s: body is %s, cause is %v", upstreamType, outcome.Response.Body, outcome.Cause)
		}
	}
}

func TestProtocolsRejectIncompletePayloads(t *testing.T) {
	embeddings := &Request{Endpoint: endpoint.Embeddings, Body: []byte(`{"input":["a","b"]}`)}
	for upstreamType, test := range map[config.UpstreamType]struct {
		row      *Request
		response string
	}{
		config.TypeOpenAI:    {embeddings, `{"data":[{"embedding":[1]}]}`},
		config.TypeAzure:     {newRow(endpoint.Chat), messageResponse},
		config.TypeAnthropic: {newRow(endpoint.Chat), chatResponse},
	} {
		handler := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, test.response) }
		outcome := newTestClient(t, handler, withType(upstreamType)).callBaseURL(t.Context(), test.row)
		if outcome.Kind != ServerError || outcome.Cause.Code != codeUnfinished {
			t.Errorf("%s: kind is %d, cause is %v", upstreamType, outcome.Kind, outcome.Cause)
		}
	}
}

func TestProtocolsReadTheirOwnQuotaHeaders(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	header := http.Header{}
	for name, value := range map[string]string{
		"x-ratelimit-remaining-requests":              "3",
		"x-ratelimit-reset-requests":                  "6m0s",
		"x-ratelimit-remaining-tokens":                "-1",
		"x-ratelimit-reset-tokens":                    "1s",
		"anthropic-ratelimit-tokens-remaining":        "9000",
		"anthropic-ratelimit-tokens-reset":            "2027-01-01T00:00:05Z",
		"anthropic-ratelimit-output-tokens-remaining": "0",
		"anthropic-ratelimit-output-tokens-reset":     "2027-01-01T00:00:30Z",
	} {
		header.Set(name, value)
	}
	requestQuota := Quotas{Requests: Quota{Remaining: 3, Reset: 6 * time.Minute}}
	for upstreamType, test := range map[config.UpstreamType]struct {
		quotas     Quotas
		resetDelay time.Duration
	}{
		config.TypeOpenAI:    {quotas: requestQuota},
		config.TypeAzure:     {quotas: requestQuota},
		config.TypeAnthropic: {quotas: Quotas{Tokens: Quota{Reset: 30 * time.Second}}, resetDelay: 30 * time.Second},
	} {
		actual := protocols[upstreamType](config.NewUpstream("u", upstreamType)).ReadQuotas(header, now)
		if actual != test.quotas || actual.ResetDelay() != test.resetDelay {
			t.Errorf("%s: quotas are %v, reset delay is %s; expected %v", upstreamType, actual, actual.ResetDelay(), test)
		}
	}
}

func TestProtocolsDescribeTheirBatchAPI(t *testing.T) {
	azureLimits := driver.BatchLimits{Rows: 100_000, Bytes: 200_000_000, Inputs: 50_000}
	openAILimits := driver.BatchLimits{Rows: 50_000, Bytes: 200_000_000, Inputs: 50_000}
	anthropicLimits := driver.BatchLimits{Rows: 100_000, Bytes: 256_000_000}
	for _, test := range []struct {
		upstreamType config.UpstreamType
		apiVersion   string
		expected     driver.BatchAPI
	}{
		{config.TypeOpenAI, "2024-10-21", driver.BatchAPI{Dialect: protocol.OpenAI, Limits: openAILimits}},
		{config.TypeAzure, "", driver.BatchAPI{Dialect: protocol.OpenAI, Limits: azureLimits, ExpiresFiles: true}},
		{config.TypeAzure, "2024-10-21", driver.BatchAPI{Dialect: protocol.OpenAI, Limits: azureLimits, OmitsVersion: true}},
		{config.TypeAnthropic, "", driver.BatchAPI{Dialect: protocol.Anthropic, Limits: anthropicLimits}},
	} {
		settings := config.NewUpstream("u", test.upstreamType)
		settings.APIVersion = test.apiVersion
		if actual := NewClient(settings, 1).BatchAPI(); actual != test.expected {
			t.Errorf("%s %s: batch API is %+v, expected %+v", test.upstreamType, test.apiVersion, actual, test.expected)
		}
	}
}

func TestEchoRespondsOnEveryEndpoint(t *testing.T) {
	const turns = `[{"role":"user","content":"a"},{"role":"user","content":[{"type":"text","text":"b \"c\""}]},` +
		`{"role":"assistant","content":"d"}]`
	tests := map[string]struct{ request, path, expected string }{
		endpoint.Chat:        {`{"messages":` + turns + `}`, "choices.0.message.content", `b "c"`},
		endpoint.Messages:    {`{"messages":` + turns + `}`, "content.0.text", `b "c"`},
		endpoint.Responses:   {`{"input":` + turns + `}`, "output.0.content.0.text", `b "c"`},
		endpoint.Completions: {`{"prompt":"a"}`, "choices.0.text", "a"},
		endpoint.Images:      {`{"prompt":"a"}`, "data.0.revised_prompt", "a"},
		endpoint.ImageEdits:  {`{"prompt":"a"}`, "data.0.revised_prompt", "a"},
		endpoint.Rerank:      {`{"query":"a","documents":["b"]}`, "results.0.relevance_score", "1"},
		endpoint.Score:       {`{"text_1":"a","text_2":"b"}`, "data.0.score", "1"},
		endpoint.Embeddings:  {`{"input":["a","b"]}`, "data.1.embedding.#", "8"},
		endpoint.Moderations: {`{"input":["a","b"]}`, "results.1.flagged", "false"},
	}
	client := NewClient(config.NewUpstream(config.Echo, config.TypeEcho), 1)
	for _, endpointPath := range append([]string{endpoint.Messages}, rows.Endpoints...) {
		test := tests[endpointPath]
		outcome := client.callBaseURL(t.Context(), &Request{Endpoint: endpointPath, Body: []byte(test.request)})
		body := outcome.Response.Body
		if outcome.Kind != Succeeded || !gjson.ValidBytes(body) || gjson.GetBytes(body, test.path).String() != test.expected {
			t.Errorf("%s: kind is %d, body is %s", endpointPath, outcome.Kind, body)
		}
	}
}
