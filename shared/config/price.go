package config

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
)

// The providers' published multiples of a model's price.
const (
	anthropicCacheReadFactor = 0.1
	cacheWriteFactor         = 1.25
	cacheWrite1hFactor       = 2
	defaultFlexFactor        = 0.5
	defaultPriorityFactor    = 2
)

// Price is in US dollars per million tokens.
type Price struct {
	Input, CachedInput, Output float64
	// CacheWrite and CacheWrite1h replace Input for a token that is written to the cache. 0 is 1.25 and 2 times Input.
	CacheWrite, CacheWrite1h float64
	// FlexFactor and PriorityFactor multiply the cost of a call in that service tier. 0 is 0.5 and 2.
	FlexFactor, PriorityFactor float64
}

// unsetPrice is the CachedInput of a price whose default depends on an upstream that is not known yet.
const unsetPrice = -1

func readPrice(v value) *Price {
	price := &Price{CachedInput: unsetPrice}
	fieldReaders{
		"input":           setField(&price.Input, readDollars),
		"cached_input":    setField(&price.CachedInput, readDollars),
		"cache_write":     setField(&price.CacheWrite, readDollars),
		"cache_write_1h":  setField(&price.CacheWrite1h, readDollars),
		"output":          setField(&price.Output, readDollars),
		"flex_factor":     setField(&price.FlexFactor, readTierFactor),
		"priority_factor": setField(&price.PriorityFactor, readTierFactor),
	}.read(v)
	return price
}

func readTierFactor(v value) float64 {
	factor, err := strconv.ParseFloat(v.text(), 64)
	v.expect(err == nil && factor > 0 && factor <= 100, "a number above 0 and at most 100")
	return factor
}

// setDefaultCachedInput completes price, which may be nil, for a model on an upstream of upstreamType.
func (price *Price) setDefaultCachedInput(upstreamType UpstreamType) {
	if price == nil || price.CachedInput != unsetPrice {
		return
	}
	price.CachedInput = price.Input
	if upstreamType == TypeAnthropic {
		price.CachedInput *= anthropicCacheReadFactor
	}
}

// Cost returns the cost of u, or 0 if price is nil.
func (price *Price) Cost(u batch.Usage) batch.Money {
	if price == nil {
		return 0
	}
	microdollars := float64(max(u.Input-u.Cached-u.CacheWrite, 0))*price.Input +
		float64(u.Cached)*price.CachedInput +
		float64(u.CacheWrite-u.CacheWrite1h)*cmp.Or(price.CacheWrite, cacheWriteFactor*price.Input) +
		float64(u.CacheWrite1h)*cmp.Or(price.CacheWrite1h, cacheWrite1hFactor*price.Input) +
		float64(u.Output)*price.Output
	return batch.Dollars(min(microdollars/1e6, MaxUSD))
}

// CacheSaving returns how much less u costs than the same tokens without a cache. Writes make it negative.
func (price *Price) CacheSaving(u batch.Usage) batch.Money {
	return price.Cost(batch.Usage{Input: u.Input, Output: u.Output}) - price.Cost(u)
}

// MaxCost returns the highest cost of a request with the Input and Output of u: every input token may be written to
// the cache. bodies are the request's, and any extra_body. They may select a longer lifetime and the priority tier.
func (price *Price) MaxCost(u batch.Usage, bodies ...[]byte) batch.Money {
	if slices.ContainsFunc(bodies, protocol.RequestsPriority) {
		price = price.ForTier(batch.TierPriority)
	}
	uncached := batch.Usage{Input: u.Input, Output: u.Output}
	written := uncached
	written.CacheWrite = u.Input
	if slices.ContainsFunc(bodies, protocol.RequestsLongCacheLifetime) {
		written.CacheWrite1h = u.Input
	}
	return max(price.Cost(uncached), price.Cost(written))
}

// ForTier returns the price of a call in tier, or nil if price is nil.
func (price *Price) ForTier(tier batch.Tier) *Price {
	switch {
	case price == nil || tier == batch.TierStandard:
		return price
	case tier == batch.TierFlex:
		return price.Scale(cmp.Or(price.FlexFactor, defaultFlexFactor))
	default:
		return price.Scale(cmp.Or(price.PriorityFactor, defaultPriorityFactor))
	}
}

// Scale returns price times factor, or nil if price is nil. The result is the same in every tier.
func (price *Price) Scale(factor float64) *Price {
	if price == nil {
		return nil
	}
	return &Price{
		Input:          factor * price.Input,
		CachedInput:    factor * price.CachedInput,
		Output:         factor * price.Output,
		CacheWrite:     factor * price.CacheWrite,
		CacheWrite1h:   factor * price.CacheWrite1h,
		FlexFactor:     1,
		PriorityFactor: 1,
	}
}
