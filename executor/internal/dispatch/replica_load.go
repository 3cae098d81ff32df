package dispatch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/health"
	"github.com/barge/barge/executor/internal/loadsignal"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/translate"
)

// pollTimeout is long, because llama.cpp answers only between steps, and a step on a CPU can take many seconds.
const pollTimeout = time.Minute

// replicaLoad is the limit and the load signal of one replica.
type replicaLoad struct {
	*balancer.Replica
	health *health.Replica
	client *upstreamClient    // for which reader and the settings were made
	reader *loadsignal.Reader // nil if the replica is not polled
	// isSignalLogged is whether the replica had a valid signal when that was last logged.
	isSignalLogged, hasLoggedAbsence bool
}

// syncReplicaLoads makes q.loads match the replicas of q.health, in their order, and the settings of q.client.
func (q *upstreamQueue) syncReplicaLoads() {
	previous := q.loads
	q.loads = nil
	for _, replica := range q.health.Replicas() {
		load := &replicaLoad{Replica: new(balancer.Replica), health: replica}
		if index := slices.IndexFunc(previous, func(l *replicaLoad) bool { return l.health == replica }); index >= 0 {
			load = previous[index]
		}
		if load.client != q.client {
			load.setClient(q.client)
		}
		q.loads = append(q.loads, load)
	}
}

func (l *replicaLoad) setClient(client *upstreamClient) {
	settings := client.settings
	l.client = client
	l.reader = nil
	if source, isSource := client.caller.(LoadSource); isSource && l.health.Endpoint.IsResolved() &&
		mayReportLoad(settings) {
		get := func(ctx context.Context, path string) (int, []byte, error) {
			return source.Get(ctx, l.health.Endpoint, path)
		}
		// Providers use TLS, and few servers that users run do.
		mayBeHosted := settings.Server == "" && !strings.HasPrefix(l.health.Endpoint.BaseURL, "http:")
		l.reader = loadsignal.NewReader(get, mayBeHosted)
	}
	l.Configure(balancer.Settings{IsPolled: l.reader != nil, ReservedCount: settings.ReservedConcurrency})
}

func mayReportLoad(settings *config.Upstream) bool {
	isNamed := settings.Server == translate.ServerVLLM || settings.Server == translate.ServerLlamaCpp
	return isNamed || settings.Server == "" && !settings.IsHosted()
}

// findLoad returns the state of replica, which must be one of q.health's.
func (q *upstreamQueue) findLoad(replica *health.Replica) *replicaLoad {
	return q.loads[slices.IndexFunc(q.loads, func(l *replicaLoad) bool { return l.health == replica })]
}

func (q *upstreamQueue) hasValidSignal(now time.Time) bool {
	return slices.ContainsFunc(q.loads, func(l *replicaLoad) bool { return l.HasValidSignal(now) })
}

// setPeerLoads gives each replica of q the sums of the other executors' states for it.
func (q *upstreamQueue) setPeerLoads(peerStates []membership.ReplicaState, rank int) {
	totals := map[string]balancer.Peers{}
	for _, state := range peerStates {
		total := totals[state.Address]
		total.InFlight += state.Sequences
		total.PeakInFlight += state.PeakSequences
		totals[state.Address] = total
	}
	for _, l := range q.loads {
		peers := totals[l.health.Endpoint.Address()]
		peers.Count = q.executorCount - 1
		peers.Rank = rank
		l.SetPeers(peers)
	}
}

// describeLoad adds l to state. A replica without a limit of its own has an equal share of the controller's.
func (q *upstreamQueue) describeLoad(l *replicaLoad, state *membership.ReplicaState, now time.Time) {
	limit, hasLimit := l.GetLimit(now)
	if !hasLimit {
		limit = max(q.controller.Limit()/len(q.loads), 1)
	}
	state.Limit = min(limit, q.maxConcurrency)
	state.Sequences = l.InFlight()
	state.PeakSequences = l.GetPeakInFlight(now)
	if load, isValid := l.GetLoad(now); isValid {
		state.Load = &membership.ReplicaLoad{Running: load.Running, Waiting: load.Waiting}
	}
	if rate, isKnown := l.GetCacheHitRate(); isKnown {
		state.CacheHitRate = &rate
	}
}

// markProgressingReplicas tells package health which replicas work according to their load signals.
func (q *upstreamQueue) markProgressingReplicas(now time.Time) {
	for _, l := range q.loads {
		l.health.IsProgressing = l.IsProgressing(now)
	}
}

// startPolls reads the load of each replica of q whose poll is due.
func (e *Engine) startPolls(q *upstreamQueue, now time.Time) {
	for _, l := range q.loads {
		isDue, retryAt := l.BeginPoll(now)
		if !isDue {
			e.scheduleDispatch(retryAt)
			continue
		}
		reader := l.reader
		e.workers.Go(func() {
			load, err := readLoad(e.pullCtx, reader)
			e.update(func(now time.Time) {
				l.EndPoll(load, err, now)
				e.logSignalChange(q, l, err, now)
			})
		})
	}
}

func readLoad(ctx context.Context, reader *loadsignal.Reader) (_ loadsignal.Load, err error) {
	defer panics.Recover(&err)
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	return reader.Read(ctx)
}

// logSignalChange does not log pollErr, which may quote a response.
func (e *Engine) logSignalChange(q *upstreamQueue, l *replicaLoad, pollErr error, now time.Time) {
	hasSignal := l.HasValidSignal(now)
	switch {
	case hasSignal != l.isSignalLogged && e.pullCtx.Err() == nil:
		l.isSignalLogged = hasSignal
		e.deps.Log.Debug("the validity of a load signal changed",
			"upstream", q.name, "replica", l.health.Endpoint.Address(), "is_valid", hasSignal)
	case errors.Is(pollErr, loadsignal.ErrNoSignal) && l.client.settings.ReservedConcurrency != nil && !l.hasLoggedAbsence:
		l.hasLoggedAbsence = true
		e.deps.Log.Warn("reserved_concurrency has no effect on a replica that reports no load; set max_concurrency instead",
			"upstream", q.name, "replica", l.health.Endpoint.Address())
	}
}
