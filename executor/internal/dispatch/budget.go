package dispatch

import (
	"time"

	"github.com/barge/barge/executor/internal/costing"
	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
)

// workspaceBudget is what the batches of one workspace share.
type workspaceBudget struct {
	account *escrow.Account
	// isBlocked makes every row of the workspace wait until the account changes, so that cheap rows cannot starve an
	// expensive one.
	isBlocked bool
}

// reserveBudget reserves the worst case of the next call of r, and reports whether r may be sent. If so, either
// recordAttempt or releaseBudget must follow.
func (e *Engine) reserveBudget(r *row) bool {
	b := r.batch
	if b.budget == nil {
		b.budget = e.findBudget(b.record.Workspace)
	}
	if b.budget == nil {
		return true
	}
	candidate := r.candidate
	if candidate.maxCost == 0 {
		route := candidate.route
		candidate.maxCost = costing.EstimateMaxCost(route.Price, r.line.URL, r.line.Body, route.Upstream.ExtraBody)
	}
	cost := candidate.maxCost + candidate.flow.costMargin
	if !candidate.flow.hasPaidCall { // nothing shows yet that the server applies the limit
		cost = max(cost, costing.EstimateUnlimitedOutputCost(candidate.route.Price, r.line.URL))
	}
	b.budget.isBlocked = b.budget.isBlocked || !b.budget.account.Reserve(cost)
	if !b.budget.isBlocked {
		r.reservedCost = cost
	}
	return !b.budget.isBlocked
}

// findBudget returns nil if workspace has no budget.
func (e *Engine) findBudget(workspace string) *workspaceBudget {
	account := e.deps.Budgets.FindAccount(workspace)
	if account == nil {
		return nil
	}
	if e.budgets[workspace] == nil {
		e.budgets[workspace] = &workspaceBudget{account: account}
	}
	return e.budgets[workspace]
}

// releaseBudget ends the reservation of a row that was not sent after all.
func (r *row) releaseBudget() { r.settleBudget(0) }

// settleBudget replaces the reservation of r with the cost of its call.
func (r *row) settleBudget(cost batch.Money) {
	if candidate := r.candidate; candidate.maxCost > 0 {
		candidate.flow.hasPaidCall = candidate.flow.hasPaidCall || cost > 0
		candidate.flow.costMargin = max(candidate.flow.costMargin, 2*(cost-candidate.maxCost))
	}
	r.batch.settleBudget(r.reservedCost, cost)
	r.reservedCost = 0
}

// settleBudget keeps cost reserved until writeResults has stored it.
func (b *batchState) settleBudget(reserved, cost batch.Money) {
	if b.budget != nil {
		b.budget.account.Release(reserved - cost)
		b.budget.isBlocked = false
		b.pending.cost += cost
	}
}

// reserveResend returns an upstream.Request.MayResend for c, or nil if it has no budget.
func (e *Engine) reserveResend(c *call) func() bool {
	budget := c.batch.budget
	if budget == nil {
		return nil
	}
	return func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		r := c.rows[0] // only a call with one row is streamed
		if !budget.account.Reserve(r.candidate.maxCost) {
			return false
		}
		r.reservedCost += r.candidate.maxCost
		return true
	}
}

func (e *Engine) unblockBudgets(time.Time) {
	for _, budget := range e.budgets {
		budget.isBlocked = false
	}
}

func (b *batchState) isBudgetBlocked() bool { return b.budget != nil && b.budget.isBlocked }

func (b *batchState) isBudgetExhausted() bool {
	return b.budget != nil && b.budget.account.IsExhausted()
}

func (b *batchState) describeBudgetWait() *membership.BatchWait {
	return &membership.BatchWait{
		Reason:  batch.WaitBudget,
		Scope:   batch.ScopeWorkspace,
		Message: escrow.ReservedMessage,
		Since:   b.record.GetIdleSince(),
	}
}
