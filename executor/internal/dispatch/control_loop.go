package dispatch

import (
	"slices"
	"time"

	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/syncutil"
)

const (
	maintenanceInterval = 100 * time.Millisecond
	// peerDiscoveryDelay is how long a new executor waits for heartbeats before its first call, because the calls of
	// other executors count against the same limits.
	peerDiscoveryDelay = 100 * time.Millisecond
)

// joinPeers announces this executor, and then creates the queues and starts their pull loops.
func (e *Engine) joinPeers(changes RecordSubscription) {
	if !e.deps.IsOnlyExecutor {
		e.publishHeartbeat(changes)
		e.deps.Peers.RequestHeartbeats()
		_ = syncutil.Sleep(e.pullCtx, peerDiscoveryDelay) // Run handles the cancellation
	}
	e.update(func(now time.Time) {
		e.checkStorage(now)
		e.applyConfig(e.deps.Config.Get(), now)
	})
	e.publishHeartbeat(changes)
}

// runControlLoop applies changes to records, the configuration and the membership, and publishes heartbeats, until
// e.storeCtx is cancelled.
func (e *Engine) runControlLoop(changes RecordSubscription, heartbeatRequested <-chan struct{}) {
	maintenanceTicker := time.NewTicker(maintenanceInterval)
	defer maintenanceTicker.Stop()
	heartbeatTicker := time.NewTicker(membership.HeartbeatInterval)
	defer heartbeatTicker.Stop()
	reloaded := e.deps.Config.Reloaded()
	heartbeatReceived := e.deps.Peers.HeartbeatReceived()
	budgetRefreshed := e.deps.Budgets.Refreshed()
	for {
		select {
		case <-budgetRefreshed:
			budgetRefreshed = e.deps.Budgets.Refreshed()
			e.update(e.unblockBudgets)
		case <-changes.Ready:
			e.update(func(now time.Time) { e.applyRecordChanges(changes, now) })
		case <-reloaded:
			reloaded = e.deps.Config.Reloaded()
			e.update(e.runMaintenance)
		case <-heartbeatReceived:
			heartbeatReceived = e.deps.Peers.HeartbeatReceived()
			e.update(e.partitionLimits)
		case <-maintenanceTicker.C:
			e.update(e.runMaintenance)
		case <-heartbeatRequested:
			e.publishHeartbeat(changes)
			e.republishDemands()
		case <-heartbeatTicker.C:
			e.publishHeartbeat(changes)
			e.republishDemands()
		case <-e.heartbeatDue:
			e.publishHeartbeat(changes)
		case <-e.storeCtx.Done():
			e.deps.Peers.PublishHeartbeat(membership.Heartbeat{Executor: e.deps.ExecutorID, Stopped: true})
			return
		}
	}
}

func (e *Engine) applyRecordChanges(changes RecordSubscription, now time.Time) {
	for _, record := range changes.Take() {
		e.applyRecord(record, now)
	}
}

func (e *Engine) runMaintenance(now time.Time) {
	e.applyConfig(e.deps.Config.Get(), now)
	e.checkStorage(now)
	e.unblockBudgets(now) // native mode shares the accounts
	for _, q := range e.queues {
		for _, m := range slices.Clone(q.watchedModels) {
			e.reviewHeldRows(q, m, true, now)
		}
		q.applyPoolSize(now)
		q.markOverdueCalls(now)
		q.markProgressingReplicas(now)
		e.checkSilentReplicas(q, now)
		q.updateBlockedFlows(now)
		q.pruneFlows()
		q.updateRowsPerCall()
		q.pruneModels(now)
		if len(q.watchedModels) == 0 {
			q.fallbackTarget = nil
		}
		q.hasBlockChanged = q.hasBlockChanged || len(q.lastDemand.Blocked) > 0 // another batch may have arrived
		e.shedRows(q, now)
	}
}

func (e *Engine) publishHeartbeat(changes RecordSubscription) {
	heartbeat := membership.Heartbeat{
		Executor:     e.deps.ExecutorID,
		Revision:     e.deps.Catalog.Revision(),
		Upstreams:    map[string]membership.UpstreamState{},
		Batches:      map[string]membership.BatchActivity{},
		InFlightRows: map[string][]int{},
	}
	e.update(func(now time.Time) {
		e.applyRecordChanges(changes, now) // which include every change up to heartbeat.Revision
		for _, q := range e.queues {
			heartbeat.Upstreams[q.name] = e.describeUpstream(q, now)
		}
		for id, b := range e.batches {
			if len(b.rows) > 0 {
				activity := b.activity
				activity.Wait = b.findBatchWait(now)
				heartbeat.Batches[id] = activity
			}
			if e.deps.IsOnlyExecutor {
				continue
			}
			for number, r := range b.rows {
				if r.state == stateInFlight || r.state == stateFinished {
					heartbeat.InFlightRows[id] = append(heartbeat.InFlightRows[id], number)
				}
			}
		}
	})
	e.deps.Peers.PublishHeartbeat(heartbeat)
}

func (e *Engine) describeUpstream(q *upstreamQueue, now time.Time) membership.UpstreamState {
	state := membership.UpstreamState{
		InFlight:        len(q.calls),
		Suspension:      e.getSuspension(q, now),
		SuspendedModels: q.listModelSuspensions(now),
		HasConnected:    q.health.HasConnected(),
		LastResponseAt:  q.health.LastResponseAt(),
		Replicas:        q.describeReplicas(now),
	}
	// The controller updates its rate only when a response arrives, so an old rate is reported as zero.
	if now.Sub(state.LastResponseAt) <= max(2*membership.HeartbeatInterval, 3*q.stall.meanLatency) {
		state.Rate = q.controller.Rate() * q.meanRowsPerCall
	}
	if !e.isDraining {
		state.Limit = q.concurrencyLimit(now)
	}
	return state
}

// republishDemands informs a producer that has just started. It publishes under e.mu, so that an old demand cannot
// follow a newer one.
func (e *Engine) republishDemands() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, q := range e.queues {
		e.deps.Rows.PublishDemand(q.lastDemand)
	}
}
