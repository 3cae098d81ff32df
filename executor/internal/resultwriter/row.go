package resultwriter

import (
	"time"

	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/telemetry"
)

// Row is a finished row.
type Row struct {
	Line    *rows.Line
	Outcome *upstream.Outcome
	// Retry gives the row's number, and the attempts, usage and cost on all models.
	Retry retrypolicy.State

	// The route that produced Outcome. Each is zero if it is not known.
	Model      string
	Upstream   string
	RouteHash  string
	IsFallback bool

	// Duration is that of the call, or the age of the part.
	Duration time.Duration
	// Span is the row's open span. If it is nil, Add records a span that began Duration ago.
	Span *telemetry.Generation
}

// AbortSpan ends r.Span for a row that leaves this executor without a result.
func (r *Row) AbortSpan() {
	generation := r.buildGeneration()
	r.Span.End(&telemetry.Outcome{
		Row:       r.Line,
		Result:    &generation,
		ErrorType: upstream.Aborted.ErrorType(),
		Cost:      r.Retry.Cost,
	})
}

func (r *Row) buildGeneration() result.Generation {
	return result.Generation{
		Row:       r.Retry.Row,
		Model:     r.Model,
		Upstream:  r.Upstream,
		Fallback:  r.IsFallback,
		Attempts:  r.Retry.Attempts,
		Duration:  r.Duration,
		RouteHash: r.RouteHash,
		Usage:     r.Retry.Usage,

		IsUsageEstimated: r.Retry.IsUsageEstimated,
	}
}

// buildResultOrFailure returns a dead letter without the response if the row's data causes a panic.
func (w *Writer) buildResultOrFailure(row *Row) (built result.Result) {
	err := panics.Catch(func() error {
		built = w.buildResult(row)
		return nil
	})
	if err == nil {
		return built
	}
	return buildResult(new(upstream.NewPanicOutcome(err)), w.batchID, row.Line, row.buildGeneration(), &row.Retry)
}

// buildResult returns the result of row and ends its span. A skipped row has no span.
func (w *Writer) buildResult(row *Row) result.Result {
	generation := row.buildGeneration()
	if !row.Line.Skipped {
		span := row.Span
		if span == nil {
			span = w.spans.Begin(time.Now().Add(-row.Duration))
		}
		generation.TraceID = span.TraceID
		endSpan(row.Outcome, span, w.config.Get(), row.Line, &generation, row.Retry.Cost)
	}
	return buildResult(row.Outcome, w.batchID, row.Line, generation, &row.Retry)
}
