package batch

// Savings is what Barge avoided, compared with one uncached call for each row.
type Savings struct {
	// Duplicates are rows that got the result of an identical row of their batch.
	DuplicateRows int64 `json:"duplicate_rows,omitzero"`
	DuplicateCost Money `json:"duplicate_cost,omitzero"`
	// Reused rows got a result of an earlier batch.
	ReusedRows int64 `json:"reused_rows,omitzero"`
	ReusedCost Money `json:"reused_cost,omitzero"`
	// PackedRows counts the rows that shared the call of another row, and so the calls that packing avoided.
	PackedRows int64 `json:"packed_rows,omitzero"`
	// CacheCost is the discount on cache reads less the surcharge on cache writes, and can be negative.
	CacheCost Money `json:"cache_cost,omitzero"`
}

// Add adds other to s.
func (s *Savings) Add(other Savings) {
	s.DuplicateRows += other.DuplicateRows
	s.DuplicateCost += other.DuplicateCost
	s.ReusedRows += other.ReusedRows
	s.ReusedCost += other.ReusedCost
	s.PackedRows += other.PackedRows
	s.CacheCost += other.CacheCost
}
