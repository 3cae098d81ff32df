package batch

// ModelTotals summarizes the results of the rows that request one model, even if a fallback served them.
type ModelTotals struct {
	DoneCount  int              `json:"done,omitzero"`
	Succeeded  int              `json:"succeeded,omitzero"`
	Incomplete IncompleteCounts `json:"incomplete,omitzero"` // among Succeeded
	Usage      Usage            `json:"usage,omitzero"`
	Cost       Money            `json:"cost,omitzero"`
}

// ListModelTotals returns the totals of each of r.Models, or nil if they are not known.
func (r *Record) ListModelTotals() []ModelTotals {
	switch {
	case len(r.Models) == 1:
		usage, cost := r.TotalUsage()
		return []ModelTotals{
			{DoneCount: r.DoneCount(), Succeeded: r.Succeeded, Incomplete: r.Incomplete, Usage: usage, Cost: cost},
		}
	case r.DoneCount() == 0:
		return make([]ModelTotals, len(r.Models))
	}
	return r.ByModel
}
