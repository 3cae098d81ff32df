package gpumodel_test

import (
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/internal/gpumodel"
)

func runRequests(engine *gpumodel.Engine, outputTokens int, texts ...string) (elapsed time.Duration) {
	for _, text := range texts {
		engine.Add(&gpumodel.Request{Prompt: gpumodel.NewPrompt(text), OutputTokens: outputTokens})
	}
	for engine.IsBusy() {
		elapsed += engine.BeginStep()
		engine.EndStep()
	}
	return elapsed
}

func repeatToken(token string, count int) string {
	return strings.Repeat(token, count*gpumodel.TokenBytes)
}

func TestStepTimeFollowsParameters(t *testing.T) {
	const step, decode, prefill = 7 * time.Millisecond, 50 * time.Microsecond, 30 * time.Microsecond
	oneSlot := gpumodel.NewParameters()
	oneSlot.MaxSequences = 1
	for name, test := range map[string]struct {
		parameters gpumodel.Parameters
		texts      []string
		expected   time.Duration
	}{
		"chunked prefill": {gpumodel.NewParameters(), []string{repeatToken("a", 4000)}, 11*step + 9*decode + 4000*prefill},
		"batched":         {gpumodel.NewParameters(), []string{"aaaa", "bbbb"}, 10*step + 18*decode + 2*prefill},
		"queued":          {oneSlot, []string{"aaaa", "bbbb"}, 20*step + 18*decode + 2*prefill},
	} {
		if actual := runRequests(gpumodel.NewEngine(test.parameters), 10, test.texts...); actual != test.expected {
			t.Errorf("%s: elapsed %v, expected %v", name, actual, test.expected)
		}
	}
}

func TestCacheHits(t *testing.T) {
	a := repeatToken("a", 160) + "?..."
	b := repeatToken("b", 160) + "?..."
	for name, test := range map[string]struct {
		change   func(*gpumodel.Parameters)
		expected int
	}{
		"shared cache":         {func(*gpumodel.Parameters) {}, 3 * 160},
		"evicted":              {func(p *gpumodel.Parameters) { p.CacheTokens = 160 }, 160},
		"slots share no cache": {func(p *gpumodel.Parameters) { p.HasSlotCache = true }, 160},
	} {
		parameters := gpumodel.NewParameters()
		test.change(&parameters)
		engine := gpumodel.NewEngine(parameters)
		runRequests(engine, 1, a, a, b, a)
		runRequests(engine, 1, b)
		if actual := engine.GetStatistics().CachedTokens; actual != test.expected {
			t.Errorf("%s: %d cached tokens, expected %d", name, actual, test.expected)
		}
	}
}
