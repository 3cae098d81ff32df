// Package dispatch queues the rows of proxy mode and admits their calls.
//
//	pull.go ─▶ receive.go ─▶ route.go ─▶ admission.go ─▶ call.go ─▶ group_commit.go
//	                            ▲       flow                │        stores, then acks
//	                            └──── retry or fallback ────┘
//
// Limits count calls. Attempts and results count rows. Packages concurrency and ratelimit set the limits, health and
// retrypolicy decide on retries, and resultwriter builds and stores the results. control_request.go and isolation.go
// gather the evidence that health asks for. slow_calls.go and backpressure.go keep one flow from stalling the others.
//
// Engine.mu guards every upstreamQueue, flow, batchState, row and call. That makes the start of a call atomic with the
// check that its batch is runnable, and with the heartbeat from which other services learn that a batch has drained.
// Nothing waits for the network while holding it.
package dispatch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/schema"
	"github.com/barge/barge/shared/syncutil"
	"github.com/barge/barge/shared/telemetry"
)

const (
	// shutdownStoreTimeout is how long a shutdown retries unstored results after it has aborted the calls.
	shutdownStoreTimeout = 10 * time.Second
	// natsRetryDelay separates the attempts of a NATS operation.
	natsRetryDelay = 250 * time.Millisecond
)

// Engine runs the proxy-mode rows of one executor.
type Engine struct {
	deps    Dependencies
	schemas schema.Cache

	// A shutdown cancels these contexts in order.
	pullCtx, callCtx, storeCtx context.Context
	pullLoops, workers         sync.WaitGroup
	idleWorkerInput            chan *call
	idleWorkerCount            atomic.Int32

	heartbeatDue  syncutil.Signal
	requeueDue    syncutil.Signal
	bufferEmptied syncutil.Signal // bufferedRows or writerCount has reached zero

	mu              sync.Mutex
	cfg             *config.Config // the configuration that queues reflect
	queues          []*upstreamQueue
	batches         map[string]*batchState
	budgets         map[string]*workspaceBudget // by workspace
	bufferedRows    int
	writerCount     int         // of running writeResults
	freeCalls       []*call     // ended calls, for reuse
	pendingRequeues []*delivery // to be acked by runRequeueLoop
	dispatchTimer   *time.Timer
	nextDispatchAt  time.Time // zero if dispatchTimer is not set
	isDraining      bool
	storageFailure  *batch.Suspension // why results cannot be stored, or nil
}

// New returns an Engine that has not started.
func New(deps Dependencies) *Engine {
	return &Engine{
		deps:            deps,
		batches:         map[string]*batchState{},
		budgets:         map[string]*workspaceBudget{},
		idleWorkerInput: make(chan *call),
		heartbeatDue:    syncutil.NewSignal(),
		requeueDue:      syncutil.NewSignal(),
		bufferEmptied:   syncutil.NewSignal(),
	}
}

// Run calls ready once it pulls rows. When ctx is cancelled it naks the waiting rows, gives the calls in flight
// shutdown_grace to end, stores their results and returns.
func (e *Engine) Run(ctx context.Context, ready func()) error {
	pullCtx, cancelPulls := context.WithCancel(ctx)
	defer cancelPulls()
	callCtx, cancelCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCalls()
	storeCtx, cancelStores := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelStores()
	e.pullCtx = pullCtx
	e.callCtx = callCtx
	e.storeCtx = storeCtx
	e.dispatchTimer = time.AfterFunc(time.Hour, e.onDispatchTimer)
	defer e.dispatchTimer.Stop()

	heartbeatRequested := syncutil.NewSignal()
	unsubscribe, err := e.deps.Peers.SubscribeHeartbeatRequests(heartbeatRequested.Notify)
	if err != nil {
		return err
	}
	defer unsubscribe()
	changes := e.deps.Catalog.Subscribe()
	defer changes.Close()
	e.joinPeers(changes)
	stopObserving := e.deps.Telemetry.Observe(e.observeQueues, telemetry.Limit, telemetry.InFlight, telemetry.Suspended)
	defer stopObserving()
	var loops sync.WaitGroup
	loops.Go(func() { e.runControlLoop(changes, heartbeatRequested) })
	loops.Go(e.extendAckDeadlines)
	loops.Go(e.runRequeueLoop)
	ready()

	<-ctx.Done()
	e.startDraining()
	if !e.waitUntilEmpty(e.deps.Config.Get().Execution.ShutdownGrace) {
		cancelCalls()
		if !e.waitUntilEmpty(shutdownStoreTimeout) {
			e.deps.Log.Error("stopping with unstored results; their rows will run again", "timeout", shutdownStoreTimeout)
		}
	}
	cancelStores()
	e.workers.Wait()
	loops.Wait()
	for _, q := range e.queues {
		q.client.caller.Close()
	}
	return nil
}

// startDraining naks every waiting row. It first waits for the pull loops, because NATS would redeliver the rows to
// an open pull.
func (e *Engine) startDraining() {
	e.mu.Lock()
	e.isDraining = true
	e.mu.Unlock()
	e.pullLoops.Wait()
	e.update(e.rerouteWaitingRows)
}

// waitUntilEmpty reports whether the last row was released and the last charge stored within timeout.
func (e *Engine) waitUntilEmpty(timeout time.Duration) bool {
	timedOut := time.After(timeout)
	for {
		e.mu.Lock()
		isEmpty := e.bufferedRows == 0 && e.writerCount == 0
		e.mu.Unlock()
		if isEmpty {
			return true
		}
		select {
		case <-e.bufferEmptied:
		case <-timedOut:
			return false
		}
	}
}

// update runs change under e.mu, and then starts every call that the limits allow.
func (e *Engine) update(change func(now time.Time)) {
	var buffer [8]*call
	e.mu.Lock()
	now := time.Now()
	change(now)
	admitted := e.admitCalls(now, buffer[:0])
	e.mu.Unlock()
	e.launchCalls(admitted)
}

// scheduleDispatch makes admitCalls run no later than deadline. A zero deadline is ignored.
func (e *Engine) scheduleDispatch(deadline time.Time) {
	if !deadline.IsZero() && (e.nextDispatchAt.IsZero() || deadline.Before(e.nextDispatchAt)) {
		e.nextDispatchAt = deadline
		e.dispatchTimer.Reset(time.Until(deadline))
	}
}

func (e *Engine) onDispatchTimer() {
	e.update(func(time.Time) { e.nextDispatchAt = time.Time{} })
}
