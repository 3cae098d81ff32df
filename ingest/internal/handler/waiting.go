package handler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/rows"
)

// recentProgressWindow is how long after its last progress a batch is not reported as waiting for an upstream: its
// rows may be going to another upstream, or to a fallback.
const recentProgressWindow = 2 * membership.HeartbeatInterval

// scopeByReason has the scope of each cause that does not come from an executor.
var scopeByReason = map[batch.WaitReason]batch.WaitScope{
	batch.WaitQueued:       batch.ScopeBatch,
	batch.WaitReuse:        batch.ScopeBatch,
	batch.WaitPaused:       batch.ScopeBatch,
	batch.WaitInput:        batch.ScopeBatch,
	batch.WaitBudget:       batch.ScopeWorkspace,
	batch.WaitUpstreamDown: batch.ScopeModel,
	batch.WaitStalled:      batch.ScopeServer,
	batch.WaitNoExecutor:   batch.ScopeServer,
}

// presenter converts a record to the API's batch object, with the state that is not stored.
type presenter struct {
	config     *config.Live
	membership *membership.Tracker
	budget     *budget.Ledger
	disk       *disk.Guard
	creator    *admission.Creator
}

// waitCause is why a batch's rows are not progressing. It does not depend on the caller, so it may contain text that
// the caller must not read: toAPIWaiting filters it.
type waitCause struct {
	batch.Suspension
	upstream string
}

// toAPIBatch returns record as caller may see it.
func (p *presenter) toAPIBatch(caller api.Caller, record *batch.Record) *api.Batch {
	object := api.NewBatch(record)
	if !record.Status.HasEnded() {
		executors := p.membership.LiveExecutors()
		for _, executor := range executors {
			object.InFlight += executor.Batches[record.ID].InFlight
		}
		object.Waiting = toAPIWaiting(caller, p.findWaitCause(record, executors, object.InFlight == 0))
	}
	if !canReadContent(caller, record.Workspace) {
		redactBatch(object)
	}
	return object
}

// findRunWaitCause returns why the run of template that is due cannot be created, or nil.
func (p *presenter) findRunWaitCause(template *batch.Record) *waitCause {
	if dueAt := template.NextTick(); dueAt.IsZero() || dueAt.After(time.Now()) {
		return nil
	}
	if err := p.creator.CheckRunCapacity(template); err != nil {
		return newWaitCause(template, batch.WaitQueued, "Its next run waits. "+api.AsError(err).Message)
	}
	return nil
}

// findWaitCause returns the first cause that applies to an unended record, or nil. isIdle is true if it has no call
// in flight.
func (p *presenter) findWaitCause(record *batch.Record, executors []membership.Heartbeat, isIdle bool) *waitCause {
	switch {
	case record.IsPaused():
		cause := newWaitCause(record, batch.WaitPaused, cmp.Or(record.PauseReason, "It is paused until it is resumed."))
		cause.Since = record.PausedAt
		return cause
	case record.Status == batch.Scheduled:
		return p.findRunWaitCause(record)
	case record.IsPreparing() && record.Reuse.IsEnabled():
		return newWaitCause(record, batch.WaitReuse,
			"It waits until the batches that it reuses have ended, and then copies their results.")
	case record.IsWaitingForInput():
		return newWaitCause(record, batch.WaitInput, fmt.Sprintf("Its rows are the results of %s.", record.InputBatchID))
	case record.IsStopped():
		if err := p.disk.Check(disk.Input); err != nil {
			return newWaitCause(record, batch.WaitStalled, fmt.Sprintf("Its files may have to wait for space: %v.", err))
		}
		return getNativeWaitCause(record)
	}
	blockReason := p.budget.BlockReason(record, time.Now())
	switch {
	case blockReason != "" && isIdle:
		return newWaitCause(record, batch.WaitBudget, blockReason)
	case len(executors) == 0 && p.membership.IsDiscoveryComplete():
		return newWaitCause(record, batch.WaitNoExecutor, "No executor is running.")
	case time.Since(record.LastProgressAt) < recentProgressWindow:
		return nil
	}
	cause := cmp.Or(findUpstreamWaitCause(p.config.Get(), record, executors), findBatchWaitCause(record, executors))
	if cause != nil || !isIdle {
		return cause
	}
	if cause := getNativeWaitCause(record); cause != nil || time.Since(record.CreatedAt) < recentProgressWindow {
		return cause
	}
	return newWaitCause(record, batch.WaitQueued, "Its rows are queued, or waiting for their next attempt.")
}

// newWaitCause returns a cause that dates from record's last progress, or else its creation.
func newWaitCause(record *batch.Record, reason batch.WaitReason, message string) *waitCause {
	return &waitCause{Reason: reason, Scope: scopeByReason[reason], Message: message, Since: record.GetIdleSince()}
}

// findUpstreamWaitCause returns why one of record's proxy-mode models gets no calls, or nil.
func findUpstreamWaitCause(cfg *config.Config, record *batch.Record, executors []membership.Heartbeat) *waitCause {
	if model, upstream := admission.FindModelWithoutLiveCalls(cfg, record); upstream != "" {
		const format = "Rows for the model %q need live calls, which the upstream %s no longer allows (native.live_calls)."
		return newWaitCause(record, batch.WaitUpstreamDown, fmt.Sprintf(format, model, upstream))
	}
	for _, model := range listProxyModels(record) {
		route, isRouted := cfg.Route(model)
		if !isRouted {
			message := fmt.Sprintf("No route serves the model %q any more. Its rows wait until one does.", model)
			return newWaitCause(record, batch.WaitUpstreamDown, message)
		}
		if suspension := findModelSuspension(route, record, executors); suspension != nil {
			cause := &waitCause{Suspension: *suspension, upstream: route.Upstream.Name}
			if cause.Scope == batch.ScopeModel {
				cause.Model = model // the name that the caller knows
			}
			return cause
		}
	}
	return nil
}

// findModelSuspension returns the oldest suspension that applies to the rows of record for route. It returns nil if
// there is none, or if an executor that has none has calls in flight to the upstream.
func findModelSuspension(route config.Route, record *batch.Record, executors []membership.Heartbeat) *batch.Suspension {
	endpoint := cmp.Or(record.Endpoint, rows.DefaultEndpoint)
	var oldest *batch.Suspension
	for _, executor := range executors {
		state := executor.Upstreams[route.Upstream.Name]
		suspension := state.Suspension
		if suspension != nil && suspension.Scope == batch.ScopeModel {
			suspension = nil // it may be another model's
		}
		for _, model := range state.SuspendedModels {
			if suspension == nil && model.Name == route.UpstreamModel && model.Endpoint == endpoint {
				suspension = &model.Suspension
			}
		}
		if suspension == nil && state.InFlight > 0 {
			return nil
		}
		if suspension != nil && (oldest == nil || suspension.Since.Before(oldest.Since)) {
			oldest = suspension
		}
	}
	return oldest
}

// findBatchWaitCause returns why the rows of record make no progress while their upstream works, or nil.
func findBatchWaitCause(record *batch.Record, executors []membership.Heartbeat) (cause *waitCause) {
	for _, executor := range executors {
		activity := executor.Batches[record.ID]
		if activity.Wait != nil {
			cause = &waitCause{Suspension: activity.Wait.Suspension, upstream: activity.Wait.Upstream}
		} else if activity.InFlight > 0 {
			return nil
		}
	}
	if cause != nil && cause.Reason == batch.WaitQueued && time.Since(record.CreatedAt) < recentProgressWindow {
		return nil
	}
	return cause
}

// listProxyModels returns the models for which record has unfinished rows in proxy mode.
func listProxyModels(record *batch.Record) (models []string) {
	for index, model := range record.Models {
		if !record.IsNative(model.Name) && record.CountPendingRows(index) > 0 {
			models = append(models, model.Name)
		}
	}
	if record.Native != nil {
		models = append(models, slices.Sorted(maps.Keys(record.Native.ProxyRowCounts))...)
	}
	return models
}

func getNativeWaitCause(record *batch.Record) *waitCause {
	if record.Native == nil || record.Native.Waiting == nil {
		return nil
	}
	return &waitCause{Suspension: record.Native.Waiting.Suspension, upstream: record.Native.Waiting.Upstream}
}

// findSuspension returns the oldest suspension of upstream. It returns nil if there is none, or if an executor that
// has none has calls in flight to upstream.
func findSuspension(upstream string, executors []membership.Heartbeat) *batch.Suspension {
	var oldest *batch.Suspension
	for _, executor := range executors {
		state := executor.Upstreams[upstream]
		if state.Suspension == nil && state.InFlight > 0 {
			return nil
		}
		if state.Suspension != nil && (oldest == nil || state.Suspension.Since.Before(oldest.Since)) {
			oldest = state.Suspension
		}
	}
	return oldest
}
