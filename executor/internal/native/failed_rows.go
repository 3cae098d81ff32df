package native

import (
	"context"
	"slices"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/rows"
)

// deferredLine is a failure that waits for the evidence of the part's other results.
type deferredLine struct {
	line       provider.Line // without its Body, which is in collector.errorBodies
	bodyOffset int64
	bodySize   int
}

// needsEvidence reports whether latest is a failure that the provider may have caused. A failure that
// may have been billed always counts, so that max_attempts bounds its cost.
func (latest *rowOutcome) needsEvidence() bool {
	outcome := &latest.outcome
	return !latest.isNotRun && !latest.isProven && !isResponse(outcome) &&
		outcome.Kind != upstream.Unsent && outcome.Usage == batch.Usage{}
}

func (c *collector) deferLine(index int, line provider.Line, failure *upstream.Outcome) error {
	deferred := deferredLine{line: line, bodyOffset: c.errorBodies.Size(), bodySize: len(line.Body)}
	deferred.line.Body = nil
	c.deferredLines[index] = deferred
	c.evidence.failureCounts[computeSignature(failure)]++
	_, err := c.errorBodies.Write(line.Body)
	return err
}

func (c *collector) readDeferredLine(deferred deferredLine) (line provider.Line, err error) {
	line = deferred.line
	if deferred.bodySize > 0 {
		line.Body = make([]byte, deferred.bodySize)
		_, err = c.errorBodies.ReadAt(line.Body, deferred.bodyOffset)
	}
	return line, err
}

// recordResponse notes that the model responded to row, which proves any earlier rejection of the row transient.
func (c *collector) recordResponse(row int) {
	c.evidence.successCount++
	c.batch.term.mu.Lock()
	defer c.batch.term.mu.Unlock()
	if earlier := c.batch.lastFailures[row]; earlier != 0 {
		c.batch.transientFailures[earlier] = true
	}
}

// applyFailure attributes a failure, once all of the part's results are read.
func (c *collector) applyFailure(ctx context.Context, index int, line *rows.Line, failure upstream.Outcome) error {
	row := c.part.Rows[index]
	current := computeSignature(&failure)
	c.batch.term.mu.Lock()
	isRepeated := c.batch.lastFailures[row] == current
	isTransient := c.batch.transientFailures[current]
	c.batch.term.mu.Unlock()

	cause := c.evidence.attribute(&failure, isRepeated)
	c.lastFailures[row] = current
	isCounted := true
	if cause == providerFault {
		c.lastFailures[row] = 0
		c.providerFailure = new(failure)
		isCounted = c.canFallBack(line, &failure) // attempts then only lead to the fallback
	}
	if failure.Kind == upstream.Rejected && (cause != rowFault || isTransient) {
		failure.Kind = upstream.ServerError
	}
	if cause == rowFault {
		return c.applyOutcome(ctx, index, line, rowOutcome{outcome: failure})
	}
	state := c.loadRetryState(row, line, &failure)
	if isCounted { // its result is ignored, because the failure may not be final
		state.RecordNativeAttempt(&failure, c.client.settings.MaxAttempts, c.config.Get(), c.record, line.Model)
	}
	c.retryStates[row] = native.RetryState(state)
	return nil
}

func (c *collector) canFallBack(line *rows.Line, failure *upstream.Outcome) bool {
	cfg := c.config.Get()
	route, _ := cfg.Route(c.part.Model) // a model without a route has no fallback
	_, hasFallback := retrypolicy.Native.FindFallback(cfg, c.record, line.Model, route)
	return hasFallback && retrypolicy.Native.CountsAsAttempt(failure.Kind)
}

// needsControlRow reports whether any of candidates failed in its previous part. The caller holds term.mu.
func (b *batchState) needsControlRow(candidates []int) bool {
	return len(b.lastFailures) > 0 && slices.ContainsFunc(candidates, func(row int) bool {
		_, hasFailed := b.lastFailures[row]
		return hasFailed
	})
}
