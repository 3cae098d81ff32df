package dispatch

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/schema"
	"github.com/barge/barge/shared/telemetry"
)

// send makes the request, and records it in the metrics and in the spans of its rows.
func (c *call) send(schemas *schema.Cache) upstream.Outcome {
	metrics := c.client.metrics
	startedAt := c.health.StartedAt
	for _, r := range c.rows {
		if r.span == nil {
			r.span = c.batch.spans.Begin(startedAt)
		} else {
			metrics.retries.Add(1, metrics.upstreamLabel)
		}
	}
	first := c.rows[0]
	c.request.Trace = first.span.TraceContext
	outcome, err := c.fetchOutcome(schemas)
	if err != nil {
		outcome = upstream.NewPanicOutcome(err)
	}
	if outcome.Kind != upstream.Unsent {
		class := callClass{operation: telemetry.GetOperationName(first.line.URL), kind: outcome.Kind}
		metrics.recordCall(class, time.Since(startedAt), outcome.Usage)
	}
	if outcome.Kind != upstream.Succeeded {
		for _, r := range c.rows {
			r.span.RecordFailure(r.candidate.route, outcome.Kind.ErrorType(), outcome.Response.Status)
		}
	}
	return outcome
}

// fetchOutcome returns an error only for a panic.
func (c *call) fetchOutcome(schemas *schema.Cache) (outcome upstream.Outcome, err error) {
	defer panics.Recover(&err)
	if len(c.rows) > 1 {
		return c.fetchPackedOutcome(), nil
	}
	line := &c.rows[0].line
	expectedSchema, outcome, isInvalid := upstream.LoadSchema(line, schemas)
	if isInvalid {
		return outcome, nil
	}
	outcome = c.client.caller.Call(c.ctx, c.health.Replica.Endpoint, &c.request)
	if expectedSchema != nil {
		outcome.ValidateSchema(c.batch.validationCtx, expectedSchema, line.URL, c.request.Memory.Bind(c.ctx))
	}
	return outcome, nil
}
