package telemetry

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

var (
	probesURLPattern   = regexp.MustCompile(`"probes":"(http://[\d.:]+)"`)
	profilesURLPattern = regexp.MustCompile(`profiles are at (http://[\d.:]+)`)
)

// awaitLoggedURL returns a client for the URL that pattern captures in the log of process.
func awaitLoggedURL(t *testing.T, process *harness.Process, pattern *regexp.Regexp) *harness.Client {
	t.Helper()
	harness.WaitUntil(t, "a log line that matches "+pattern.String(), func() bool {
		return pattern.MatchString(process.Stderr())
	})
	return harness.NewClient(t, pattern.FindStringSubmatch(process.Stderr())[1], "")
}

// unreachableNATSURL has a privileged port, so no other test can listen on it by chance.
const unreachableNATSURL = "nats://127.0.0.1:1"

func TestProcessThatWaitsForNATSServesMetricsAndProfiles(t *testing.T) {
	t.Parallel()
	process := harness.Start(t, harness.ServeCommand(t, harness.Options{
		Args: []string{"--nats", unreachableNATSURL, "--pprof-listen", "127.0.0.1:0"},
		Env:  []string{"OTEL_TRACES_EXPORTER=console"},
	}))
	metrics := awaitLoggedURL(t, process, probesURLPattern).Metrics()
	harness.AssertContains(t, "metrics", string(metrics), `barge_nats_connected{service_name="barge"} 0`)
	harness.AssertContains(t, "the log", process.Stderr(), "unsupported value of OTEL_TRACES_EXPORTER")

	profiles := awaitLoggedURL(t, process, profilesURLPattern)
	harness.AssertContains(t, "goroutines", profiles.Get("/debug/pprof/goroutine?debug=1"), "connectExternal")
	harness.AssertEqual(t, "cmdline", profiles.Do(http.MethodGet, "/debug/pprof/cmdline", nil).Status, http.StatusNotFound)
}

func TestProfileAddressMustBeLoopback(t *testing.T) {
	t.Parallel()
	process := harness.Run(t, harness.ServeCommand(t, harness.Options{Args: []string{"--pprof-listen", ":0"}}))
	harness.AssertEqual(t, "exit status", process.Wait(), 2)
	harness.AssertContains(t, "the error", process.Stderr(), "must be a loopback address")
}
