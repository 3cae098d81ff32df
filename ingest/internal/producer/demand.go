package producer

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/syncutil"
)

// demandTTL is how long a demand outlives its executor's absence from the membership.
const demandTTL = 2 * membership.HeartbeatInterval

// demandTracker collects the executors' demands and requeue notices for one upstream.
type demandTracker struct {
	updated syncutil.Signal

	mu               sync.Mutex
	demands          map[string]executorDemand // by executor ID
	requeuedBatchIDs []string
}

type executorDemand struct {
	bus.Demand
	blocked    bus.RowSet // nil if it is empty
	receivedAt time.Time
}

// totalDemand is what all executors together request to be undelivered in ROWS.
type totalDemand struct {
	messageCount, rowsPerMessage int
	// blocked has a set for each executor that requests rows, or for every executor if none does.
	blocked []bus.RowSet
}

// isBlocked reports whether no executor can use the rows of record for model.
func (d totalDemand) isBlocked(record *batch.Record, model string) bool {
	for _, set := range d.blocked {
		if !set.Contains(record.ID, model, cmp.Or(record.Endpoint, rows.DefaultEndpoint)) {
			return false
		}
	}
	return len(d.blocked) > 0
}

func newDemandTracker() *demandTracker {
	return &demandTracker{updated: syncutil.NewSignal(), demands: map[string]executorDemand{}}
}

func (t *demandTracker) recordDemand(demand bus.Demand) {
	t.mu.Lock()
	defer t.mu.Unlock()
	received := executorDemand{Demand: demand, receivedAt: time.Now()}
	if len(demand.Blocked) > 0 {
		received.blocked = bus.NewRowSet(demand.Blocked)
	}
	t.demands[demand.Executor] = received
	t.updated.Notify()
}

func (t *demandTracker) recordRequeue(batchID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requeuedBatchIDs = append(t.requeuedBatchIDs, batchID)
	t.updated.Notify()
}

// takeUpdates returns the current demand, and the batches with rows requeued since
// the last call. The demand is at least one row, so that a lost demand message
// cannot stall the upstream.
func (t *demandTracker) takeUpdates() (total totalDemand, requeuedBatchIDs []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, demand := range t.demands {
		total.messageCount += demand.Messages
		total.rowsPerMessage = max(total.rowsPerMessage, demand.RowsPerMessage)
	}
	for _, demand := range t.demands {
		if demand.Messages == 0 && total.messageCount > 0 {
			continue
		}
		if demand.blocked == nil {
			total.blocked = nil
			break
		}
		total.blocked = append(total.blocked, demand.blocked)
	}
	total.messageCount = max(total.messageCount, 1)
	total.rowsPerMessage = max(total.rowsPerMessage, 1)
	requeuedBatchIDs = t.requeuedBatchIDs
	t.requeuedBatchIDs = nil
	return total, requeuedBatchIDs
}

// expireDemands deletes each demand that is older than demandTTL and whose executor is not in live.
func (t *demandTracker) expireDemands(live []membership.Heartbeat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for executor, demand := range t.demands {
		isLive := slices.ContainsFunc(live, func(h membership.Heartbeat) bool { return h.Executor == executor })
		if !isLive && time.Since(demand.receivedAt) > demandTTL {
			delete(t.demands, executor)
		}
	}
}
