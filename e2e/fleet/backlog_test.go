package fleet

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"go.yaml.in/yaml/v4"
)

const deadlineMetric = "barge_backlog_deadline_timestamp_seconds"

func TestBacklogCountsEachRowOnceForTheUpstreamThatItRequests(t *testing.T) {
	t.Parallel()
	// The rows of "failing" fall back to "spare", and those of "gpu" never finish.
	upstream := fake.Start(t, fake.Options{Script: func(call fake.Call) fake.Reply {
		if call.Model == "failing" {
			return fake.Reply{Status: http.StatusInternalServerError}
		} else if strings.HasPrefix(call.Row, "hanging") {
			return harness.HangingReply
		}
		return fake.Reply{}
	}})
	start := harness.NewServiceStarter(t, harness.StartNATS(t).ClientURL(), harness.Options{Config: fmt.Sprintf(`
upstreams: {gpu: {base_url: %[1]q}, failing: {base_url: %[1]q}, spare: {base_url: %[1]q}}
models:
- {name: failing, upstream: failing, fallback: spare}
- {name: spare, upstream: spare}
- {name: gpu, upstream: gpu}`, upstream.URL)})
	leader := start("gateway,ingest,notifier")
	created := leader.Submit(harness.Lines("failing", "a", "b") + harness.Lines("gpu", harness.IDs("hanging", 3)...))
	running := formatLabels("gpu", "running")

	metrics := awaitBacklog(t, "gpu", "running", 3, leader)
	harness.AssertEqual(t, "rows with no executor", metrics.Sum("barge_backlog_rows"), 5)
	harness.AssertEqual(t, "tokens are estimated", metrics.Sum("barge_backlog_tokens", running...) > 0, true)
	harness.AssertEqual(t, "deadline", metrics.Sum(deadlineMetric, running...), created.Get("expires_at").Float())
	t.Run("the KEDA example's queries", func(t *testing.T) { checkKEDAQueries(t, metrics, created) })

	standby := start("gateway,ingest,executor,notifier")
	metrics = awaitBacklog(t, "failing", "running", 0, leader, standby)
	harness.AssertEqual(t, "rows after the fallbacks", metrics.Sum("barge_backlog_rows", running...), 3)
	harness.AssertEqual(t, "series with a deadline", len(metrics.Series(deadlineMetric)), 1)

	leader.Stop()
	awaitBacklog(t, "gpu", "running", 3, standby)
	standby.Act(created.ID, "pause")
	metrics = awaitBacklog(t, "gpu", "paused", 3, standby)
	harness.AssertEqual(t, "rows of the paused batch", metrics.Sum("barge_backlog_rows"), 3)
}

type scaledObject struct {
	Spec struct {
		Triggers []struct{ Metadata struct{ Query string } }
	}
}

// checkKEDAQueries evaluates the example's queries on metrics, in which the upstream gpu has 3 rows of created.
func checkKEDAQueries(t *testing.T, metrics harness.Metrics, created harness.Batch) {
	if _, err := exec.LookPath("promtool"); err != nil {
		harness.SkipOutsideCI(t, "promtool is not installed")
	}
	_, manifest, _ := strings.Cut(harness.ReadFile(t, "../../deploy/keda/gpu-pool.yaml"), "\n---\n")
	var object scaledObject
	harness.RequireNoError(t, yaml.Unmarshal([]byte(manifest), &object))
	harness.AssertEqual(t, "triggers", len(object.Spec.Triggers), 2)

	unitTest := "tests:\n- interval: 1m\n  input_series:\n"
	for _, name := range []string{"barge_backlog_rows", deadlineMetric} {
		for _, line := range metrics.Series(name) {
			series, _, _ := strings.Cut(line, " ")
			value := harness.Metrics(line).Sum(name)
			if name == deadlineMetric { // promtool's clock starts at 0, so this leaves 300 s
				value -= created.Get("expires_at").Float() - 300
			}
			unitTest += fmt.Sprintf("  - {series: %q, values: '%.0f'}\n", series, value)
		}
	}
	unitTest += "  promql_expr_test:\n"
	for index, expected := range []float64{3, 3.0 / 300} {
		query := object.Spec.Triggers[index].Metadata.Query
		const format = "  - {expr: %q, exp_samples: [{value: %v}]}\n"
		unitTest += fmt.Sprintf(format, query, expected)
		unitTest += fmt.Sprintf(format, strings.ReplaceAll(query, `"gpu"`, `"echo"`), 0) // an upstream with no rows
	}
	command := exec.Command("promtool", "test", "rules", harness.WriteFile(t, "keda_test.yaml", unitTest))
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}
