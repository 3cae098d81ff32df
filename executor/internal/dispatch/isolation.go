package dispatch

import (
	"time"

	"github.com/barge/barge/executor/internal/health"
)

const (
	// An isolation waits for other calls to end, and for each of its own, for isolationLatencies times the usual
	// duration of a call, and at least minIsolationTimeout.
	isolationLatencies  = 4
	minIsolationTimeout = 2 * time.Second
	// While other rows wait, an isolation starts calls for minIsolationTime, or as long as it waited for its turn to
	// begin. The next one then waits isolationPauseFactor times its duration, and at least minIsolationPause.
	minIsolationTime     = time.Second
	isolationPauseFactor = 10
	minIsolationPause    = 5 * time.Second
	// minExclusiveWait lets small batches end before they would have to make way.
	minExclusiveWait    = 10 * time.Second
	maxTimeoutDoublings = 16
)

// isolation is a period in which the isolated rows of one flow run apart from other calls, to show whether their
// failures are their own.
type isolation struct {
	flow        *flow
	replica     *health.Replica
	isExclusive bool // no other flow may use the replica; otherwise only the flow's other rows wait

	startedAt time.Time
	endsAt    time.Time // zero until its first call
	deadline  time.Time // of the wait for those, and then for its own latest call
	inFlight  int
	groupSize int // the limit on inFlight
}

// beginIsolation begins an isolation if one is due. It is due at once if it would delay nothing.
func (q *upstreamQueue) beginIsolation(now time.Time) {
	var chosen *row
	var chosenReplica *health.Replica
	for _, f := range q.flows {
		if len(f.isolated) == 0 || f.batch.isBudgetBlocked() {
			continue
		}
		r := f.isolated[0]
		isDue := f.health.InFlight() == 0 || !now.Before(f.nextIsolationAt)
		if r.decision.IsExclusive {
			isDue = len(q.calls) == q.overdueCount ||
				!now.Before(q.nextIsolationAt) && (len(q.flows) == 1 || now.Sub(f.isolatedSince) >= minExclusiveWait)
		}
		if !isDue || chosen != nil && chosen.getSuspicion() <= r.getSuspicion() {
			continue
		}
		if replica := q.selectReplica(f, r, now); replica != nil {
			chosen = r
			chosenReplica = replica
		}
	}
	if chosen != nil {
		q.isolation = &isolation{
			flow:        chosen.candidate.flow,
			replica:     chosenReplica,
			isExclusive: chosen.decision.IsExclusive,
			startedAt:   now,
			deadline:    now.Add(q.getIsolationTimeout(chosen)),
		}
	}
}

// getSuspicion orders isolated rows, so that those which are less likely to crash the server run first.
func (r *row) getSuspicion() int {
	suspicion := 2 * r.candidate.history.CrashCount()
	if r.batch.record.Succeeded == 0 {
		suspicion++
	}
	return suspicion
}

func (q *upstreamQueue) getIsolationTimeout(r *row) time.Duration {
	usualDuration := max(q.health.Latency(), r.candidate.history.LastDuration())
	return max(minIsolationTimeout, isolationLatencies*usualDuration)
}

// admitIsolatedCalls appends the calls that q.isolation may start to admitted, and ends it when it is over.
func (e *Engine) admitIsolatedCalls(q *upstreamQueue, now time.Time, admitted []*call) []*call {
	current := q.isolation
	f := current.flow
	if current.endsAt.IsZero() && len(f.isolated) > 0 && current.hasOtherCalls() && now.Before(current.deadline) {
		return admitted
	}
	areOthersWaiting := q.queuedRows > 0 || q.isolatedRows > len(f.isolated)
	for current.hasNextRow(now) && (!areOthersWaiting || current.endsAt.IsZero() || now.Before(current.endsAt)) {
		r := f.isolated[0]
		if current.inFlight == 0 || r.decision.GroupSize < current.groupSize {
			current.groupSize = r.decision.GroupSize
		}
		if current.inFlight >= current.groupSize {
			break
		}
		// A row that is sent to a server that has just crashed would take the blame.
		isUnverified := !current.replica.IsVerified() && now.Before(current.deadline)
		if isUnverified || !e.isDue(f.nextCallAt(), now) || !e.isBelowLimits(q, now) {
			return admitted
		}
		if !e.reserveBudget(r) {
			break
		}
		if e.releaseIfNotRunnable(popFirst(&f.isolated), now) {
			r.releaseBudget()
			continue
		}
		c := e.beginCall(r, q.findLoad(current.replica), permit{}, now)
		c.isolation = current
		c.health.GroupSize = current.groupSize
		if current.endsAt.IsZero() {
			current.endsAt = now.Add(max(minIsolationTime, now.Sub(current.startedAt)))
		}
		current.inFlight++
		current.deadline = now.Add(q.getIsolationTimeout(r) << min(f.abandonedIsolations, maxTimeoutDoublings))
		admitted = append(admitted, c)
	}
	if current.inFlight == 0 || areOthersWaiting && now.After(current.deadline) {
		q.endIsolation(now)
	}
	return admitted
}

func (i *isolation) hasOtherCalls() bool {
	if i.isExclusive {
		return i.replica.InFlight() > i.replica.OverdueCount
	}
	return i.flow.health.InFlight() > i.flow.overdueCount
}

func (i *isolation) hasNextRow(now time.Time) bool {
	f := i.flow
	if len(f.isolated) == 0 || f.isolated[0].decision.IsExclusive && !i.isExclusive {
		return false
	}
	return f.model.health.ReplicaSuspension(i.replica, now) == nil
}

// endIsolation lets other calls start again. Isolated calls that are still in flight no longer count as such.
func (q *upstreamQueue) endIsolation(now time.Time) {
	ended := q.isolation
	q.isolation = nil
	if ended.inFlight > 0 {
		ended.flow.abandonedIsolations++
		for _, c := range q.calls {
			if c.isolation == ended {
				c.health.GroupSize = 0
			}
		}
	}
	nextAt := now.Add(max(minIsolationPause, isolationPauseFactor*now.Sub(ended.startedAt)))
	if ended.isExclusive {
		q.nextIsolationAt = nextAt
	} else {
		ended.flow.nextIsolationAt = nextAt
	}
}
