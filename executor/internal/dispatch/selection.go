package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/health"
)

// spreadDelay is how long a free slot waits for a new prefix group before a group of another replica may take it.
const spreadDelay = 150 * time.Millisecond

// assignment is a queued row and the replica for it.
type assignment struct {
	load         *replicaLoad // nil if every row of the flow must wait
	untriedIndex int          // of the row, unless the flow has a retry
}

// listFittestReplicas returns the replicas that package health ranks best for row r of f, or none if r must wait.
// The result is valid until the next call.
func (q *upstreamQueue) listFittestReplicas(f *flow, r *row, now time.Time) []*replicaLoad {
	q.fittest = q.fittest[:0]
	bestFitness := health.Degraded
	q.rotation++ // breaks ties round-robin
	for i := range q.loads {
		load := q.loads[(q.rotation+i)%len(q.loads)]
		fitness := q.health.GetFitness(load.health, f.model.health, &r.candidate.history, now)
		if q.isolation != nil && q.isolation.isExclusive && q.isolation.replica == load.health {
			fitness = min(fitness, health.Full)
			if fitness == health.Degraded {
				continue
			}
		}
		if fitness > bestFitness {
			bestFitness = fitness
			q.fittest = q.fittest[:0]
		}
		if fitness == bestFitness {
			q.fittest = append(q.fittest, load)
		}
	}
	if bestFitness == health.Full {
		return nil
	}
	return q.fittest
}

// selectReplica returns the least busy of the fittest replicas for row r of f, whatever its limit, or nil.
func (q *upstreamQueue) selectReplica(f *flow, r *row, now time.Time) *health.Replica {
	fittest := q.listFittestReplicas(f, r, now)
	if len(fittest) == 0 {
		return nil
	}
	return slices.MinFunc(fittest, func(a, b *replicaLoad) int { return cmp.Compare(a.InFlight(), b.InFlight()) }).health
}

// assignRow returns the first queued row of f for which a replica has a free slot. It passes over rows that wait for
// the replica with their prefix, and counts them in q.pinnedRows if that leaves a slot free. If isWindowFull is true,
// it uses only replicas that have a limit of their own.
func (e *Engine) assignRow(f *flow, isWindowFull bool, now time.Time) assignment {
	q := f.queue
	fittest := q.listFittestReplicas(f, f.peek(0), now)
	template := balancer.Selection{
		HasWindowSlot: !isWindowFull,
		WindowShare:   q.controller.Limit()/max(len(fittest), 1) + 1 + q.overdueCount,
		Now:           now,
	}
	assigned, hasFreeSlot := f.findAssignment(template, fittest)
	if assigned.load != nil || !hasFreeSlot || q.freeSlots(now) == 0 {
		return assigned
	}
	if q.idleSlotSince.IsZero() {
		q.idleSlotSince = now
	}
	template.MaySpread = e.isDue(q.idleSlotSince.Add(spreadDelay), now)
	if template.MaySpread {
		assigned, _ = f.findAssignment(template, fittest)
	}
	if assigned.load == nil && !f.isBlocked && f.source == q {
		q.pinnedRows += f.queuedRows
	}
	return assigned
}

func (f *flow) findAssignment(template balancer.Selection, fittest []*replicaLoad) (_ assignment, hasFreeSlot bool) {
	for index := 0; index == 0 || index < len(f.untried) && len(f.retries) == 0; index++ {
		selection := template
		selection.Group = f.peek(index).group
		if index > 0 && selection.Group == f.peek(index-1).group {
			continue
		}
		for _, load := range fittest {
			selection.Consider(load.Replica)
		}
		if replica := selection.GetReplica(); replica != nil {
			loadIndex := slices.IndexFunc(fittest, func(l *replicaLoad) bool { return l.Replica == replica })
			return assignment{load: fittest[loadIndex], untriedIndex: index}, true
		}
		if !selection.HasFreeSlot() {
			return assignment{}, false
		}
	}
	return assignment{}, true
}

// sumReplicaLimits returns the sums over the replicas that have a limit of their own, and whether any replica has none.
func (q *upstreamQueue) sumReplicaLimits(now time.Time) (limit, freeCount int, usesWindow bool) {
	for _, load := range q.loads {
		replicaLimit, hasLimit := load.GetLimit(now)
		if !hasLimit {
			usesWindow = true
			continue
		}
		replicaFreeCount, _ := load.CountFreeSlots(now)
		limit += replicaLimit
		freeCount += replicaFreeCount
	}
	return limit, freeCount, usesWindow
}

// concurrencyLimit returns how many calls may be in flight now.
func (q *upstreamQueue) concurrencyLimit(now time.Time) int {
	limit, _, usesWindow := q.sumReplicaLimits(now)
	if usesWindow {
		limit += q.controller.Limit()
	}
	return min(limit, q.controller.ExternalLimit(), q.maxConcurrency)
}

// freeSlots returns how many more calls q could start now.
func (q *upstreamQueue) freeSlots(now time.Time) int {
	if now.Before(q.rateLimiter.NextCallAt()) {
		return 0
	}
	_, freeCount, usesWindow := q.sumReplicaLimits(now)
	if usesWindow {
		freeCount += q.controller.CountFreeSlots()
	}
	maxCalls := min(q.controller.ExternalLimit()+q.overdueCount, q.getCallLimit(now))
	return max(min(freeCount, maxCalls-len(q.calls)), 0)
}
