package telemetry

import (
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/harness"
)

var alertSpeedup = flag.Int("alert-speedup", 0,
	"run TestAlertsFireInOutages, with the durations of the rules divided by this number; 1 takes about 25 minutes")

const (
	scrapeInterval = 15 * time.Second
	// maxAlertDelay exceeds the sum of the range and the "for" duration of each rule that the outages trigger.
	maxAlertDelay = 25 * time.Minute
)

var (
	ruleDurationPattern = regexp.MustCompile(`(for: |\[)(\d+)([mhd])`)
	durationByUnit      = map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
)

func scaleDuration(duration time.Duration) time.Duration {
	return duration / time.Duration(*alertSpeedup)
}

// prometheusServer is a real Prometheus with Barge's alert rules.
type prometheusServer struct {
	t      *testing.T
	client *harness.Client
}

// startPrometheus returns once Prometheus has scraped each of targetURLs.
func startPrometheus(t *testing.T, targetURLs ...string) *prometheusServer {
	t.Helper()
	rules := harness.ReadFile(t, observabilityDirectory+"alerts.yaml")
	rules = ruleDurationPattern.ReplaceAllStringFunc(rules, func(text string) string {
		match := ruleDurationPattern.FindStringSubmatch(text)
		duration := time.Duration(harness.Must(strconv.Atoi(match[2]))(t)) * durationByUnit[match[3]]
		return fmt.Sprintf("%s%dms", match[1], scaleDuration(duration).Milliseconds())
	})
	config := fmt.Sprintf(`
global: {scrape_interval: %[1]dms, evaluation_interval: %[1]dms}
rule_files: [%[2]q]
scrape_configs: [{job_name: barge, static_configs: [{targets: [%[3]s]}]}]`,
		max(scaleDuration(scrapeInterval), time.Second).Milliseconds(),
		harness.WriteFile(t, "alerts.yaml", rules),
		strings.ReplaceAll(strings.Join(targetURLs, ", "), "http://", ""))

	listener := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().String()
	harness.RequireNoError(t, listener.Close())
	command := exec.CommandContext(t.Context(), "prometheus", "--web.listen-address="+address, "--log.level=warn",
		"--config.file="+harness.WriteFile(t, "prometheus.yaml", config), "--storage.tsdb.path="+t.TempDir())
	command.Stderr = t.Output()
	harness.RequireNoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the end of t.Context has killed it

	p := &prometheusServer{t: t, client: harness.NewClient(t, "http://"+address, "")}
	harness.WaitUntil(t, "the first scrapes", func() bool {
		response, err := p.client.Try(http.MethodGet, "/api/v1/query?query=sum(up)", nil)
		return err == nil && response.Get("data.result.0.value.1").Int() == int64(len(targetURLs))
	})
	return p
}

// listFiringAlerts returns the sorted, distinct names of the firing alerts, each with its role label if it has one.
func (p *prometheusServer) listFiringAlerts() []string {
	names := map[string]bool{}
	response := p.client.DoOK(http.MethodGet, "/api/v1/alerts", nil)
	for _, labels := range response.Get(`data.alerts.#(state=="firing")#.labels`).Array() {
		names[strings.TrimSpace(labels.Get("alertname").Str+" "+labels.Get("role").Str)] = true
	}
	delete(names, "BargeDiskFilling") // it depends on the other users of the test machine's disk
	return slices.Sorted(maps.Keys(names))
}

// awaitAlerts waits until exactly the expected alerts fire. expected must be sorted.
func (p *prometheusServer) awaitAlerts(expected ...string) {
	p.t.Helper()
	startedAt := time.Now()
	for actual := p.listFiringAlerts(); !slices.Equal(actual, expected); actual = p.listFiringAlerts() {
		if time.Since(startedAt) > scaleDuration(maxAlertDelay)+harness.WaitTimeout {
			p.t.Fatalf("the firing alerts are %q, expected %q", actual, expected)
		}
		time.Sleep(time.Second)
	}
	p.t.Logf("firing after %v: %q", time.Since(startedAt).Round(time.Second), expected)
}
