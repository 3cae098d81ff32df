package dispatch

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed of the simulation")
	seedCount = flag.Uint64("seeds", 8, "how many seeds the simulation runs")
	isTraced  = flag.Bool("trace-calls", false, "print every call of the simulation")
)

const (
	maxAttempts         = 5
	maxThrottledCalls   = 20
	healthyBatchTimeout = 15 * time.Second
)

// TestSimulation runs the engine against random mixes of faults. A seed fixes the scenario, but not the jitter of
// retries or the order of simultaneous calls.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		s := generateScenario(seed)
		if violations := simulate(t, s, seed).violations; len(violations) > 0 {
			t.Errorf("seed %d: %s\n%s", seed, strings.Join(violations[:min(len(violations), 3)], "; "), s)
		}
	}
}

func TestSimulationDetectsControlRequestThatAlwaysSucceeds(t *testing.T) {
	s := newScenario(20, simulatedRow{})
	s.faults = []serverFault{{end: longFaultTime, replica: -1, symptom: 477, rate: 1}}
	assertNoViolations(t, s)
	s.isControlBroken = true
	if violations := simulate(t, s, 1).violations; len(violations) != 20 {
		t.Errorf("with the bug: %v, expected a dead letter for each row", violations)
	}
}

type simulationResult struct {
	violations              []string      // of the properties that every scenario must have
	callCount, peakInFlight int           // without control requests
	duration                time.Duration // of the first batch
}

// simulate runs s with default settings.
func simulate(t *testing.T, s *scenario, seed uint64) (actual simulationResult) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config.Default()
		baseURLs := simulatedBaseURLs[:s.replicaCount]
		cfg.Upstreams["main"] = config.NewUpstream("main", config.TypeOpenAI, baseURLs...)
		cfg.Upstreams["main"].Timeout = s.timeout
		cfg.Upstreams["main"].MaxAttempts = cmp.Or(s.maxAttempts, maxAttempts)
		cfg.Upstreams["main"].RequestsPerMinute = s.requestsPerMinute
		cfg.Upstreams["main"].EmbeddingBatchSize = cmp.Or(s.embeddingBatchSize, cfg.Upstreams["main"].EmbeddingBatchSize)
		cfg.Models = []config.Model{{Name: "*", Upstream: "main"}}
		server := newSimulatedServer(s, seed)
		services := newSimulatedServices(s)
		engine := New(Dependencies{
			Buffers:        buffer.NewPool(cfg.Limits.BufferBytes),
			Budgets:        noBudgets{},
			IsOnlyExecutor: true,
			Config:         config.NewLive(cfg),
			Log:            slog.New(slog.DiscardHandler),
			Rows:           services,
			Results:        services,
			Catalog:        services,
			Peers:          &fakePeers{heartbeats: map[string]membership.Heartbeat{}},
			HasDiskSpace:   func(int) bool { return true },
			CheckDisk:      func() error { return nil },
			NewCaller:      func(*config.Upstream, int64) Caller { return server },
		})
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- engine.Run(ctx, func() {}) }()
		for deadline := time.Now().Add(s.getTimeLimit()); !services.hasAllResults() && time.Now().Before(deadline); {
			time.Sleep(time.Second)
		}
		actual.violations = findViolations(server, services)
		cancel()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		actual.callCount = server.callCount
		actual.peakInFlight = server.peakInFlight
		actual.duration = services.endedAfter[0]
	})
	return actual
}

// getTimeLimit returns the time within which every row must have its result.
func (s *scenario) getTimeLimit() time.Duration {
	limit := longFaultTime + 3*time.Minute
	for _, b := range s.batches {
		for _, r := range b.rows {
			switch r.symptom {
			case hang: // ten at a time, for every attempt
				limit += s.timeout
			case http.StatusTooManyRequests: // it may be a real rate limit, so the calls are paced
				limit += maxThrottledCalls * time.Second
			default:
				limit += 2 * r.latency
			}
		}
		if slices.ContainsFunc(b.rows, func(r simulatedRow) bool { return r.symptom == hang }) {
			limit += 2 * maxAttempts * s.timeout
		}
	}
	hasPoison := s.hasRow(func(r simulatedRow) bool { return r.isPoison })
	if hasPoison || s.contextTokens > 0 ||
		slices.ContainsFunc(s.faults, func(fault serverFault) bool { return fault.rate < 1 }) {
		limit *= 5 // the concurrency may be 1
	}
	return limit
}

func findViolations(server *simulatedServer, services *simulatedServices) (violations []string) {
	server.mu.Lock()
	defer server.mu.Unlock()
	services.mu.Lock()
	defer services.mu.Unlock()
	// A failure that coincides with a fault of the server is not held against its row.
	isServerHealthy := len(server.faults) == 0 && !server.isHealthyBatchAffected
	for index, b := range server.batches {
		for i, r := range b.rows {
			id := rowID{batch: index, number: i + 1}
			stored, hasResult := services.results[id]
			log := server.logs[id]
			var problem string
			switch {
			case !hasResult:
				problem = fmt.Sprintf("has no result after %s", time.Since(services.startedAt))
			case stored.Failed && !r.isBad():
				problem = "is good, but a dead letter with " + stored.Cause.Code
			case log.crashCount > server.getMaxCrashes() && len(server.faults) == 0:
				problem = fmt.Sprintf("crashed its server %d times", log.crashCount)
			case isServerHealthy && log.ownFailureCount > r.getMaxCalls():
				problem = fmt.Sprintf("failed %d times", log.ownFailureCount)
			default:
				continue
			}
			violations = append(violations, fmt.Sprintf("row %d of batch %d %s", id.number, index, problem))
		}
	}
	if duration := services.endedAfter[0]; duration > healthyBatchTimeout && !server.isHealthyBatchAffected {
		violations = append(violations, fmt.Sprintf("the healthy batch took %s", duration))
	}
	return violations
}

func (s *scenario) getMaxCrashes() int {
	maxCrashes := cmp.Or(s.maxAttempts, maxAttempts) + 1
	if s.killSymptom == http.StatusServiceUnavailable && s.replicaCount > 1 {
		return 2 * maxCrashes // until a call is rejected at once, these look like replicas at capacity
	}
	return maxCrashes
}

func (r simulatedRow) getMaxCalls() int {
	switch r.symptom {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, 529: // these cost no attempts
		return 1000
	default:
		return maxAttempts
	}
}
