package telemetry

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/barge/barge/e2e/collector"
	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const (
	callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan  = "00f067aa0ba902b7"
	traceparent = "00-" + callerTrace + "-" + callerSpan + "-01"
	tracestate  = "vendor=opaque"
)

func TestMain(m *testing.M) { harness.Main(m) }

func newExportEnv(endpoint string, more ...string) []string {
	return append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, "OTEL_BSP_SCHEDULE_DELAY=20"}, more...)
}

func withTraceContext(client *harness.Client) *harness.Client {
	return client.With("traceparent", traceparent).With("tracestate", tracestate)
}

// formatFallbackConfig returns a configuration in which "big" falls back to "small", and "*" serves any other
// model.
func formatFallbackConfig(upstream *fake.Upstream) string {
	return fmt.Sprintf(`
upstreams:
  gpu: {base_url: %[1]s, api_key: upstream-secret-key, max_attempts: 2}
  spare: {base_url: %[1]s}
models:
  - {name: big, upstream: gpu, fallback: small, price: {input: 1, output: 2}}
  - {name: small, upstream: spare, price: {input: 1, output: 2}}
  - {name: "*", upstream: gpu}
webhooks: {allow_networks: [127.0.0.0/8]}
`, upstream.URL)
}

// replyWithFailures makes the row "falls" fall back, and rejects the row "bad" with an error that quotes its
// prompt.
func replyWithFailures(call fake.Call) fake.Reply {
	switch {
	case call.Row == "falls" && call.Model == "big":
		return fake.Reply{Status: http.StatusInternalServerError}
	case call.Row == "bad":
		return fake.Error(http.StatusBadRequest, call.Prompt, "cannot answer "+call.Prompt)
	}
	return fake.Reply{}
}

func findSpans(c *collector.Collector, name string) []collector.Span {
	return slices.DeleteFunc(c.Spans(), func(span collector.Span) bool { return span.Name != name })
}

// awaitSpans waits for count spans with name, and fails if there are more.
func awaitSpans(t *testing.T, c *collector.Collector, name string, count int) (spans []collector.Span) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprint(count, " spans named ", name), func() bool {
		spans = findSpans(c, name)
		return len(spans) >= count
	})
	harness.AssertEqual(t, "spans named "+name, len(spans), count)
	return spans
}

func assertChildOf(t *testing.T, child, parent collector.Span, service string) {
	t.Helper()
	if child.TraceID != parent.TraceID || child.ParentID != parent.ID || child.Service != service {
		t.Errorf("expected a span of %s under %+v, got %+v", service, parent, child)
	}
}

func assertAttributes(t *testing.T, span collector.Span, expected map[string]string) {
	t.Helper()
	for key, value := range expected {
		harness.AssertEqual(t, span.Name+": "+key, span.Attributes[key], value)
	}
}

func formatTraceparent(span collector.Span) string {
	return "00-" + span.TraceID + "-" + span.ID + "-01"
}
