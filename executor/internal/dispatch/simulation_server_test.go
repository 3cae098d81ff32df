package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/executor/internal/upstream/driver"
	endpoints "github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
)

const networkLatency = time.Millisecond

// rowID locates a row in a scenario.
type rowID struct{ batch, number int }

// rowLog is what the server has seen of one row.
type rowLog struct{ ownFailureCount, crashCount int }

var simulatedBaseURLs = []string{"http://a.invalid", "http://b.invalid", "http://c.invalid"}

// simulatedServer is a Caller that behaves as a scenario says.
type simulatedServer struct {
	*scenario
	startedAt time.Time

	mu       sync.Mutex
	random   *rand.Rand
	replicas []simulatedReplica
	logs     map[rowID]rowLog

	callCount, peakInFlight int
}

type simulatedReplica struct {
	downUntil time.Time
	tokens    int
	calls     map[chan symptom]bool // each receives the symptom with which the call is ended early
}

func (r *simulatedReplica) failAllCalls(cause symptom) {
	for call := range r.calls {
		call <- cause
	}
	clear(r.calls)
	r.tokens = 0
}

func newSimulatedServer(s *scenario, seed uint64) *simulatedServer {
	server := &simulatedServer{scenario: s, startedAt: time.Now(), random: rand.New(rand.NewPCG(seed, 17))}
	server.logs = map[rowID]rowLog{}
	for range s.replicaCount {
		server.replicas = append(server.replicas, simulatedReplica{calls: map[chan symptom]bool{}})
	}
	return server
}

func (*simulatedServer) Close() {}

func (s *simulatedServer) Control(
	ctx context.Context,
	endpoint discovery.Endpoint,
	request *upstream.Request,
) upstream.ControlOutcome {
	if s.isControlBroken {
		return upstream.ControlOutcome{Outcome: newOutcome(upstream.Succeeded)}
	}
	control := simulatedRow{tokens: 5, latency: 10 * time.Millisecond}
	return upstream.ControlOutcome{Outcome: s.serve(ctx, endpoint, request.UpstreamModel, rowID{}, control)}
}

func (s *simulatedServer) Call(
	ctx context.Context,
	endpoint discovery.Endpoint,
	request *upstream.Request,
) upstream.Outcome {
	fields := gjson.GetManyBytes(request.Body, "batch", "row")
	s.mu.Lock()
	s.callCount++
	s.mu.Unlock()
	if request.Endpoint == endpoints.Embeddings {
		return s.embed(ctx, endpoint, request)
	}
	id := rowID{batch: int(fields[0].Int()), number: int(fields[1].Int())}
	return s.serve(ctx, endpoint, request.UpstreamModel, id, s.batches[id.batch].rows[id.number-1])
}

func (s *simulatedServer) serve(
	ctx context.Context,
	endpoint discovery.Endpoint,
	model string,
	id rowID,
	row simulatedRow,
) upstream.Outcome {
	replica := slices.Index(simulatedBaseURLs, endpoint.BaseURL)
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	startedAt := time.Now()
	time.Sleep(networkLatency)
	failed := make(chan symptom, 1)
	cause := s.startCall(replica, model, row, failed)
	if cause == noSymptom {
		latency := row.latency
		if row.symptom == hang {
			latency = untilTheEnd
		}
		select {
		case cause = <-failed:
		case <-ctx.Done():
			cause = hang
		case <-time.After(latency):
		}
		cause = s.endCall(replica, model, id, row, failed, cause)
	}
	if cause == hang {
		<-ctx.Done()
	}
	time.Sleep(networkLatency)
	if *isTraced {
		fmt.Printf("%9.3f to %9.3f s: replica %d, row %v: %d\n",
			startedAt.Sub(s.startedAt).Seconds(), time.Since(s.startedAt).Seconds(), replica, id, cause)
	}
	outcome := newSymptomOutcome(ctx, cause)
	outcome.RetryAfter = row.retryAfter
	return outcome
}

// startCall returns the symptom of a call that fails at once.
func (s *simulatedServer) startCall(index int, model string, row simulatedRow, failed chan symptom) symptom {
	s.mu.Lock()
	defer s.mu.Unlock()
	replica := &s.replicas[index]
	if time.Now().Before(replica.downUntil) {
		return s.crashSymptom
	}
	if cause := s.findFault(index, model, true); cause != noSymptom {
		return cause
	}
	if s.contextTokens > 0 && replica.tokens+row.tokens > s.contextTokens {
		if s.isContextShared {
			replica.failAllCalls(s.overloadSymptom)
		}
		return s.overloadSymptom
	}
	replica.tokens += row.tokens
	replica.calls[failed] = true
	s.peakInFlight = max(s.peakInFlight, len(replica.calls))
	return noSymptom
}

func (s *simulatedServer) endCall(
	index int,
	model string,
	id rowID,
	row simulatedRow,
	failed chan symptom,
	cause symptom,
) symptom {
	s.mu.Lock()
	defer s.mu.Unlock()
	replica := &s.replicas[index]
	if !replica.calls[failed] {
		if cause == noSymptom {
			cause = <-failed
		}
		return cause
	}
	delete(replica.calls, failed)
	replica.tokens -= row.tokens
	log := s.logs[id]
	defer func() { s.logs[id] = log }()
	switch fault := s.findFault(index, model, false); {
	case row.isPoison:
		log.crashCount++
		replica.downUntil = time.Now().Add(s.restartTime)
		cause = cmp.Or(s.killSymptom, connectionReset)
		replica.failAllCalls(cause)
		return cause
	case fault == connectionRefused:
		return connectionReset
	case fault != noSymptom:
		return fault
	case row.symptom != noSymptom:
		log.ownFailureCount++
	}
	return row.symptom
}

// findFault returns the symptom of the fault that a call meets now. A random fault strikes only a call's start.
func (s *simulatedServer) findFault(replica int, model string, isStart bool) symptom {
	elapsed := time.Since(s.startedAt)
	for _, fault := range s.faults {
		isInScope := (fault.replica < 0 || fault.replica == replica) && (fault.model == "" || fault.model == model)
		if isInScope && elapsed >= fault.start && elapsed < fault.end &&
			(fault.rate == 1 || isStart && s.random.Float64() < fault.rate) {
			return fault.symptom
		}
	}
	return noSymptom
}

func newSymptomOutcome(ctx context.Context, cause symptom) upstream.Outcome {
	switch {
	case cause == noSymptom:
		return newOutcome(upstream.Succeeded)
	case cause == connectionReset:
		return newOutcome(upstream.ConnectionLost)
	case cause == connectionRefused:
		return newOutcome(upstream.Unreachable)
	case cause == hang && ctx.Err() == context.DeadlineExceeded:
		return newOutcome(upstream.TimedOut)
	case cause == hang:
		return newOutcome(upstream.Aborted)
	}
	status := int(cause)
	return upstream.Outcome{
		Kind:     new(driver.Base).ClassifyFailure(driver.Failure{Status: status}),
		Response: result.Response{Status: status, Body: []byte("{}")},
		Cause:    result.Error{Code: fmt.Sprint("http_", status), Message: "an error that is in no list"},
	}
}
