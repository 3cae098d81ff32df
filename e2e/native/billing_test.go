package native_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
	"github.com/barge/barge/internal/billingmodel"
)

// buildDocumentRows returns 6 questions on each of 2 documents, interleaved. members are added to each body.
func buildDocumentRows(model, members string) (file string, ids []string) {
	ids = harness.IDs("row", 12)
	var lines strings.Builder
	for index, id := range ids {
		document := strings.Repeat(fmt.Sprint("document ", index%2, " "), 700)
		lines.WriteString(harness.Line(id, harness.Chat, fmt.Sprintf(
			`{"model":%q,%s"messages":[{"role":"user","content":%q}]}`, model, members, document+harness.Prompt(id),
		)))
	}
	return lines.String(), ids
}

func TestCostMatchesTheBillAndGetsTheCacheDiscount(t *testing.T) {
	t.Parallel()
	model := fake.Start(t, fake.Options{})
	cloud := provider.Listen(model, provider.Options{})
	t.Cleanup(cloud.Close)
	server := harness.Serve(t, harness.Options{Config: fmt.Sprintf(`
upstreams:
  anthropic: {type: anthropic, base_url: %[1]s, api_key: %[2]s}
  openai: {server: openai, base_url: %[1]s/v1, api_key: %[2]s}
  unmarked: {type: anthropic, base_url: %[1]s, api_key: %[2]s, prompt_cache: off}
  anthropic-batch: {type: anthropic, base_url: %[1]s, api_key: %[2]s, mode: native, native: {poll_interval: 30ms}}
  openai-batch: {server: openai, base_url: %[1]s/v1, api_key: %[2]s, mode: native, native: {poll_interval: 30ms}}
models:
  - {name: claude, upstream: anthropic, price: {input: 3, output: 15}}
  - {name: claude-off, upstream: unmarked, price: {input: 3, output: 15}}
  - {name: claude-batch, upstream: anthropic-batch, price: {input: 3, output: 15}}
  - {name: gpt-5.6-batch, upstream: openai-batch, price: {input: 3, cached_input: 0.3, output: 15}}
  - {name: "gpt-*", upstream: openai, price: {input: 3, cached_input: 0.3, output: 15}}
`, cloud.Origin, provider.Key)})

	for _, test := range []struct {
		model, members     string
		rejected           string // by the server, as an unknown member
		minShare, maxShare float64
	}{
		{model: "claude", maxShare: 0.32},
		{model: "claude-off", minShare: 1, maxShare: 1},
		{model: "claude-batch", maxShare: 0.45},
		{model: "gpt-5.6", members: `"service_tier":"flex",`, maxShare: 0.35},
		{model: "gpt-5.4", members: `"service_tier":"priority",`, maxShare: 0.35},
		{model: "gpt-5.6-batch", maxShare: 0.35},
		{model: "claude", rejected: "cache_control", minShare: 1, maxShare: 1},
		{model: "claude-batch", rejected: "cache_control", minShare: 1, maxShare: 1},
	} {
		name := test.model + " " + test.rejected
		meter := &billingmodel.Meter{Prefill: 20 * time.Millisecond, ThinkingTokens: 10}
		model.SetScript(func(call fake.Call) fake.Reply {
			if test.rejected != "" && strings.Contains(call.Body, test.rejected) {
				return fake.Error(http.StatusBadRequest, "invalid_request_error", "Extra inputs are not permitted")
			}
			return fake.Billed(meter)(call)
		})
		file, ids := buildDocumentRows(test.model, test.members)
		outcome := server.CheckSucceeded(server.Submit(file).ID, ids)
		totals := meter.GetTotals()
		if share := totals.USD / totals.ListUSD; share < test.minShare || share > test.maxShare {
			t.Errorf("%s: billed %.3f of the list price, expected %v to %v", name, share, test.minShare, test.maxShare)
		}
		expectedByPath := map[string]float64{"cost_usd": totals.USD, "savings.cache_usd": totals.ListUSD - totals.USD}
		for path, expectedUSD := range expectedByPath {
			if actual := outcome.Get(path).Float(); math.Abs(actual-expectedUSD) > totals.USD/1000 {
				t.Errorf("%s: %s is %v, expected %v", name, path, actual, expectedUSD)
			}
		}
	}
}
