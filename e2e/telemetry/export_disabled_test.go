package telemetry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/collector"
	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestCallersTraceReachesTheUpstreamWithoutExport(t *testing.T) {
	t.Parallel()
	otlp := collector.Start(t)
	upstream := fake.Start(t, fake.Options{})
	server := harness.Serve(
		t,
		harness.Options{Upstream: upstream.URL, Env: newExportEnv(otlp.HTTP, "OTEL_SDK_DISABLED=true")},
	)
	for row, client := range map[string]*harness.Client{
		"traced":   withTraceContext(server.Client),
		"untraced": server.Client,
		"garbled":  server.With("traceparent", "00-nonsense"),
	} {
		id := client.Create(harness.Inline("m", row)).ID
		server.AwaitStatus(id, "completed")
		harness.AssertEqual(
			t,
			row+" has a trace id",
			server.Results(id)[0].Get("generation.trace_id").Str != "",
			row == "traced",
		)
	}
	for _, call := range upstream.Log() {
		harness.AssertEqual(
			t,
			"traceparent of "+call.Row,
			call.Header.Get("Traceparent"),
			map[string]string{"traced": traceparent}[call.Row],
		)
	}
	server.Stop()
	harness.AssertEqual(t, "spans", len(otlp.Spans()), 0)
	harness.AssertEqual(t, "the sender of barge.rows", otlp.MetricSender("barge.rows"), "")
}

func TestSamplerDecidesWhichBatchesAreTraced(t *testing.T) {
	t.Parallel()
	otlp := collector.Start(t)
	server := harness.Serve(
		t,
		harness.Options{
			Env: newExportEnv(otlp.HTTP, "OTEL_TRACES_SAMPLER=parentbased_always_off", "OTEL_METRICS_EXPORTER=none"),
		},
	)
	unsampled := server.Create(harness.Inline("echo", "a")).ID
	sampled := withTraceContext(server.Client).Create(harness.Inline("echo", "b")).ID
	server.AwaitStatus(unsampled, "completed")
	server.AwaitStatus(sampled, "completed")
	harness.AssertEqual(
		t,
		"the trace id of an unsampled row",
		server.Results(unsampled)[0].Get("generation.trace_id").Str,
		"",
	)
	awaitSpans(t, otlp, "chat echo", 1)
	server.Stop() // flushes any remaining span
	harness.AssertEqual(
		t,
		"the batch of the one row's span",
		awaitSpans(t, otlp, "chat echo", 1)[0].Attributes["barge.batch.id"],
		sampled,
	)
	harness.AssertEqual(t, "the sender of barge.rows", otlp.MetricSender("barge.rows"), "")
}

func TestHungCollectorBlocksNeitherRowsNorShutdown(t *testing.T) {
	t.Parallel()
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(hung.Close)
	// The export timeout is an hour, so anything that waited for an export would time the test out.
	server := harness.Serve(t, harness.Options{Env: newExportEnv(hung.URL,
		"OTEL_BSP_MAX_QUEUE_SIZE=8", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000")})
	server.AwaitStatus(server.Submit(harness.Lines("echo", harness.IDs("row", 200)...)).ID, "completed")
	scraped := server.Metrics()
	harness.AssertEqual(t, "spans ended", scraped.Sum("barge_spans_ended_total") > 200, true)
	harness.AssertEqual(t, "spans exported", scraped.Sum("barge_spans_exported_total"), 0)
	harness.AssertEqual(t, "exit status", server.Stop(), 0)
	harness.AssertEqual(t, "warnings", strings.Count(server.Stderr(), "the collector does not take telemetry"), 1)
}
