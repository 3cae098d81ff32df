package telemetry

import (
	"net/http"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func TestReadinessAndMetricsReportNATSDisconnect(t *testing.T) {
	t.Parallel()
	nats := harness.StartNATS(t)
	server := harness.Serve(t, harness.Options{Args: []string{"--nats", nats.ClientURL(), "--services", "scheduler"}})
	harness.AssertEqual(t, "connected", server.Metrics().Sum("barge_nats_connected"), 1)
	metrics := awaitMetric(t, server, 1, "barge_role_leader", `role="scheduler"`)
	harness.AssertEqual(t, "series of another service's role", len(metrics.Series("barge_role_leader", "feeder")), 1)
	nats.Shutdown()
	awaitMetric(t, server, 0, "barge_role_leader")
	harness.AssertEqual(
		t,
		"series",
		len(awaitMetric(t, server, 0, "barge_nats_connected").Series("barge_nats_connected")),
		1,
	)
	harness.AssertEqual(
		t,
		"/readyz",
		server.Do(http.MethodGet, "/readyz", nil).String(),
		"503 not ready: not connected to NATS\n",
	)
	server.DoOK(http.MethodGet, "/healthz", nil)
}
