package health

import (
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
)

// applyCooldown applies Retry-After, and rate limit headers that report an exhausted quota.
func (t *target) applyCooldown(outcome *upstream.Outcome, workspace string, now time.Time) {
	// Retry-After says when some quota is available again, which is before the full reset.
	if isThrottled(outcome.Kind) && outcome.RetryAfter > 0 {
		cooldown := outcome.Suspension(workspace, now)
		cooldown.Until = now.Add(outcome.RetryAfter)
		t.extendCooldown(cooldown)
	} else if delay := outcome.Quotas.ResetDelay(); delay > 0 {
		const message = "the upstream's rate limit is reached"
		t.extendCooldown(batch.Suspension{
			Reason: batch.WaitRateLimited, Scope: batch.ScopeModel, Message: message, Since: now, Until: now.Add(delay),
		})
	}
}

func (t *target) extendCooldown(cooldown batch.Suspension) {
	if !cooldown.Until.After(t.cooldown.Until) {
		return
	}
	if cooldown.Since.Before(t.cooldown.Until) {
		cooldown.Since = t.cooldown.Since
	}
	t.cooldown = cooldown
	t.cooldownCause = cooldownCause{}
}

// applyRowCooldown is applyCooldown for a call for rows. Retry-After stops the model for every flow, unless the
// server has shown that it is meant for the rows of one.
func (t *target) applyRowCooldown(call *Call, outcome *upstream.Outcome, now time.Time) {
	flow := call.flow
	hasRetryAfter := isThrottled(outcome.Kind) && outcome.RetryAfter > 0
	if hasRetryAfter && flow.hasOwnCooldown {
		flow.delayUntil(now.Add(outcome.RetryAfter))
		return
	}
	wasCoolingDown := now.Before(t.cooldown.Until)
	cause := t.cooldownCause
	t.applyCooldown(outcome, flow.workspace, now)
	switch {
	case !hasRetryAfter:
	case !wasCoolingDown:
		t.cooldownCause = cooldownCause{flow: flow, number: call.Number}
	case cause.flow == flow:
		t.cooldownCause = cause
	default:
		t.cooldownCause = cooldownCause{}
	}
}

// cooldownCause is the first call of a cooldown that only one flow has been told to observe.
type cooldownCause struct {
	flow   *Flow
	number uint64
}

// narrowCooldown leaves the cooldown to the flow that caused it if call, which has succeeded, is a later call of
// another flow.
func (t *target) narrowCooldown(call *Call, now time.Time) {
	cause := t.cooldownCause
	if cause.flow == nil || cause.flow == call.flow || call.Number < cause.number || !now.Before(t.cooldown.Until) {
		return
	}
	cause.flow.hasOwnCooldown = true
	cause.flow.delayUntil(t.cooldown.Until)
	t.cooldown = batch.Suspension{}
	t.cooldownCause = cooldownCause{}
}
