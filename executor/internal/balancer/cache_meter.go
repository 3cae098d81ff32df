package balancer

import "github.com/barge/barge/executor/internal/loadsignal"

// cacheMeterTokens is about how many prompt tokens a cacheMeter averages over.
const cacheMeterTokens = 2_000_000

// cacheMeter measures the fraction of prompt tokens that were cached. It uses the server's totals if it has any,
// because vLLM omits cached tokens from responses by default.
type cacheMeter struct {
	promptTokens, cachedTokens float64
	hasServerTotals            bool
}

func (m *cacheMeter) recordUsage(outcome Outcome) {
	if !m.hasServerTotals {
		m.addTokens(float64(outcome.PromptTokens), float64(outcome.CachedTokens))
	}
}

func (m *cacheMeter) recordTotals(previous, current loadsignal.Load) {
	m.hasServerTotals = current.PromptTokens > 0
	hasRestarted := current.PromptTokens < previous.PromptTokens || current.CachedTokens < previous.CachedTokens
	if previous.PromptTokens > 0 && !hasRestarted {
		m.addTokens(current.PromptTokens-previous.PromptTokens, current.CachedTokens-previous.CachedTokens)
	}
}

func (m *cacheMeter) addTokens(promptTokens, cachedTokens float64) {
	decay := max(1-promptTokens/cacheMeterTokens, 0)
	m.promptTokens = decay*m.promptTokens + promptTokens
	m.cachedTokens = decay*m.cachedTokens + cachedTokens
}

// getRate treats responses that never had a cached token as not reporting any.
func (m *cacheMeter) getRate() (rate float64, isKnown bool) {
	if m.promptTokens == 0 || m.cachedTokens == 0 && !m.hasServerTotals {
		return 0, false
	}
	return min(m.cachedTokens/m.promptTokens, 1), true
}
