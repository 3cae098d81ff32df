package client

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
