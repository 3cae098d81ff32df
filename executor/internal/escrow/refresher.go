package escrow

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

const (
	refreshInterval = time.Second
	// retryInterval separates refreshes while the budget is exhausted.
	retryInterval = 100 * time.Millisecond
	// slackDivisor times the number of executors divides the unclaimed budget into what an allocation may take unasked.
	slackDivisor = 4
)

// allocationRecord has the allocations on one workspace's budget.
type allocationRecord struct {
	ByExecutor map[string]batch.Money `json:"by_executor,omitzero"`
}

// refresher adjusts the allocation of one account.
type refresher struct {
	manager       *Manager
	account       *Account
	checkpoints   []checkpoint // oldest first
	hasAllocation bool         // the record may have an allocation of this executor
}

// demand is what an account was asked for between two refreshes.
type demand struct {
	isActive   bool
	neededCost batch.Money
}

func (r *refresher) run(ctx context.Context) {
	for {
		var tick <-chan time.Time
		if r.hasAllocation || r.account.IsExhausted() {
			tick = time.After(refreshInterval)
		}
		select {
		case <-r.account.refreshDue:
		case <-tick:
		case <-ctx.Done():
			return
		}
		err := r.refresh(ctx)
		if err != nil && ctx.Err() == nil {
			r.manager.deps.Log.Warn(
				"cannot refresh a budget allocation; retrying",
				"workspace",
				r.account.workspace,
				"error",
				err,
			)
		}
		r.account.refreshed.Notify()
		r.manager.refreshed.Notify()
		if err != nil {
			_ = syncutil.Sleep(ctx, refreshInterval) // the select handles the cancellation
		} else if r.account.IsExhausted() {
			_ = syncutil.Sleep(ctx, retryInterval)
		}
	}
}

func (r *refresher) refresh(ctx context.Context) error {
	a := r.account
	if err := r.addCheckpoint(ctx); err != nil {
		return err
	}
	a.mu.Lock()
	latest := demand{isActive: a.hasDemand, neededCost: a.neededCost}
	a.hasDemand = false
	a.neededCost = 0
	a.mu.Unlock()

	var next grant
	var err error
	if limit, _ := a.ledger.Limit(a.workspace); r.hasAllocation || a.ledger.Spent(a.workspace, time.Now()) < limit {
		next, err = r.storeAllocation(ctx, latest)
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grant = next
	a.isExhausted = latest.neededCost > 0 && !a.admits(latest.neededCost)
	return nil
}

// addCheckpoint makes a checkpoint of the costs that were stored since the last one.
func (r *refresher) addCheckpoint(ctx context.Context) error {
	a := r.account
	a.mu.Lock()
	next := a.unchecked
	a.unchecked = checkpoint{}
	a.mu.Unlock()
	if err := next.readSequences(ctx, r.manager.deps.Bus); err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.unchecked.merge(next)
		return err
	}
	if next.cost != 0 {
		r.checkpoints = append(r.checkpoints, next)
	}
	return nil
}

// storeAllocation writes the allocation that the demand and the other allocations allow.
func (r *refresher) storeAllocation(ctx context.Context, latest demand) (next grant, err error) {
	id := hex.EncodeToString([]byte(r.account.workspace))
	var abandoned batch.Money
	change := func(record *allocationRecord) error {
		// An executor lowers its allocation only after the records have its costs, so they are read after the allocations.
		if err := r.manager.deps.Catalog.Sync(ctx); err != nil {
			return err
		}
		r.releaseRecordedCosts()
		next, abandoned = r.planAllocation(record, latest)
		return nil
	}
	r.hasAllocation = true
	stored, err := r.manager.allocations.Update(ctx, id, change)
	if errors.Is(err, store.ErrNotFound) {
		if err = r.manager.allocations.Create(ctx, id, &allocationRecord{}); err == nil || errors.Is(err, store.ErrExists) {
			stored, err = r.manager.allocations.Update(ctx, id, change)
		}
	}
	if err != nil {
		return grant{}, err
	}
	r.adoptAllocation(abandoned)
	r.hasAllocation = stored.ByExecutor[r.manager.deps.Bus.ProcessID] > 0
	next.expiresAt = time.Now().Add(allocationTTL)
	return next, nil
}

// releaseRecordedCosts removes from the allocation the checkpoints that the batch records have reached.
func (r *refresher) releaseRecordedCosts() {
	a := r.account
	r.checkpoints = slices.DeleteFunc(r.checkpoints, func(c checkpoint) bool {
		if !c.isRecorded(r.manager.deps.Catalog) {
			return false
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.unrecorded -= c.cost
		a.allocation -= c.cost
		return true
	})
}

// planAllocation sets this executor's allocation in record. The allocation includes those of stopped executors, whose
// sum it returns. If it is lower than before, it applies at once.
func (r *refresher) planAllocation(record *allocationRecord, latest demand) (next grant, abandoned batch.Money) {
	deps := r.manager.deps
	a := r.account
	executors := deps.Membership.LiveExecutors()
	claimed := a.ledger.ReservedByProviders(a.workspace)
	allocations := map[string]batch.Money{}
	for executor, allocation := range record.ByExecutor {
		isLive := slices.ContainsFunc(executors, func(h membership.Heartbeat) bool { return h.Executor == executor })
		switch {
		case executor == deps.Bus.ProcessID:
		case isLive || !deps.Membership.IsDiscoveryComplete():
			allocations[executor] = allocation
			claimed += allocation
		default:
			abandoned += allocation
		}
	}
	next.limit, _ = a.ledger.Limit(a.workspace)
	available := next.limit - a.ledger.Spent(a.workspace, time.Now()) - claimed

	a.mu.Lock()
	defer a.mu.Unlock()
	used := a.reserved + a.unrecorded + abandoned
	switch surplus := available - used - latest.neededCost; {
	case latest.isActive && surplus >= 0:
		slack := surplus / batch.Money(slackDivisor*max(len(executors), 1))
		next.allocation = used + latest.neededCost + slack
		next.lowWater = slack / 2
	case latest.isActive && claimed == 0:
		next.allocation = available
		next.isRemainder = true
	default:
		next.allocation = min(used, available)
	}
	if allocation := max(next.allocation, used); allocation > 0 {
		allocations[deps.Bus.ProcessID] = allocation
	}
	record.ByExecutor = allocations
	a.allocation = min(a.allocation, next.allocation-abandoned)
	a.isRemainder = a.isRemainder && next.isRemainder
	return next, abandoned
}

// adoptAllocation treats the allocation of stopped executors as a cost that they stored, in any batch of the workspace.
func (r *refresher) adoptAllocation(allocation batch.Money) {
	if allocation == 0 {
		return
	}
	a := r.account
	records := r.manager.deps.Catalog.AllActive()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unrecorded += allocation
	a.unchecked.cost += allocation
	for _, record := range records {
		if record.Workspace == a.workspace {
			a.unchecked.addCost(record.ID, 0)
		}
	}
	a.refreshDue.Notify()
}
