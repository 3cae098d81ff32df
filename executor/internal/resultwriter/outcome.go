package resultwriter

import (
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/telemetry"
)

// buildResult returns the result of a row whose final outcome is given.
func buildResult(
	outcome *upstream.Outcome,
	batchID string,
	row *rows.Line,
	generation result.Generation,
	retry *retrypolicy.State,
) result.Result {
	if row.Skipped {
		generation = result.Generation{Row: generation.Row}
	}
	generation.Cost = retry.Cost
	generation.RequestHash = rows.RequestHash(row.URL, row.Body)
	if outcome.Kind == upstream.Succeeded {
		generation.Incomplete = outcome.Incomplete
		generation.IsPromptTruncated = !generation.IsUsageEstimated && generation.Upstream != config.Echo &&
			protocol.IsPromptTruncated(row.Body, outcome.Usage.Input)
	}
	line := result.Line{Batch: batchID, CustomID: row.CustomID, Generation: generation}
	isFailed := outcome.Kind != upstream.Succeeded
	status := outcome.Response.Status
	if status != 0 {
		line.Response = &outcome.Response
	}
	if isFailed && (status == 0 || status/100 == 2) {
		line.Error = &outcome.Cause
	}
	usage, cost := retry.GetUncharged()
	return result.Result{
		Row: generation.Row, Failed: isFailed, Fallback: generation.Fallback, Model: generation.Model,
		Usage: usage, Cost: cost, Savings: retry.Savings,
		Cause: outcome.Cause, Incomplete: generation.Incomplete, IsPromptTruncated: generation.IsPromptTruncated,
		Stopped: outcome.Kind == upstream.Aborted, RequestedModelHash: result.HashModel(row.Model), Line: line.Encode(),
	}
}

// endSpan ends the span of a row whose final outcome is given.
func endSpan(
	outcome *upstream.Outcome,
	span *telemetry.Generation,
	cfg *config.Config,
	row *rows.Line,
	generation *result.Generation,
	cost batch.Money,
) {
	ending := telemetry.Outcome{
		Row: row, Result: generation, Upstream: cfg.Upstreams[generation.Upstream], ErrorType: outcome.Kind.ErrorType(),
		Cost: cost, RecordContent: cfg.Telemetry.RecordContent,
	}
	switch outcome.Kind {
	case upstream.Succeeded, upstream.InvalidOutput, upstream.Unusable:
		ending.ResponseBody = outcome.Response.Body
	}
	span.End(&ending)
}
