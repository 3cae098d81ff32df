package native

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
)

func newWait(reason batch.WaitReason, scope batch.WaitScope, upstreamName, message string) *batch.NativeWait {
	return &batch.NativeWait{Reason: reason, Scope: scope, Message: message, Since: time.Now(), Upstream: upstreamName}
}

// newOutcomeWait returns the wait reason for a failed call that was made for workspace.
func newOutcomeWait(outcome *upstream.Outcome, upstreamName, workspace string) *batch.NativeWait {
	wait := &batch.NativeWait{Suspension: outcome.Suspension(workspace, time.Now()), Upstream: upstreamName}
	wait.Scope = batch.ScopeUpstream
	return wait
}

// inheritSince returns wait with the Since of previous, if both have the same Reason.
func inheritSince(previous, wait *batch.NativeWait) *batch.NativeWait {
	if previous == nil || wait == nil || previous.Reason != wait.Reason {
		return wait
	}
	merged := *wait
	merged.Since = previous.Since
	return &merged
}

// scopeToWorkspace returns wait without the Detail that another workspace's call caused.
func scopeToWorkspace(wait *batch.NativeWait, workspace string) *batch.NativeWait {
	if wait == nil || wait.Workspace == workspace {
		return wait
	}
	scoped := *wait
	scoped.Detail = ""
	scoped.Workspace = ""
	return &scoped
}

// selectWait returns the wait reason to show for the batch. Errors take
// precedence over routine waits. The caller holds term.mu.
func (b *batchState) selectWait() *batch.NativeWait {
	if len(b.partErrors) > 0 {
		return b.partErrors[slices.Min(slices.Collect(maps.Keys(b.partErrors)))]
	}
	var routineWait *batch.NativeWait
	for _, queue := range b.queues {
		switch {
		case b.record.IsStopped():
		case queue.suspension.wait != nil && b.hasOpenPart(queue.model): // that part is a probe
			return queue.suspension.wait
		case queue.bisection.isControlDue && queue.bisection.wait != nil && b.hasOpenPart(queue.model):
			return queue.bisection.wait
		case queue.wait == nil:
		case queue.wait.Reason != batch.WaitProvider && queue.wait.Reason != batch.WaitBudget:
			return queue.wait
		case routineWait == nil:
			routineWait = queue.wait
		}
	}
	firstOpenIndex := slices.IndexFunc(b.parts, (*native.Part).IsOpen)
	if firstOpenIndex < 0 {
		return routineWait
	}
	submittedCount := 0
	for _, part := range b.parts {
		if part.IsOpen() {
			submittedCount += len(part.Rows)
		}
	}
	firstOpen := b.parts[firstOpenIndex]
	message := fmt.Sprintf("The provider has %d of its rows.", submittedCount)
	wait := newWait(batch.WaitProvider, batch.ScopeBatch, firstOpen.Upstream, message)
	wait.Workspace = b.workspace
	wait.Since = firstOpen.CreatedAt
	if b.record.IsStopped() {
		wait.Message += " It ends once the provider has stopped and the finished rows are stored."
	} else if routineWait != nil {
		if detail := routineWait.DetailFor(b.workspace); detail != "" {
			wait.Detail = wait.Message + " " + detail
		}
		wait.Message += " " + routineWait.Message
	}
	return wait
}
