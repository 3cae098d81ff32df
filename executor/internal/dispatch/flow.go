package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// flowKey identifies a flow within its batch.
type flowKey struct {
	source   *upstreamQueue // whose consumer delivers the rows
	queue    *upstreamQueue // on which they run
	rowModel string         // the name in the rows
	modelKey health.ModelKey
}

// flow is the buffered rows of one batch on one model. Flows take turns, so one that cannot run delays no other.
type flow struct {
	flowKey
	batch  *batchState
	model  *modelState
	health health.Flow
	pack   packState
	// dependsOnModel is true if every batch's rows for rowModel must wait while the model is suspended.
	dependsOnModel bool

	untried, retries []*row          // in stateQueued
	awaitingCache    []*row          // in stateAwaitingCache
	undecided        []*row          // in stateUndecided
	isolated         []*row          // in stateIsolated
	groups           balancer.Groups // of the untried rows and their calls
	queuedRows       int
	queuedBytes      int
	rowCount         int // in any state from queued to in flight
	inlineBytes      int // of those

	// costMargin is added to each reservation, after a call has cost more than its estimated worst case.
	costMargin  batch.Money
	hasPaidCall bool

	isActive        bool // it is in queue.flows
	isBlocked       bool // see updateBlockedFlows
	hasReleasedRows bool // from awaitingCache, and many are still queued
	blockChangedAt  time.Time
	lastActivityAt  time.Time // when a call last ended, or began with no other in flight
	overdueCount    int       // calls in flight; see markOverdueCalls
	hasTimedOut     bool      // since its last success
	isolatedSince   time.Time // when a row last entered isolated while that was empty
	nextIsolationAt time.Time
	// abandonedIsolations is how often an isolated call has lost its isolation because it took too long.
	abandonedIsolations int
}

// getFlow returns the flow in which r runs on route, and creates it if necessary.
func (e *Engine) getFlow(r *row, route config.Route) *flow {
	b := r.batch
	key := flowKey{
		source:   r.source,
		queue:    e.findQueue(route.Upstream.Name),
		rowModel: r.line.Model,
		modelKey: health.ModelKey{Name: route.UpstreamModel, Endpoint: r.line.URL},
	}
	f := b.flows[key]
	if f == nil {
		f = &flow{flowKey: key, batch: b, model: key.queue.getModelState(key.modelKey)}
		f.health = f.model.health.NewFlow(b.record.Workspace, b.record.Total)
		f.model.flowCount++
		b.flows[key] = f
	}
	f.dependsOnModel = route.Model == r.line.Model && route.Fallback == ""
	return f
}

// countRow updates the counters of f for a row that enters (delta 1) or leaves (delta -1) its state.
func (f *flow) countRow(r *row, delta int) {
	q := f.queue
	f.rowCount += delta
	f.model.rowCount += delta
	f.inlineBytes += delta * r.inlineBytes()
	switch r.state {
	case stateQueued:
		if delta > 0 {
			r.group = f.groups.AddRow(r.prefixKey)
		} else {
			r.group.RemoveRow()
			r.group = nil
		}
		f.queuedRows += delta
		f.queuedBytes += delta * r.size
		f.model.queuedRows += delta
		q.queuedRows += delta
		if !f.isBlocked {
			f.source.waitingRows += delta
			f.source.waitingBytes += delta * r.size
		}
	case stateUndecided:
		f.model.heldRows += delta
	case stateIsolated:
		f.model.heldRows += delta
		q.isolatedRows += delta
	default:
	}
	if !f.isActive {
		f.isActive = true
		q.flows = append(q.flows, f)
		q.moveBehindPeers(len(q.flows) - 1)
	}
}

// peek returns the first retry of f, or else the untried row at untriedIndex.
func (f *flow) peek(untriedIndex int) *row {
	if len(f.retries) > 0 {
		return f.retries[0]
	}
	return f.untried[untriedIndex]
}

// dequeue removes the row that peek returns.
func (f *flow) dequeue(untriedIndex int) *row {
	if len(f.retries) > 0 {
		return popFirst(&f.retries)
	}
	r := f.untried[untriedIndex]
	copy(f.untried[1:], f.untried[:untriedIndex])
	popFirst(&f.untried)
	return r
}

// takeWaitingRows removes and returns every row of f that is neither in backoff nor in flight.
func (f *flow) takeWaitingRows() []*row {
	waiting := slices.Concat(f.undecided, f.isolated, f.retries, f.awaitingCache, f.untried)
	f.awaitingCache = nil
	f.undecided = nil
	f.isolated = nil
	f.retries = nil
	f.untried = nil
	return waiting
}

// findWaitingRow returns a row of f that is neither in backoff nor in flight, preferably a failed one, or nil.
func (f *flow) findWaitingRow() *row {
	for _, rows := range [...][]*row{f.undecided, f.isolated, f.retries, f.untried} {
		if len(rows) > 0 {
			return rows[0]
		}
	}
	return nil
}

// moveBehindPeers moves q.flows[index] behind the other flows of its priority.
func (q *upstreamQueue) moveBehindPeers(index int) {
	flows := q.flows
	priority := flows[index].batch.record.Priority
	for ; index+1 < len(flows) && flows[index+1].batch.record.Priority >= priority; index++ {
		flows[index], flows[index+1] = flows[index+1], flows[index]
	}
	for ; index > 0 && flows[index-1].batch.record.Priority < priority; index-- {
		flows[index], flows[index-1] = flows[index-1], flows[index]
	}
}

// pruneFlows removes the flows with no rows from q.flows, and applies changes of priority.
func (q *upstreamQueue) pruneFlows() {
	q.flows = slices.DeleteFunc(q.flows, func(f *flow) bool {
		f.isActive = f.rowCount > 0 || f.isBlocked
		return !f.isActive
	})
	slices.SortStableFunc(q.flows, func(a, b *flow) int {
		return cmp.Compare(b.batch.record.Priority, a.batch.record.Priority)
	})
}

func popFirst[T any](items *[]*T) *T {
	first := (*items)[0]
	(*items)[0] = nil
	*items = (*items)[1:]
	return first
}

func popLast[T any](items *[]*T) *T {
	lastIndex := len(*items) - 1
	last := (*items)[lastIndex]
	(*items)[lastIndex] = nil
	*items = (*items)[:lastIndex]
	return last
}
