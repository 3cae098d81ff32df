package native

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/rows"
)

// rejection is a provider's refusal of a whole part: at its upload or create, or as a failed batch with no results.
type rejection struct {
	outcome       upstream.Outcome
	outcomesByRow map[int]upstream.Outcome // for the rows that it names
	hadStarted    bool                     // the provider had accepted the part
}

// parseFailedBatch returns why the part's batch failed.
func (w *partWorker) parseFailedBatch(failed provider.Batch) rejection {
	sample := newRequest(w.batch.readRecord(), &rows.Line{}, w.part.UpstreamModel)
	parsed := rejection{
		outcome:       newServerError("provider_failed", "The provider's batch failed, and it gave no reason."),
		outcomesByRow: map[int]upstream.Outcome{},
		hadStarted:    failed.HadStarted || w.isAccepted,
	}
	for _, problem := range slices.Backward(failed.Problems) {
		outcome := parseErrorEnvelope(w.client.http, &sample, problem.Envelope)
		if !isQueueFull(&parsed.outcome) {
			parsed.outcome = outcome
		}
		if problem.Line >= 1 && problem.Line <= w.part.RowCount {
			parsed.outcomesByRow[w.part.Rows[problem.Line-1]] = outcome
		}
	}
	return parsed
}

// handleRejection closes the part. See bisection for the steps that follow.
func (w *partWorker) handleRejection(ctx context.Context, rejected rejection) error {
	outcome := &rejected.outcome
	if w.part.RowCount == 1 && len(rejected.outcomesByRow) == 0 {
		rejected.outcomesByRow = map[int]upstream.Outcome{w.part.Rows[0]: *outcome}
	}
	suspectRows := slices.Sorted(maps.Keys(rejected.outcomesByRow))
	isModelMissing := isUnknownModel(outcome, w.part.UpstreamModel) && !w.hasModelSucceeded()
	switch {
	case isQueueFull(outcome), outcome.Kind == upstream.RateLimited:
		w.batch.update(func() { w.throttleModel(outcome) })
		return w.releaseRows(ctx)
	case w.part.Purpose == native.Control:
		w.batch.update(func() { w.recordControlRejection(outcome, isModelMissing) })
		return w.releaseRows(ctx)
	case isModelMissing && w.term.readLocked(func() bool { return w.getQueue().bisection.isModelMissing }):
		return w.closeWithOutcomes(ctx, func(int) rowOutcome { return rowOutcome{outcome: *outcome, isProven: true} })
	case w.part.Purpose == native.Retrial && len(suspectRows) > 0 && suspectRows[0] == w.part.Rows[0]:
		return w.failSuspects(ctx, rejected)
	}
	rejectedPart := w.part
	return w.closePart(ctx, partClosure{heldRows: suspectRows, onClosed: func(queue *modelQueue) {
		queue.bisection.recordRejection(rejectedPart, suspectRows, rejected.hadStarted)
		queue.bisection.wait = w.newFailureWait(outcome, "The provider rejected its rows, and Barge is finding the cause. ")
		queue.bisection.wait.Reason = batch.WaitProvider
		queue.bisection.wait.Scope = batch.ScopeBatch
	}})
}

// failSuspects counts an attempt for each row that a retrial's rejection names.
func (w *partWorker) failSuspects(ctx context.Context, rejected rejection) error {
	if w.term.readLocked(w.isSearchFutile) {
		const cause = "The provider accepts a control request, but has rejected every sample of its rows. " +
			"The dead letters have the provider's error."
		_, err := w.storage.batches.Update(ctx, w.batch.id, func(record *batch.Record) error {
			record.Fail(cause, time.Now())
			return nil
		})
		if err != nil {
			return err
		}
	}
	return w.closeWithOutcomes(ctx, func(row int) rowOutcome {
		outcome, isNamed := rejected.outcomesByRow[row]
		return rowOutcome{outcome: outcome, isProven: true, isNotRun: !isNamed}
	})
}

// isSearchFutile reports whether nearly all remaining rows of the batch must be bad. Proving that
// for each would take three provider batches a row. The caller holds term.mu.
func (w *partWorker) isSearchFutile() bool {
	queue := w.getQueue()
	isOtherPart := func(part *native.Part) bool { return part.IsOpen() && part.ID != w.part.ID }
	isOtherQueue := func(other *modelQueue) bool { return other != queue && (other.isAssigned || !other.isEmpty()) }
	return queue.bisection.rejectionCount >= maxConsecutiveRejections && !queue.isEmpty() &&
		w.batch.record.ExecutionMode() == "native" &&
		!slices.ContainsFunc(w.batch.parts, isOtherPart) && !slices.ContainsFunc(w.batch.queues, isOtherQueue)
}

// recordControlRejection discards the search, since no row caused its rejections. The caller holds term.mu.
func (w *partWorker) recordControlRejection(outcome *upstream.Outcome, isModelMissing bool) {
	queue := w.getQueue()
	queue.discardSearch()
	queue.bisection.isModelMissing = isModelMissing
	switch {
	case isModelMissing:
		queue.bisection.isControlDue = false
	case outcome.Kind == upstream.Unauthorized, outcome.Kind == upstream.OutOfCredit:
		w.client.suspendSubmissions(outcome, w.batch.workspace)
	default:
		w.suspendQueue(queue, outcome)
	}
}

// suspendQueue delays the next part of queue, after a failure that its rows did not cause. Each batch
// finds such a failure itself, so none can stall another. The caller holds term.mu.
func (w *partWorker) suspendQueue(queue *modelQueue, outcome *upstream.Outcome) {
	wait := w.newFailureWait(outcome, "The provider fails even a minimal request for this model. ")
	wait.Scope = batch.ScopeModel
	wait.Model = w.part.Model
	queue.suspension.recordFailure(wait, outcome.RetryAfter, w.getMaxRejectionBackoff())
}

// newFailureWait returns the wait reason for outcome, with prefix before its text.
func (w *partWorker) newFailureWait(outcome *upstream.Outcome, prefix string) *batch.NativeWait {
	wait := newOutcomeWait(outcome, w.part.Upstream, w.batch.workspace)
	wait.Message = prefix + wait.Message
	if wait.Detail != "" {
		wait.Detail = prefix + wait.Detail
	}
	return wait
}

// advanceControl closes a control part as soon as it has got further than the rejected part did.
func (w *partWorker) advanceControl(ctx context.Context, polled provider.Batch) error {
	needsEnd := w.term.readLocked(func() bool { return w.getQueue().bisection.failsAfterAcceptance })
	switch {
	case polled.Failed:
		return w.handleRejection(ctx, w.parseFailedBatch(polled))
	case !polled.Accepted || needsEnd && !polled.Ended:
		return nil
	}
	return w.closePart(ctx, partClosure{onClosed: func(queue *modelQueue) {
		queue.bisection.isControlDue = queue.bisection.isControlStale
		queue.suspension = backoff{}
	}})
}

// hasModelSucceeded reports whether the part's model is known to have existed at the provider.
func (w *partWorker) hasModelSucceeded() bool {
	return w.term.readLocked(func() bool {
		record := w.batch.record
		return w.client.getThrottle(w.part.UpstreamModel).hasSucceeded || len(record.Models) == 1 && record.Succeeded > 0
	})
}
