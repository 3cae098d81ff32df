package api

import "github.com/barge/barge/shared/batch"

// Savings is what a batch avoided, compared with one uncached call for each row. Amounts are at the configured prices.
type Savings struct {
	DuplicateRows int64   `json:"duplicate_rows"` // got the result of an identical row of the batch
	DuplicateUSD  float64 `json:"duplicate_usd"`
	ReusedRows    int64   `json:"reused_rows"` // got a result of an earlier batch
	ReusedUSD     float64 `json:"reused_usd"`
	PackedRows    int64   `json:"packed_rows"` // joined the embeddings call of another row
	CachedTokens  int64   `json:"cached_tokens"`
	CacheUSD      float64 `json:"cache_usd"` // negative while cache writes have cost more than reads have saved
	TotalUSD      float64 `json:"total_usd"`
}

// NewSavings converts stored savings to the API's form. cachedTokens is how many input tokens came from a cache.
func NewSavings(s batch.Savings, cachedTokens int64) Savings {
	return Savings{
		DuplicateRows: s.DuplicateRows,
		DuplicateUSD:  s.DuplicateCost.USD(),
		ReusedRows:    s.ReusedRows,
		ReusedUSD:     s.ReusedCost.USD(),
		PackedRows:    s.PackedRows,
		CachedTokens:  cachedTokens,
		CacheUSD:      s.CacheCost.USD(),
		TotalUSD:      (s.DuplicateCost + s.ReusedCost + s.CacheCost).USD(),
	}
}

// Add adds other to s.
func (s *Savings) Add(other Savings) {
	s.DuplicateRows += other.DuplicateRows
	s.DuplicateUSD += other.DuplicateUSD
	s.ReusedRows += other.ReusedRows
	s.ReusedUSD += other.ReusedUSD
	s.PackedRows += other.PackedRows
	s.CachedTokens += other.CachedTokens
	s.CacheUSD += other.CacheUSD
	s.TotalUSD += other.TotalUSD
}
