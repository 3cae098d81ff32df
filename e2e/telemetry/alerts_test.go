package telemetry

import (
	"regexp"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestEachAlertHasARunbookSection(t *testing.T) {
	rules := harness.ReadFile(t, observabilityDirectory+"alerts.yaml")
	runbook := harness.ReadFile(t, "../../docs/runbook.md")
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(rules, -1)
	harness.AssertEqual(t, "sections", strings.Count(runbook, "\n## "), len(alerts))
	for _, alert := range alerts {
		harness.AssertContains(t, "the runbook", runbook, "\n## "+alert[1]+"\n")
		harness.AssertContains(t, "the rules", rules, "runbook: docs/runbook.md#"+strings.ToLower(alert[1])+"\n")
	}
}

func TestAlertsFireInOutages(t *testing.T) {
	if *alertSpeedup < 1 {
		t.Skip("needs -alert-speedup, and prometheus on the PATH")
	}
	for name, test := range map[string]func(*testing.T){
		"no outage":                                 testNoOutage,
		"NATS is unreachable from the start":        testUnreachableNATS,
		"ingest dies with a backlog":                testDeadIngest,
		"the upstream hangs":                        testHungUpstream,
		"JetStream fills":                           testJetStreamNearLimit,
		"a reload fails, and the last process dies": testRejectedReloadAndNoProcess,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// startSlowUpstream returns the options of a server that finishes one row in each scaled duration of 2 seconds.
func startSlowUpstream(t *testing.T) harness.Options {
	upstream := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Delay: scaleDuration(2 * time.Second)})})
	return harness.Options{Config: "upstreams: {gpu: {base_url: " + upstream.URL + ", max_concurrency: 1}}"}
}

func createLongBatch(server *harness.Server) {
	server.Create(harness.Inline(harness.Model, harness.IDs("r", 5000)...))
}

func testNoOutage(t *testing.T) {
	server := harness.Serve(t, startSlowUpstream(t))
	createLongBatch(server)
	prometheus := startPrometheus(t, server.URL)
	for end := time.Now().Add(scaleDuration(maxAlertDelay)); time.Now().Before(end) && !t.Failed(); {
		harness.AssertEqualSlices(t, "firing alerts", prometheus.listFiringAlerts(), nil)
		time.Sleep(time.Second)
	}
}

func testUnreachableNATS(t *testing.T) {
	process := harness.Start(t, harness.ServeCommand(t, harness.Options{Args: []string{"--nats", unreachableNATSURL}}))
	startPrometheus(t, awaitLoggedURL(t, process, probesURLPattern).URL).awaitAlerts("BargeNotConnectedToNATS")
}

func testDeadIngest(t *testing.T) {
	startServices := harness.NewServiceStarter(t, harness.StartNATS(t).ClientURL(), startSlowUpstream(t))
	otherServices := startServices("gateway,scheduler,executor,notifier")
	ingest := startServices("ingest")
	prometheus := startPrometheus(t, otherServices.URL, ingest.URL)
	createLongBatch(otherServices)
	ingest.Kill()
	prometheus.awaitAlerts("BargeBacklogStalled", "BargeProcessDown", "BargeRoleWithoutLeader feeder")
}

func testHungUpstream(t *testing.T) {
	upstream := fake.Start(t, fake.Options{Script: fake.Always(harness.HangingReply)})
	server := harness.Serve(t, harness.Options{Upstream: upstream.URL})
	prometheus := startPrometheus(t, server.URL)
	id := server.Create(harness.Inline(harness.Model, "a")).ID
	prometheus.awaitAlerts("BargeBacklogStalled")
	server.Act(id, "pause")
	prometheus.awaitAlerts()
}

func testJetStreamNearLimit(t *testing.T) {
	const limitBytes, messageBytes = 256 << 20, 512 << 10
	external := harness.StartNATS(t, func(options *natsserver.Options) { options.JetStreamMaxStore = limitBytes })
	server := harness.Serve(t, harness.Options{Args: []string{"--nats", external.ClientURL()}})
	prometheus := startPrometheus(t, server.URL)
	js := harness.JetStream(t, external.ClientURL())
	stream := harness.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER"}))(t)
	for range limitBytes * 3 / 4 / messageBytes {
		harness.Must(js.Publish(t.Context(), "OTHER", make([]byte, messageBytes)))(t)
	}
	prometheus.awaitAlerts("BargeJetStreamNearLimit")
	harness.RequireNoError(t, stream.Purge(t.Context()))
	prometheus.awaitAlerts()
}

func testRejectedReloadAndNoProcess(t *testing.T) {
	server := harness.Serve(t, harness.Options{Config: "retention: 1d"})
	prometheus := startPrometheus(t, server.URL)
	server.Reload("retension: 1d")
	prometheus.awaitAlerts("BargeReloadFailed")
	server.Reload("retention: 2d")
	prometheus.awaitAlerts()
	server.Kill()
	prometheus.awaitAlerts("BargeNoProcess", "BargeProcessDown")
}
