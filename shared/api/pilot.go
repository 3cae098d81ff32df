package api

import (
	"math"
	"slices"
	"time"

	"github.com/barge/barge/shared/batch"
)

// Pilot describes the whole input of a batch that runs only a sample of it.
type Pilot struct {
	TotalRows  int         `json:"total_rows"`
	Projection *Projection `json:"projection"` // null until the batch is completed
}

// Projection estimates a run of a pilot's whole input, including the sampled rows.
type Projection struct {
	CostUSD         *float64 `json:"cost_usd"` // null if a model has no price
	InputTokens     int64    `json:"input_tokens"`
	OutputTokens    int64    `json:"output_tokens"`
	DurationSeconds float64  `json:"duration_seconds"` // at the pilot's rate
	// The shares are of the rows that make a call, from 0 to 1.
	FailedShare    float64 `json:"failed_share"`
	TruncatedShare float64 `json:"truncated_share"`
}

func newPilot(r *batch.Record) *Pilot {
	switch {
	case r.Pilot == nil:
		return nil
	case r.Status != batch.Completed:
		return &Pilot{TotalRows: r.Pilot.TotalRows}
	}
	paused := time.Duration(r.PausedSeconds * float64(time.Second))
	return ProjectPilot(r.Pilot, listModelCounts(r), r.EndedAt.Sub(r.GetStartTime())-paused)
}

// ProjectPilot extrapolates results, which the sample of design gave in elapsed, to the whole input.
//
// Counts and output tokens scale with the number of rows. Input tokens scale with the size of the requests, which
// corrects for a sample whose requests are shorter or longer than the mean.
func ProjectPilot(design *batch.Pilot, results []ModelCounts, elapsed time.Duration) *Pilot {
	projection := &Projection{}
	var costUSD, failedCount, truncatedCount, rowCount, sampleRowCount float64
	hasAllPrices := true
	for _, model := range design.Models {
		index := slices.IndexFunc(results, func(counts ModelCounts) bool { return counts.Model == model.Name })
		if index < 0 || model.Sample.Rows == 0 {
			continue
		}
		counts := results[index]
		rowScale := float64(model.All.Rows) / float64(model.Sample.Rows)
		sizeScale := float64(model.All.Bytes) / float64(model.Sample.Bytes)
		projection.InputTokens += int64(math.Round(sizeScale * float64(counts.Usage.InputTokens)))
		projection.OutputTokens += int64(math.Round(rowScale * float64(counts.Usage.OutputTokens)))
		inputShare := getInputShare(model.Price, counts.Usage)
		costUSD += counts.CostUSD * (inputShare*sizeScale + (1-inputShare)*rowScale)
		hasAllPrices = hasAllPrices && model.Price != nil
		failedCount += rowScale * float64(counts.RequestCounts.Failed)
		truncatedCount += rowScale * float64(counts.IncompleteCounts.Truncated)
		rowCount += float64(model.All.Rows)
		sampleRowCount += float64(model.Sample.Rows)
	}
	if hasAllPrices {
		projection.CostUSD = new(batch.Dollars(costUSD).USD())
	}
	projection.DurationSeconds = elapsed.Seconds() * rowCount / max(sampleRowCount, 1)
	projection.FailedShare = failedCount / max(rowCount, 1)
	projection.TruncatedShare = truncatedCount / max(rowCount, 1)
	return &Pilot{TotalRows: design.TotalRows, Projection: projection}
}

// getInputShare returns the fraction of the cost of usage that is for input tokens.
func getInputShare(price *batch.PilotPrice, usage Usage) float64 {
	if price == nil || price.Input == 0 || usage.InputTokens == 0 {
		return 0
	}
	inputCost := price.Input * float64(usage.InputTokens)
	return inputCost / (inputCost + price.Output*float64(usage.OutputTokens))
}
