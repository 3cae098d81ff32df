package telemetry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const observabilityDirectory = "../../deploy/observability/"

func awaitMetric(
	t *testing.T,
	server *harness.Server,
	expected float64,
	name string,
	labels ...string,
) (metrics harness.Metrics) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprint(name, labels, " to be ", expected), func() bool {
		metrics = server.Metrics()
		return metrics.Sum(name, labels...) == expected
	})
	return metrics
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: replyWithFailures})
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	server := harness.Serve(t, harness.Options{Config: formatFallbackConfig(upstream)})
	request := harness.Inline("big", "a", "b", "falls", "bad")
	request.WebhookURL = receiver.URL
	batch := server.AwaitStatus(server.Create(request).ID, "completed")
	awaitMetric(t, server, 1, "barge_batches_total", `status="completed"`)
	metrics := awaitMetric(t, server, 2, "barge_webhook_deliveries_total", `outcome="delivered"`)

	t.Run("agree with the batch", func(t *testing.T) {
		harness.AssertEqual(
			t,
			"succeeded on big",
			metrics.Sum("barge_rows_total", `outcome="succeeded"`, `route="big"`, `upstream="gpu"`),
			2,
		)
		harness.AssertEqual(
			t,
			"succeeded on small",
			metrics.Sum("barge_rows_total", `outcome="succeeded"`, `route="small"`, `upstream="spare"`),
			1,
		)
		harness.AssertEqual(t, "dead letters", metrics.Sum("barge_rows_total", `outcome="dead_letter"`), 1)
		harness.AssertEqual(t, "fallbacks", metrics.Sum("barge_fallbacks_total"), 1)
		harness.AssertEqual(t, "retries", metrics.Sum("barge_retries_total"), 1)
		harness.AssertEqual(
			t,
			"calls",
			metrics.Sum("gen_ai_client_operation_duration_seconds_count"),
			float64(upstream.Stats().Calls),
		)
		harness.AssertEqual(
			t,
			"server errors",
			metrics.Sum("gen_ai_client_operation_duration_seconds_count", `error_type="server_error"`),
			1,
		)
		harness.AssertEqual(
			t,
			"input tokens",
			metrics.Sum("barge_tokens_total", `type="input"`),
			batch.Get("usage.input_tokens").Num,
		)
		harness.AssertEqual(
			t,
			"output tokens",
			metrics.Sum("barge_tokens_total", `type="output"`),
			batch.Get("usage.output_tokens").Num,
		)
		harness.AssertEqual(
			t,
			"cost",
			fmt.Sprintf("%.9f", metrics.Sum("barge_cost_usd_total")),
			fmt.Sprintf("%.9f", batch.Get("cost_usd").Num),
		)
		harness.AssertEqual(
			t,
			"creates",
			metrics.Sum("http_server_request_duration_seconds_count", `http_route="/v1/batches"`, `"POST"`),
			1,
		)
		harness.AssertEqual(
			t,
			"a limit and free disk",
			metrics.Sum("barge_upstream_limit", `"gpu"`) > 0 && metrics.Sum("barge_disk_free_bytes") > 0,
			true,
		)
	})

	t.Run("follow the semantic conventions", func(t *testing.T) {
		for _, tokenType := range []string{"input", "output"} {
			tokenCount := metrics.Sum("gen_ai_client_token_usage_sum", `gen_ai_token_type="`+tokenType+`"`)
			harness.AssertEqual(t, tokenType+" tokens", tokenCount, batch.Get("usage."+tokenType+"_tokens").Num)
		}
		requestCount := metrics.Sum("http_server_request_duration_seconds_count", `"POST"`, `url_scheme="http"`)
		harness.AssertEqual(t, "requests with a scheme", requestCount, 1)
	})

	t.Run("show a rejected reload until one succeeds", func(t *testing.T) {
		validConfig := server.Options.Config
		server.Reload(validConfig + "retension: 1d\n")
		awaitMetric(t, server, 0, "barge_config_last_reload_successful")
		server.Reload(validConfig)
		awaitMetric(t, server, 1, "barge_config_last_reload_successful")
	})

	t.Run("are all that the dashboard and the alerts use", func(t *testing.T) {
		// Only a process on an external NATS server has the metrics of JetStream's storage.
		scheduler := harness.NewServiceStarter(t, harness.StartNATS(t).ClientURL(), harness.Options{})("scheduler")
		allMetrics := metrics + scheduler.Metrics()
		checkQueries(t, allMetrics, strings.Join(readDashboardQueries(t), "\n"))
		checkQueries(t, allMetrics, harness.ReadFile(t, observabilityDirectory+"alerts.yaml"))
	})

	t.Run("pass promtool", func(t *testing.T) {
		if _, err := exec.LookPath("promtool"); err != nil {
			harness.SkipOutsideCI(t, "promtool is not installed")
		}
		rules := []byte("groups:\n- name: dashboard\n  rules:\n")
		for i, query := range readDashboardQueries(t) {
			query = strings.NewReplacer("$__rate_interval", "5m", "$__range", "1h").Replace(query)
			rules = fmt.Appendf(rules, "  - {record: panel%d, expr: %q}\n", i, query)
		}
		for _, args := range [][]string{
			{"check", "metrics"},
			{"check", "rules", observabilityDirectory + "alerts.yaml", harness.WriteFile(t, "dashboard.yaml", string(rules))},
			{"test", "rules", observabilityDirectory + "alerts_test.yaml"},
		} {
			command := exec.Command("promtool", args...)
			command.Stdin = strings.NewReader(string(metrics))
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("promtool %s: %v\n%s", args, err, output)
			}
		}
	})

	t.Run("take no label from a caller", func(t *testing.T) {
		var lines strings.Builder
		for _, id := range harness.IDs("madeup", 20) {
			lines.WriteString(harness.Lines(id, id))
			server.Do(http.MethodGet, "/v1/batches/"+id, nil)
			server.Do(http.MethodGet, "/"+id, nil)
		}
		server.AwaitStatus(server.Submit(lines.String()).ID, "completed")
		harness.AssertNotContains(
			t,
			"metrics",
			string(awaitMetric(t, server, 20, "barge_rows_total", `route="*"`)),
			"madeup",
			batch.ID,
		)
	})

	t.Run("show a suspension and its backlog", func(t *testing.T) {
		upstream.SetScript(fake.Always(fake.Error(http.StatusUnauthorized, "invalid_api_key", "no")))
		id := server.Create(harness.Inline("m", harness.IDs("suspended", 30)...)).ID
		metrics := awaitMetric(t, server, 1, "barge_upstream_held", `upstream="gpu"`, `reason="upstream_auth"`)
		harness.AssertEqual(t, "backlog", metrics.Sum("barge_backlog_rows", `status="running"`), 30)
		harness.AssertEqual(t, "it has an age", metrics.Sum("barge_backlog_age_seconds", `status="running"`) > 0, true)
		server.Act(id, "cancel")
		awaitMetric(t, server, 30, "barge_rows_total", `outcome="not_run"`)
		awaitMetric(t, server, 0, "barge_backlog_rows")
	})
}

func readDashboardQueries(t *testing.T) (queries []string) {
	dashboard := harness.ReadFile(t, observabilityDirectory+"dashboard.json")
	for _, query := range gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = append(queries, query.Str)
	}
	return queries
}

var (
	selectorPattern     = regexp.MustCompile(`\b((?:barge|gen_ai|http_server|go|process)_\w+)(?:\{(.*?)\})?`)
	labelMatcherPattern = regexp.MustCompile(`(\w+)(?:(="[^"]*")|[=!][~=])`)
)

// checkQueries fails unless each selector in queries matches a series in metrics, labels included.
func checkQueries(t *testing.T, metrics harness.Metrics, queries string) {
	t.Helper()
	selectors := selectorPattern.FindAllStringSubmatch(queries, -1)
	harness.AssertEqual(t, "selectors were found", len(selectors) > 10, true)
	for _, found := range selectors {
		var labels []string
		for _, label := range labelMatcherPattern.FindAllStringSubmatch(found[2], -1) {
			if label[1] != "job" { // which Prometheus adds
				labels = append(labels, label[1]+label[2])
			}
		}
		if len(metrics.Series(found[1], labels...)) == 0 {
			t.Errorf("/metrics has nothing for %s", found[0])
		}
	}
}

func TestRowOfAKilledExecutorCountsAsRedeliveredButOnce(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: fake.Always(harness.HangingReply)})
	url := harness.StartNATS(t).ClientURL()
	run := harness.NewServiceStarter(
		t,
		url,
		harness.Options{Config: formatFallbackConfig(upstream) + "execution: {ack_wait: 2s}"},
	)
	otherServices := run("gateway,ingest,notifier")
	first := run("executor")
	id := otherServices.Create(harness.Inline("m", "a")).ID
	harness.WaitUntil(t, "the call", func() bool { return upstream.Calls("a") > 0 })
	harness.AssertEqual(t, "in flight", first.Metrics().Sum("barge_upstream_in_flight"), 1)
	first.Kill()
	upstream.SetScript(nil)
	second := run("executor")
	otherServices.AwaitStatus(id, "completed")
	harness.AssertEqual(t, "redelivered", second.Metrics().Sum("barge_redeliveries_total", `upstream="gpu"`) >= 1, true)
	harness.AssertEqual(t, "rows", awaitMetric(t, otherServices, 1, "barge_batches_total").Sum("barge_rows_total"), 1)
}
