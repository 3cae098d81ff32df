// Package escrow keeps the executors of a cluster within each workspace's budget.
//
// Every call first reserves its worst case from its executor's allocation, a part of the budget that no other executor
// may use. The allocations of a workspace are one record, changed by compare-and-set, and add up to no more than what
// the batch records leave of the budget. A cost stays in its allocation until those records include it:
//
//	Reserve ─▶ Release (what the call did not cost) ─▶ MarkStored ─▶ a checkpoint ─▶ the batch's totals
//
// An Account decides locally. Its Manager adjusts the allocation in the background, and far from the limit before any
// call has to wait.
package escrow

import (
	"context"
	"sync"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/syncutil"
)

// ReservedMessage explains to users why rows wait while their Account is exhausted and some budget is unspent.
const ReservedMessage = "The workspace's remaining budget is reserved for the worst case of rows in progress. " +
	"A lower max_tokens lets more rows run at once."

// allocationTTL is how long an allocation may be used after its refresh. Other executors take over the allocation of
// one that has sent no heartbeat for 5 s.
const allocationTTL = 4 * time.Second

// Account is one executor's use of one workspace's budget. It is safe for concurrent use.
type Account struct {
	workspace  string
	ledger     *budget.Ledger
	refreshDue syncutil.Signal
	refreshed  syncutil.Broadcast

	mu sync.Mutex
	grant
	reserved    batch.Money // by calls in flight, and by costs that are not stored yet
	unrecorded  batch.Money // stored, and perhaps not in the batch records yet
	unchecked   checkpoint  // the part of unrecorded that no refresh has seen
	neededCost  batch.Money // the largest reservation that was rejected since the last refresh
	hasDemand   bool        // Reserve was called since the last refresh
	isExhausted bool
}

// grant is the outcome of a refresh.
type grant struct {
	allocation batch.Money
	limit      batch.Money // the budget from which allocation was computed
	lowWater   batch.Money // a refresh is due when less than this is free
	expiresAt  time.Time
	// isRemainder means that allocation is all that is left. One call at a time may then exceed it, so that the whole
	// budget is usable.
	isRemainder bool
}

// Reserve takes cost from the allocation. If it returns false, try again after Release, MarkStored or a refresh.
func (a *Account) Reserve(cost batch.Money) bool {
	limit, hasBudget := a.ledger.Limit(a.workspace)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hasDemand = true
	isValid := limit == a.limit && time.Now().Before(a.expiresAt)
	if hasBudget && (!isValid || !a.admits(cost)) {
		a.neededCost = max(a.neededCost, cost, 1)
		a.refreshDue.Notify()
		return false
	}
	a.reserved += cost
	if a.lowWater > 0 && a.getFree() < a.lowWater {
		a.refreshDue.Notify()
	}
	return true
}

func (a *Account) getFree() batch.Money { return a.allocation - a.reserved - a.unrecorded }

func (a *Account) admits(cost batch.Money) bool {
	free := a.getFree()
	return free > 0 && (cost <= free || a.isRemainder && a.reserved == 0)
}

// WaitAndReserve is like Reserve, but waits for refreshes for as long as they may raise the allocation.
func (a *Account) WaitAndReserve(ctx context.Context, cost batch.Money) bool {
	for {
		refreshed := a.refreshed.Next()
		if a.Reserve(cost) {
			return true
		}
		if a.IsExhausted() {
			return false
		}
		select {
		case <-refreshed:
		case <-ctx.Done():
			return false
		}
	}
}

// IsExhausted reports whether the last refresh could not cover a rejected reservation.
func (a *Account) IsExhausted() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.isExhausted
}

// Release returns the part of a reservation that was not spent. amount is negative if more was spent.
func (a *Account) Release(amount batch.Money) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reserved -= amount
}

// MarkStored ends the reservation of a cost that is now in the results of a batch, or in its Native.Reserved.
func (a *Account) MarkStored(batchID string, cost batch.Money) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reserved -= cost
	a.unrecorded += cost
	a.unchecked.addCost(batchID, cost)
}
