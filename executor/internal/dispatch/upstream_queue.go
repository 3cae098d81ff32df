package dispatch

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/concurrency"
	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/ratelimit"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/syncutil"
)

// upstreamQueue is the flows, the limiters and the health of one upstream on this executor.
type upstreamQueue struct {
	name       string
	client     *upstreamClient
	isRemoved  bool // from the configuration
	cancelPull context.CancelFunc
	buffers    *buffer.Pool

	controller     *concurrency.Controller
	rateLimiter    ratelimit.Limiter
	maxConcurrency int // this executor's share of max_concurrency
	executorCount  int

	discovery discoveryState
	activity  activityState

	health        *health.Monitor
	models        map[health.ModelKey]*modelState
	watchedModels []*modelState
	stall         stallDetector

	loads         []*replicaLoad // one for each replica of health
	fittest       []*replicaLoad // see listFittestReplicas
	rotation      int
	pinnedRows    int       // see assignRow
	idleSlotSince time.Time // since when a slot has been free, with no row for it and none arriving; or zero

	// The rows that run on this upstream, including those that fell back to it.
	flows           []*flow // in the order of their next turns
	hasBlockedFlow  bool
	queuedRows      int
	isolatedRows    int
	unstoredRows    int
	isolation       *isolation // the current one, or nil
	nextIsolationAt time.Time

	calls            []*call // in flight
	controlsInFlight int
	overdueCount     int // of calls
	exemptCount      int // of those, the ones that controller has admitted
	extraCallCount   int
	lastCallNumber   uint64
	rowsPerCall      int     // the most that would fill the next call of a flow; at least 1
	meanRowsPerCall  float64 // of recent successful calls

	// The rows whose source is this queue, wherever they run.
	bufferedRows              int
	bufferedBytes             int // without large rows
	largeRowBytes             int
	waitingRows, waitingBytes int // loading, or queued in a flow that is not blocked
	deferredRows              map[*batchState][]*row
	startRate                 startRate
	oversizeMessageRows       int            // the mean rows of the latest messages, if more than were requested
	fallbackTarget            *upstreamQueue // where a row has lately fallen back to, or nil
	hasBlockChanged           bool           // since publishBlockedRows
	hasOtherWork              bool           // there may be rows to pull that are not blocked

	isPullIdle     bool // the pull loop waits for prefetchSignal
	prefetchSignal syncutil.Signal
	lastDemand     bus.Demand
}

func (e *Engine) newUpstreamQueue(name string) *upstreamQueue {
	return &upstreamQueue{
		name:            name,
		buffers:         e.deps.Buffers,
		health:          health.NewMonitor(),
		models:          map[health.ModelKey]*modelState{},
		deferredRows:    map[*batchState][]*row{},
		hasOtherWork:    true,
		rowsPerCall:     1,
		meanRowsPerCall: 1,
		prefetchSignal:  syncutil.NewSignal(),
		lastDemand:      bus.Demand{Executor: e.deps.ExecutorID, Upstream: name},
	}
}

// upstreamClient is the part of an upstreamQueue that a reload replaces.
type upstreamClient struct {
	settings         *config.Upstream
	maxResponseBytes int64
	caller           Caller
	metrics          *upstreamMetrics
}

func (e *Engine) findQueue(upstreamName string) *upstreamQueue {
	for _, q := range e.queues {
		if q.name == upstreamName {
			return q
		}
	}
	return nil
}

// applyConfig adds, updates and removes queues to match cfg. Calls in flight continue.
func (e *Engine) applyConfig(cfg *config.Config, now time.Time) {
	if cfg == e.cfg || e.isDraining {
		return
	}
	e.cfg = cfg
	for _, q := range e.queues {
		if cfg.Upstreams[q.name] == nil && !q.isRemoved {
			q.isRemoved = true
			q.cancelPull()
			q.discovery.stop()
		}
	}
	e.queues = slices.DeleteFunc(e.queues, func(q *upstreamQueue) bool {
		return q.isRemoved && q.bufferedRows+len(q.flows) == 0
	})
	for name, settings := range cfg.Upstreams {
		q := e.findQueue(name)
		needsPullLoop := q == nil || q.isRemoved
		if q == nil {
			q = e.newUpstreamQueue(name)
			e.queues = append(e.queues, q)
		}
		e.updateClient(q, settings, cfg.Limits.ResponseBytes, now)
		e.updateDiscovery(q, now)
		e.applyActiveHours(q, now)
		if needsPullLoop {
			ctx, cancel := context.WithCancel(e.pullCtx)
			q.isRemoved = false
			q.cancelPull = cancel
			e.pullLoops.Go(func() { e.runPullLoop(ctx, q) })
		}
	}
	e.partitionLimits(now)
	e.rerouteWaitingRows(now)
}

// updateClient replaces q.client if settings or maxResponseBytes has changed.
func (e *Engine) updateClient(q *upstreamQueue, settings *config.Upstream, maxResponseBytes int64, now time.Time) {
	old := q.client
	if old != nil && old.maxResponseBytes == maxResponseBytes && reflect.DeepEqual(old.settings, settings) {
		return
	}
	q.client = &upstreamClient{
		settings:         settings,
		maxResponseBytes: maxResponseBytes,
		caller:           e.deps.NewCaller(settings, maxResponseBytes),
		metrics:          newUpstreamMetrics(e.deps.Telemetry, settings),
	}
	if old == nil || old.settings.Timeout != settings.Timeout || !slices.Equal(old.settings.BaseURLs, settings.BaseURLs) {
		q.controller = concurrency.New(settings.ConcurrencyCeiling(len(settings.BaseURLs)), settings.Timeout)
		q.exemptCount = 0
	}
	q.activity.period = config.ActivePeriod{} // active_hours may have changed
	q.syncReplicaLoads()
	if old != nil {
		old.caller.Close()
		q.health.Reset(now) // the change, such as a new api_key, may have fixed an outage
	}
}
