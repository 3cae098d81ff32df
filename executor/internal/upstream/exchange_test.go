package upstream

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/schema"
)

func respondWith(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestErrorInSuccessfulResponseIsClassifiedByItsStatus(t *testing.T) {
	const textChunk = `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\n"
	for _, test := range []struct {
		endpoint, body string
		status         int
	}{
		{endpoint.Chat, `{"error":{"code":429,"message":"m"}}`, 429},
		{endpoint.Chat, `{"error":{"code":"503","message":"m"}}`, 503},
		{endpoint.Chat, `{"error":"m","status":401}`, 401},
		{endpoint.Chat, `{"error":{"type":"insufficient_quota","message":"m"}}`, 429},
		{endpoint.Chat, `{"error":{"type":"invalid_request_error","code":"invalid_api_key","message":"m"}}`, 401},
		{endpoint.Chat, `[{"error":{"status":"RESOURCE_EXHAUSTED","message":"m"}}]`, 429},
		{endpoint.Chat, `{"object":"error","code":400,"message":"m"}`, 400},
		{endpoint.Chat, `{"statusCode":498,"message":"m"}`, 498},
		{endpoint.Chat, `{"choices":[{"finish_reason":"error","error":{"code":429,"message":"m"}}]}`, 429},
		{endpoint.Responses, `{"status":"failed","output":[],"error":{"code":"rate_limit_exceeded","message":"m"}}`, 429},
		{endpoint.Responses, `{"status":"failed","output":[],"error":{"code":"invalid_prompt","message":"m"}}`, 400},
		{endpoint.Chat, textChunk + `data: {"error":{"code":429,"message":"m"}}`, 429},
		{endpoint.Chat, textChunk + `data: {"choices":[{"error":{"code":502,"message":"m"}}]}`, 502},
		{endpoint.Chat, textChunk + "event: error\n" + `data: {"code":503,"message":"m"}`, 503},
		{endpoint.Chat, textChunk + `error: {"code":400,"message":"m"}`, 400},
		{endpoint.Messages, `data: {"type":"error","error":{"type":"overloaded_error","message":"m"}}`, 529},
		{endpoint.Responses, `data: {"type":"error","code":"rate_limit_exceeded","message":"m"}`, 429},
		{endpoint.Responses, `data: {"type":"response.failed","response":{"error":{"code":"slow_down","message":"m"}}}`, 503},
	} {
		configure := func(u *config.Upstream) {
			u.Stream = config.StreamAlways
			if test.endpoint == endpoint.Messages {
				u.Type = config.TypeAnthropic
			}
		}
		actual := newTestClient(t, respondWith(200, test.body), configure).callBaseURL(t.Context(), newRow(test.endpoint))
		body := string(actual.Response.Body)
		expected := newTestClient(
			t,
			respondWith(test.status, body),
			configure,
		).callBaseURL(t.Context(), newRow(test.endpoint))
		if actual.Kind != expected.Kind || actual.Response.Status != test.status || actual.Cause.Message != "m" ||
			actual.RetryAfter != 3*time.Second || !gjson.Parse(body).IsObject() {
			t.Errorf("%s: the outcome is %s with status %d, delay %s and body %s; expected %s", test.body,
				actual.Kind.ErrorType(), actual.Response.Status, actual.RetryAfter, body, expected.Kind.ErrorType())
		}
	}
}

func TestStreamThatEndsEarlyIsBilledFailure(t *testing.T) {
	const start = `data: {"type":"message_start","message":{"content":[],"usage":{"input_tokens":7}}}` + "\n\n"
	outcome := newTestClient(t, respondWith(200, start), func(u *config.Upstream) {
		u.Type = config.TypeAnthropic
		u.Stream = config.StreamAlways
	}).callBaseURL(t.Context(), newRow(endpoint.Messages))
	if outcome.Kind != ConnectionLost || outcome.Usage.Input != 7 ||
		!strings.Contains(outcome.Cause.Message, "stream ended") {
		t.Errorf("the outcome is %+v", outcome)
	}
}

func TestUnrequestedGzipIsInflatedWithinLimit(t *testing.T) {
	for _, test := range []struct {
		status   int
		body     string
		expected Kind
	}{
		{200, plainCompletion, Succeeded},
		{200, streamedCompletion, Succeeded},
		{200, plainCompletion + strings.Repeat(" ", 50_000), Unusable},
		{400, `{"error":{"type":"insufficient_quota"}}`, OutOfCredit},
		{503, strings.Repeat("x", 50_000), Overloaded},
	} {
		client := newTestClient(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			if test.body == streamedCompletion {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			w.WriteHeader(test.status)
			compressor := gzip.NewWriter(w)
			defer compressor.Close()
			fmt.Fprint(compressor, test.body)
		}, nil)
		if outcome := client.callBaseURL(t.Context(), newRow(endpoint.Chat)); outcome.Kind != test.expected {
			t.Errorf("%d %.40s: kind is %q: %v", test.status, test.body, outcome.Kind.ErrorType(), outcome.Cause)
		}
	}
}

func TestConfiguredHeadersAreSentAndRedacted(t *testing.T) {
	const token = `t0ken-"quoted"`
	client := newTestClient(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		actual := []string{r.Host, r.Header.Get("X-Api-Key"), r.Header.Get("X-Gateway"), r.Header.Get("Anthropic-Beta")}
		if expected := "model.example|other|Bearer " + token + "|a,b"; strings.Join(actual, "|") != expected {
			t.Errorf("%s has the headers %q, expected %q", r.URL, actual, expected)
		}
		respondWith(401, `{"error":{"message":`+protocol.Quote("bad "+token)+`}}`)(w, r)
	}, func(u *config.Upstream) {
		u.Type = config.TypeAnthropic
		u.Headers = http.Header{
			"Host": {"model.example"}, "X-Api-Key": {"other"}, "X-Gateway": {"Bearer " + token}, "Anthropic-Beta": {"b"},
		}
	})
	row := newRow(endpoint.Messages)
	row.AnthropicBeta = "a"
	_, providerOutcome := client.Send(t.Context(), row, ProviderRequest{Method: http.MethodGet, Route: "/v1/files"})
	outcomes := []Outcome{providerOutcome, client.callBaseURL(t.Context(), row), client.callBaseURL(t.Context(), row)}
	for _, outcome := range outcomes {
		if outcome.Cause.Message != "bad [redacted]" || strings.Contains(string(outcome.Response.Body), "t0ken") {
			t.Errorf("the cause is %v, and the body is %s", outcome.Cause, outcome.Response.Body)
		}
	}
}

func TestSchemaFailureIsFinalOnlyIfAnotherSampleCannotHelp(t *testing.T) {
	const format = `"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":{"type":"object"}}}`
	outputSchema, err := schema.Compile([]byte(`{"type":"object"}`))
	if err != nil {
		t.Fatal(err)
	}
	encodeChat := func(text, reason string) string {
		return `{"choices":[{"finish_reason":"` + reason + `","message":{"content":` + protocol.Quote(text) + `}}]}`
	}
	encodeMessage := func(text string) string {
		return `{"id":"a","stop_reason":"end_turn","content":[{"type":"text","text":` + protocol.Quote(text) + `}]}`
	}
	for _, test := range []struct {
		temperature, extraBody, response string
		expected                         Kind
	}{
		{"0", "", encodeChat("```json\n{}\n```", "stop"), Succeeded},
		{"0", "", encodeChat("{", "length"), Unusable},
		{"1", "", encodeChat("{", "length"), InvalidOutput},
		{"null", "", encodeChat("{", "length"), InvalidOutput},
		{"1", `{"temperature":0.0}`, encodeChat("{", "length"), Unusable},
		{"0", `{"temperature":1}`, encodeChat("{", "length"), InvalidOutput},
		{"1", "", encodeMessage("```json\n{}\n```"), Succeeded},
		{"1", "", encodeMessage("no"), Unusable},
		{"1", "", `{"error":{"code":"json_validate_failed"}}`, InvalidOutput},
	} {
		status := http.StatusOK
		if gjson.Get(test.response, "error").Exists() {
			status = http.StatusBadRequest
		}
		client := newTestClient(t, respondWith(status, test.response), func(u *config.Upstream) {
			u.ExtraBody = []byte(test.extraBody)
			if gjson.Get(test.response, "stop_reason").Exists() {
				u.Type = config.TypeAnthropic
			}
		})
		row := newRow(endpoint.Chat)
		row.Body = []byte(`{"temperature":` + test.temperature + "," + format + "," + chatBody[1:])
		outcome := client.callBaseURL(t.Context(), row)
		outcome.ValidateSchema(t.Context(), outputSchema, row.Endpoint, nil)
		isStoredUnchanged := strings.Contains(string(outcome.Response.Body), "```json")
		if outcome.Kind != test.expected || isStoredUnchanged != (test.expected == Succeeded) {
			t.Errorf("%v: kind is %q, with %v and %s", test, outcome.Kind.ErrorType(), outcome.Cause, outcome.Response.Body)
		}
	}
}
