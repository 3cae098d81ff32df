// Package membership tracks the live executors through their heartbeats.
package membership

import (
	"slices"
	"sync"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/syncutil"
)

const (
	// HeartbeatInterval is how often an executor publishes a heartbeat when nothing changes.
	HeartbeatInterval = time.Second
	heartbeatTTL      = 5 * HeartbeatInterval
	// silentExecutorTTL is how long an expired heartbeat is retained. It exceeds a NATS election plus a reconnect.
	silentExecutorTTL = 15 * HeartbeatInterval
)

// UpstreamState is one executor's view of one upstream.
type UpstreamState struct {
	Limit    int     `json:"limit"`
	InFlight int     `json:"in_flight"`
	Rate     float64 `json:"rate"` // successful calls per second
	// Suspension is set while every model in use is suspended, or calls are in flight and none ends.
	Suspension      *batch.Suspension `json:"hold,omitzero"`
	SuspendedModels []ModelSuspension `json:"suspended_models,omitzero"`
	HasConnected    bool              `json:"has_connected,omitzero"` // see health.Monitor.HasConnected
	LastResponseAt  time.Time         `json:"answered_at,omitzero"`   // see health.Monitor.LastResponseAt
	Replicas        []ReplicaState    `json:"replicas,omitzero"`
}

// ModelSuspension is the suspension of one model on one endpoint.
type ModelSuspension struct {
	Name     string `json:"name"` // as the upstream knows it
	Endpoint string `json:"endpoint"`
	batch.Suspension
}

// BatchWait is why the rows of one batch make no progress while their upstream works.
type BatchWait struct {
	batch.Suspension
	Upstream string `json:"upstream"`
}

// BatchActivity counts the buffered rows of one batch on one executor.
type BatchActivity struct {
	InFlight int        `json:"in_flight"`
	Unstored int        `json:"unstored"` // finished rows whose results are not stored yet
	Waiting  int        `json:"waiting"`  // rows that are queued or in backoff
	Wait     *BatchWait `json:"wait,omitzero"`
}

// Heartbeat is an executor's state. It is published every HeartbeatInterval, when a suspension begins or ends, when
// a stopped batch has drained, and after a message on HeartbeatRequests.
type Heartbeat struct {
	Executor string `json:"executor"`
	Stopped  bool   `json:"gone,omitzero"` // set in the final heartbeat
	// Revision is the catalog's, read before Batches was: a batch that had
	// stopped by then, with nothing in flight or unstored here, is drained.
	Revision  uint64                   `json:"revision"`
	Upstreams map[string]UpstreamState `json:"upstreams"`
	Batches   map[string]BatchActivity `json:"batches"`
	// InFlightRows lists, by batch, the rows that are in flight or unstored here.
	InFlightRows map[string][]int `json:"paying,omitzero"`
}

// The executors' topics. An executor replies to a message on HeartbeatRequests with its Heartbeat, and with a
// bus.Demand for each upstream.
var (
	Heartbeats        = natsutil.Topic[Heartbeat]{Subject: bus.SubjectPrefix + "executors.presence"}
	HeartbeatRequests = natsutil.Topic[struct{}]{Subject: bus.SubjectPrefix + "executors.roll-call"}
)

// Tracker holds the latest heartbeat of each executor. It is safe for concurrent use.
type Tracker struct {
	discoveryEndsAt time.Time
	received        syncutil.Broadcast
	isConnected     func() bool

	mu             sync.Mutex
	heartbeats     map[string]receivedHeartbeat
	disconnectedAt time.Time // when MayHoldResults last saw no connection
}

type receivedHeartbeat struct {
	Heartbeat
	receivedAt time.Time
}

// Open returns a Tracker that receives heartbeats until the connection of client is closed.
func Open(client *natsutil.Client) (*Tracker, error) {
	tracker := &Tracker{
		heartbeats:      map[string]receivedHeartbeat{},
		discoveryEndsAt: time.Now(),
		isConnected:     client.Conn.IsConnected,
	}
	if !client.Embedded {
		tracker.discoveryEndsAt = tracker.discoveryEndsAt.Add(2 * HeartbeatInterval)
	}
	if _, err := Heartbeats.Subscribe(client, tracker.recordHeartbeat); err != nil {
		return nil, err
	}
	HeartbeatRequests.Publish(client, struct{}{})
	return tracker, nil
}

func (t *Tracker) recordHeartbeat(heartbeat Heartbeat) {
	t.mu.Lock()
	if heartbeat.Stopped {
		delete(t.heartbeats, heartbeat.Executor)
	} else {
		t.heartbeats[heartbeat.Executor] = receivedHeartbeat{Heartbeat: heartbeat, receivedAt: time.Now()}
	}
	t.mu.Unlock()
	t.received.Notify()
}

// LiveExecutors returns the heartbeats that are at most heartbeatTTL old, one for each executor.
func (t *Tracker) LiveExecutors() []Heartbeat {
	t.mu.Lock()
	defer t.mu.Unlock()
	live := make([]Heartbeat, 0, len(t.heartbeats))
	for id, entry := range t.heartbeats {
		age := time.Since(entry.receivedAt)
		if age > silentExecutorTTL {
			delete(t.heartbeats, id)
		} else if age <= heartbeatTTL {
			live = append(live, entry.Heartbeat)
		}
	}
	return live
}

// MayHoldResults reports whether an executor that is no longer live may still store a result of batchID. That is the
// case if its last heartbeat had rows in flight or unstored, or if this process was disconnected within heartbeatTTL.
func (t *Tracker) MayHoldResults(batchID string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isConnected() {
		t.disconnectedAt = time.Now()
	}
	if time.Since(t.disconnectedAt) < heartbeatTTL {
		return true
	}
	for _, entry := range t.heartbeats {
		activity := entry.Batches[batchID]
		age := time.Since(entry.receivedAt)
		if activity.InFlight+activity.Unstored > 0 && age > heartbeatTTL && age <= silentExecutorTTL {
			return true
		}
	}
	return false
}

// IsInFlightElsewhere returns a predicate for the rows of batchID that are in flight or unstored on a live executor
// other than executorID. NATS redelivers such a row after an election that exceeds ack_wait, and the producer
// republishes it if ROWS was lost.
func (t *Tracker) IsInFlightElsewhere(executorID, batchID string) func(row int) bool {
	var rowLists [][]int
	for _, heartbeat := range t.LiveExecutors() {
		if rowNumbers := heartbeat.InFlightRows[batchID]; rowNumbers != nil && heartbeat.Executor != executorID {
			rowLists = append(rowLists, rowNumbers)
		}
	}
	return func(row int) bool {
		return slices.ContainsFunc(rowLists, func(rowNumbers []int) bool { return slices.Contains(rowNumbers, row) })
	}
}

// IsDiscoveryComplete reports whether every executor has had time to send a heartbeat since Open.
func (t *Tracker) IsDiscoveryComplete() bool { return !time.Now().Before(t.discoveryEndsAt) }

// HeartbeatReceived returns a channel that is closed when the next heartbeat arrives.
func (t *Tracker) HeartbeatReceived() <-chan struct{} { return t.received.Next() }
