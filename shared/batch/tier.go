package batch

// Tier is a provider's service tier, as far as it changes the price of a call.
type Tier uint8

// The tiers.
const (
	TierStandard Tier = iota
	TierFlex          // slower, at the batch price
	TierPriority      // faster, at a premium
)
