package balancer_test

import (
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/concurrency"
	"github.com/barge/barge/internal/gpumodel"
)

type row struct {
	prompt gpumodel.Prompt
	key    uint32
	group  *balancer.Group
}

// executor uses the package as package dispatch does.
type executor struct {
	*simulation
	replicas   []*balancer.Replica
	controller *concurrency.Controller
	groups     balancer.Groups
	queue      []row
	isPulling  bool
	idleSince  time.Time // since when a slot has been free with no row arriving
	wakeAt     time.Time
	heartbeat  []balancer.Peers // by replica
}

func (e *executor) dispatch() {
	now := e.now()
	for isStarted := true; isStarted; {
		isStarted = e.startCall(false) || e.maySpread() && e.startCall(true)
	}
	hasFreeSlot := false
	for index, replica := range e.replicas {
		freeCount, hasLimit := replica.CountFreeSlots(now)
		hasFreeSlot = hasFreeSlot || hasLimit && freeCount > 0 || !hasLimit && e.hasWindowSlot()
		if isDue, retryAt := replica.BeginPoll(now); isDue {
			e.poll(index)
		} else {
			e.scheduleDispatch(retryAt)
		}
	}
	if hasFreeSlot && e.idleSince.IsZero() {
		e.idleSince = now
	}
	if (hasFreeSlot || len(e.queue) == 0) && !e.isPulling && len(e.messages) > 0 {
		e.pullMessage()
	}
}

func (e *executor) maySpread() bool {
	return !e.idleSince.IsZero() && e.now().Sub(e.idleSince) > 150*time.Millisecond
}

func (e *executor) hasWindowSlot() bool { return e.controller.CountFreeSlots() > 0 }

func (e *executor) scheduleDispatch(at time.Time) {
	if !at.IsZero() && (!e.wakeAt.After(e.now()) || at.Before(e.wakeAt)) {
		e.wakeAt = at
		e.schedule(at.Sub(e.now()), e.dispatch)
	}
}

func (e *executor) pullMessage() {
	message := e.messages[0]
	e.messages = e.messages[1:]
	e.isPulling = true
	e.schedule(100*time.Microsecond, func() {
		for _, r := range message {
			r.group = e.groups.AddRow(r.key)
			e.queue = append(e.queue, r)
		}
		e.isPulling = false
		e.idleSince = time.Time{}
		e.dispatch()
	})
}

func (e *executor) poll(index int) {
	e.pollCount++
	e.scheduleDelivery(func() {
		load, err := e.signal(e.servers[index])
		e.scheduleDelivery(func() {
			e.replicas[index].EndPoll(load, err, e.now())
			e.dispatch()
		})
	})
}

// startCall starts the first queued row for which a replica is selected.
func (e *executor) startCall(maySpread bool) (isStarted bool) {
	now := e.now()
	for rowIndex, r := range e.queue {
		if rowIndex > 0 && r.group == e.queue[rowIndex-1].group {
			continue
		}
		selection := balancer.Selection{
			Group: r.group, MaySpread: maySpread, Now: now,
			HasWindowSlot: e.hasWindowSlot(), WindowShare: e.controller.Limit()/len(e.replicas) + 1,
		}
		for _, replica := range e.replicas {
			selection.Consider(replica)
		}
		replica := selection.GetReplica()
		if replica == nil {
			continue
		}
		admit := e.controller.Admit
		if replica.HasValidSignal(now) {
			admit = e.controller.AdmitExternal
		}
		permit, isAdmitted, retryAt := admit(now)
		if !isAdmitted {
			e.scheduleDispatch(retryAt)
			return false
		}
		e.queue = slices.Delete(e.queue, rowIndex, rowIndex+1)
		e.sendCall(r, replica, permit)
		return true
	}
	return false
}

func (e *executor) sendCall(r row, replica *balancer.Replica, permit concurrency.Call) {
	call := replica.StartCall(r.group, 1, e.now())
	r.group.RemoveRow()
	e.results.peakInFlight = max(e.results.peakInFlight, replica.InFlight())
	target := e.servers[slices.Index(e.replicas, replica)]
	if e.isBehindLoadBalancer {
		e.rotation++
		target = e.servers[e.rotation%len(e.servers)]
	}
	startedAt := e.elapsed
	request := e.outputLengths.NewRequest(r.prompt)
	request.OnFinish = func() {
		e.scheduleDelivery(func() {
			replica.EndCall(call, balancer.Outcome{HasSucceeded: true}, e.now())
			e.controller.Done(permit, e.now(), concurrency.Success)
			e.doneCount++
			e.results.maxLatency = max(e.results.maxLatency, e.elapsed-startedAt)
			e.dispatch()
		})
	}
	e.scheduleDelivery(func() { target.addRequest(request) })
}

// runMaintenance dispatches every 100 ms, and publishes a heartbeat every second.
func (e *executor) runMaintenance(tickCount int) {
	e.schedule(100*time.Millisecond, func() { e.runMaintenance(tickCount + 1) })
	for index, replica := range e.replicas {
		if tickCount%10 == 0 {
			e.heartbeat[index] = balancer.Peers{InFlight: replica.InFlight(), PeakInFlight: replica.GetPeakInFlight(e.now())}
		}
		peers := balancer.Peers{Count: len(e.executors) - 1, Rank: slices.Index(e.executors, e)}
		for _, peer := range e.executors {
			if peer != e {
				peers.InFlight += peer.heartbeat[index].InFlight
				peers.PeakInFlight += peer.heartbeat[index].PeakInFlight
			}
		}
		replica.SetPeers(peers)
	}
	e.dispatch()
}
