package config

import (
	"testing"

	"github.com/barge/barge/shared/batch"
)

func TestCostFollowsCacheWritesAndTiers(t *testing.T) {
	const million = 1_000_000
	defaults := &Price{Input: 4, CachedInput: 0.4, Output: 20}
	explicit := &Price{Input: 4, CacheWrite: 4.5, CacheWrite1h: 7, FlexFactor: 1, PriorityFactor: 3}
	input := batch.Usage{Input: million}
	written := batch.Usage{Input: million, CacheWrite: million}
	mixed := batch.Usage{Input: 4 * million, Cached: million, CacheWrite: 2 * million, CacheWrite1h: million}
	for name, test := range map[string]struct {
		actual      batch.Money
		expectedUSD float64
	}{
		"default writes":    {defaults.Cost(mixed), 4 + 0.4 + 5 + 8},
		"explicit writes":   {explicit.Cost(mixed), 4 + 4.5 + 7},
		"flex":              {defaults.ForTier(batch.TierFlex).Cost(written), 2.5},
		"priority":          {defaults.ForTier(batch.TierPriority).Cost(input), 8},
		"explicit flex":     {explicit.ForTier(batch.TierFlex).Cost(input), 4},
		"explicit priority": {explicit.ForTier(batch.TierPriority).Cost(written), 13.5},
		"batch":             {explicit.Scale(0.5).ForTier(batch.TierPriority).Cost(mixed), 7.75},
		"saving":            {defaults.CacheSaving(batch.Usage{Input: million, Cached: million}), 3.6},
		"negative saving":   {defaults.CacheSaving(written), -1},
		"max":               {defaults.MaxCost(batch.Usage{Input: million, Output: million}, nil), 25},
		"max with 1h":       {defaults.MaxCost(input, []byte(`{"cache_control":{"ttl":"1h"}}`)), 8},
		"max with priority": {defaults.MaxCost(input, []byte(`{}`), []byte(`{"service_tier":"priority"}`)), 10},
		"max with text":     {defaults.MaxCost(input, []byte(`{"input":"fast","prompt":"\"ttl\":\"1h\""}`)), 5},
		"max without price": {(*Price)(nil).MaxCost(input, []byte(`{"speed":"fast"}`)), 0},
	} {
		if test.actual != batch.Dollars(test.expectedUSD) {
			t.Errorf("%s: $%v, expected $%v", name, test.actual.USD(), test.expectedUSD)
		}
	}
}
