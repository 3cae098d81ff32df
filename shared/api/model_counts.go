package api

import "github.com/barge/barge/shared/batch"

// ModelCounts summarizes the rows of a batch that request one model, even if a fallback served them.
type ModelCounts struct {
	Model            string                 `json:"model"`
	RequestCounts    RequestCounts          `json:"request_counts"`
	IncompleteCounts batch.IncompleteCounts `json:"incomplete_counts"` // among the completed rows
	Usage            Usage                  `json:"usage"`
	CostUSD          float64                `json:"cost_usd"`
}

func listModelCounts(r *batch.Record) (list []ModelCounts) {
	for index, totals := range r.ListModelTotals() {
		model := r.Models[index]
		if r.Status.HasEnded() { // the rows that did not run have no stored result
			totals.DoneCount = model.Rows
		}
		list = append(list, ModelCounts{
			Model: model.Name,
			RequestCounts: RequestCounts{
				Total: model.Rows, Completed: totals.Succeeded, Failed: totals.DoneCount - totals.Succeeded,
			},
			IncompleteCounts: totals.Incomplete,
			Usage:            NewUsage(totals.Usage),
			CostUSD:          totals.Cost.USD(),
		})
	}
	return list
}
