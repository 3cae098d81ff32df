package cli_test

import (
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestRunMakesOneCallForDuplicates(t *testing.T) {
	t.Parallel()
	input := harness.WriteFile(t, "rows.jsonl", strings.Repeat(`{"prompt":"same"}`+"\n", 3))
	for dedupe, expectedCallCount := range map[string]int{"auto": 1, "off": 3} {
		upstream := fake.Start(t, fake.Options{})
		process := harness.Run(t, harness.Command{Args: []string{
			"run", input, "--upstream", upstream.URL, "--model", "m", "--params", `{"temperature":0}`, "--dedupe", dedupe,
		}})
		harness.AssertEqual(t, "results", len(harness.ParseResults(t, process.Stdout())), 3)
		harness.AssertEqual(t, "calls with --dedupe "+dedupe, upstream.Stats().Calls, expectedCallCount)
	}
}
