package native

import (
	"cmp"
	"context"

	"github.com/barge/barge/executor/internal/costing"
	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
)

// checkBudget returns whether the budget admits the first row of queue, and if not, the wait reason to show.
func (s *scheduler) checkBudget(pass *schedulingPass, queue *modelQueue) (isAdmitted bool, wait *batch.NativeWait) {
	record := queue.batch.record
	account := s.budgets.FindAccount(record.Workspace)
	if account == nil {
		return true, nil
	}
	if blockReason := s.ledger.BlockReason(record, pass.now); blockReason != "" {
		return false, newWait(batch.WaitBudget, batch.ScopeWorkspace, "", blockReason)
	}
	wait, isBlocked := pass.budgetWaits[record.Workspace]
	if !isBlocked && account.Reserve(queue.firstRowCost) {
		account.Release(queue.firstRowCost) // the builder reserves each row
		return true, nil
	}
	if !isBlocked && account.IsExhausted() {
		wait = newWait(batch.WaitBudget, batch.ScopeWorkspace, "", escrow.ReservedMessage)
	}
	pass.budgetWaits[record.Workspace] = wait
	return false, cmp.Or(wait, queue.wait)
}

// partReservation is the budget that the rows of one part take. A submitted part cannot be revoked, so it keeps their
// worst case until the batch's totals have their costs.
type partReservation struct {
	account *escrow.Account // nil if the workspace has no budget
	cost    batch.Money
}

// estimateRowCost returns 0 if there is no budget.
func (r *partReservation) estimateRowCost(record *batch.Record, part *native.Part, row *preparedRow) batch.Money {
	if r.account == nil {
		return 0
	}
	maxCost := costing.EstimateMaxCost((*config.Price)(part.Price), row.endpoint, row.body, nil)
	// The rows so far may have cost more than their requests showed.
	var paidCost batch.Money
	paidRowCount := 0
	for _, spend := range record.Spend {
		if spend.Model == part.Model {
			paidCost += spend.Cost
			paidRowCount += spend.Rows
		}
	}
	return max(maxCost, paidCost/batch.Money(max(paidRowCount, 1)))
}

func (r *partReservation) addRow(ctx context.Context, cost batch.Money) bool {
	if r.account != nil && !r.account.WaitAndReserve(ctx, cost) {
		return false
	}
	r.cost += cost
	return true
}

// close ends the reservation, once the batch's record has the part or no part was made.
func (r *partReservation) close(batchID string) {
	if r.cost > 0 {
		r.account.MarkStored(batchID, r.cost)
		r.cost = 0
	}
}
