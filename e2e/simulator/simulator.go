// Package simulator serves a model of continuous batching over HTTP, in real time, with the load signal of vLLM,
// SGLang or llama.cpp. Package gpumodel has the model and its parameters.
package simulator

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/barge/barge/internal/gpumodel"
)

// Options configures a Replica.
type Options struct {
	// Addr is where to listen. The default is a free loopback port.
	Addr          string
	Parameters    gpumodel.Parameters
	OutputLengths gpumodel.OutputLengths
	Signal        Signal
}

// Replica is a running simulated server.
type Replica struct {
	// Origin is its scheme, host and port, and URL is Origin plus "/v1".
	Origin, URL string

	options Options
	server  *http.Server

	mu         sync.Mutex
	engine     *gpumodel.Engine
	stepEndsAt time.Time // zero while the engine is idle
	stepTimer  *time.Timer
	peakCalls  int
	pollCount  int
}

// Statistics is a Replica's load and totals.
type Statistics struct {
	gpumodel.Statistics
	// PeakCalls is the highest number of running and waiting requests.
	PeakCalls int
	// PollCount counts the GET requests, on any path.
	PollCount int
}

// Listen starts a Replica, which the caller must Close.
func Listen(options Options) (*Replica, error) {
	listener, err := net.Listen("tcp", cmp.Or(options.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("start the simulator: %w", err)
	}
	origin := "http://" + listener.Addr().String()
	r := &Replica{Origin: origin, URL: origin + "/v1", options: options, engine: gpumodel.NewEngine(options.Parameters)}
	r.stepTimer = time.AfterFunc(0, func() { r.updateEngine(func() {}) })
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", r.serveChat)
	routes.HandleFunc("GET /", r.serveSignal)
	r.server = &http.Server{Handler: routes}
	go r.server.Serve(listener) //nolint:errcheck // it only returns once closed
	return r, nil
}

// Close stops listening and aborts the calls in flight.
func (r *Replica) Close() { _ = r.server.Close() }

// GetStatistics returns the current load and totals.
func (r *Replica) GetStatistics() (statistics Statistics) {
	r.updateEngine(func() {
		statistics = Statistics{Statistics: r.engine.GetStatistics(), PeakCalls: r.peakCalls, PollCount: r.pollCount}
	})
	return statistics
}

// updateEngine runs the steps that are due, and then change. Each step begins at the computed end of its predecessor,
// so a late timer delays responses but does not slow the engine.
func (r *Replica) updateEngine(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for !r.stepEndsAt.IsZero() && !r.stepEndsAt.After(now) {
		r.engine.EndStep()
		r.beginStep(r.stepEndsAt)
	}
	change()
	if r.stepEndsAt.IsZero() {
		r.beginStep(now)
	}
	if !r.stepEndsAt.IsZero() {
		r.stepTimer.Reset(r.stepEndsAt.Sub(now))
	}
	load := r.engine.GetStatistics()
	r.peakCalls = max(r.peakCalls, load.RunningCount+load.WaitingCount)
}

func (r *Replica) beginStep(start time.Time) {
	r.stepEndsAt = time.Time{}
	if r.engine.IsBusy() {
		r.stepEndsAt = start.Add(r.engine.BeginStep())
	}
}
