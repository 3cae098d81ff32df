package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/simulator"
	"github.com/barge/barge/internal/gpumodel"
)

// No call ever ends, so only a load signal can raise the limit above the initial 10 calls.
func TestLoadSignalFillsServerBeforeAnyResponse(t *testing.T) {
	t.Parallel()
	const capacity = 24
	signals := map[string]simulator.Signal{"vllm": simulator.VLLM, "sglang": simulator.SGLang, "llama": simulator.LlamaCpp}
	parameters := gpumodel.NewParameters()
	parameters.MaxSequences = capacity
	parameters.MaxTokens = 1 << 30
	outputLengths := gpumodel.OutputLengths{Mean: float64(time.Hour / parameters.StepTime)}
	replicas := map[string]*simulator.Replica{}
	upstreams := "upstreams:\n"
	models := "models:\n"
	for name, signal := range signals {
		replica, err := simulator.Listen(
			simulator.Options{Parameters: parameters, OutputLengths: outputLengths, Signal: signal},
		)
		harness.RequireNoError(t, err)
		t.Cleanup(replica.Close)
		replicas[name] = replica
		upstreams += fmt.Sprintf("  %s: {base_url: %q}\n", name, replica.URL)
		models += fmt.Sprintf("  - {name: %s, upstream: %[1]s}\n", name)
	}
	server := harness.Serve(t, harness.Options{Config: upstreams + models})
	defer server.Kill() // a shutdown would wait for the calls
	for name, replica := range replicas {
		server.Submit(harness.Lines(name, harness.IDs("row", 2*capacity)...))
		harness.WaitUntil(t, name+" to be full", func() bool { return replica.GetStatistics().RunningCount == capacity })
	}
}
