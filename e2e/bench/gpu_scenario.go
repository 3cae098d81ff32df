package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/simulator"
	"github.com/barge/barge/internal/gpumodel"
)

// A gpuScenario is a batch on simulated replicas. Barge and the tuned script each run it on replicas of their own.
type gpuScenario struct {
	prompts      promptSet
	outputTokens float64 // the mean
	signal       simulator.Signal
	// speeds has each replica's speed, as a multiple of the default. nil is one replica at the default speed.
	speeds []float64
	// changeServer modifies the default parameters of each replica. It may be nil.
	changeServer  func(*gpumodel.Parameters)
	executorCount int // in processes of their own; 0 is a single process
	hasLiveClient bool
}

func (s gpuScenario) run(t *trial) {
	workload := gpumodel.Workload{OutputLengths: gpumodel.OutputLengths{Mean: s.outputTokens, Sigma: 0.6}}
	if s.speeds == nil {
		s.speeds = []float64{1}
	}
	for _, speed := range s.speeds {
		parameters := gpumodel.NewParameters()
		if s.changeServer != nil {
			s.changeServer(&parameters)
		}
		workload.Replicas = append(workload.Replicas, parameters.ScaleSpeed(speed*t.gpuSpeed))
	}
	in := s.prompts.generateInput("gpu")
	calls := parseCalls(in)
	for _, c := range calls {
		workload.Prompts = append(workload.Prompts, simulator.ParsePrompt(c.body))
	}
	concurrency, _ := workload.TuneScript()

	scriptFleet := t.startFleet(workload, s.signal)
	var scriptElapsed time.Duration
	var scriptFirstTokens []time.Duration
	var script sync.WaitGroup
	script.Go(func() {
		stopLiveClient := s.startLiveClient(t, scriptFleet)
		scriptElapsed = t.timeScript(scriptFleet.listOrigins(), concurrency, calls, func(int) io.Writer { return io.Discard })
		scriptFirstTokens = stopLiveClient()
	})
	defer script.Wait()

	bargeFleet := t.startFleet(workload, s.signal)
	t.startServerOn(bargeFleet.listOrigins(), s.executorCount)
	r := t.newBatchRun(in)
	stopLiveClient := s.startLiveClient(t, bargeFleet)
	elapsed := r.run()
	firstTokens := stopLiveClient()
	r.checkCompleted()
	script.Wait()

	t.reportWithBaseline("rows/s", perSecond(len(calls), elapsed), perSecond(len(calls), scriptElapsed))
	t.report("the script's calls for each replica", float64(concurrency))
	if s.prompts.documentCount > 0 {
		t.reportWithBaseline("% of prompt tokens cached", bargeFleet.getPercentCached(), scriptFleet.getPercentCached())
	}
	if s.hasLiveClient {
		t.reportWithBaseline("other client's first token, p95 ms",
			toMillis(getPercentile(firstTokens, 95)), toMillis(getPercentile(scriptFirstTokens, 95)))
	}
}

func (s gpuScenario) startLiveClient(t *trial, replicas fleet) (stop func() []time.Duration) {
	if !s.hasLiveClient {
		return func() []time.Duration { return nil }
	}
	return t.startLiveClient(replicas[0].Origin, time.Duration(float64(500*time.Millisecond)/t.gpuSpeed), 100)
}

// startServerOn starts Barge on its defaults, with the servers at origins as the replicas of one upstream.
func (t *trial) startServerOn(origins []string, executorCount int) {
	var baseURLs []string
	for _, origin := range origins {
		baseURLs = append(baseURLs, origin+"/v1")
	}
	list, _ := json.Marshal(baseURLs) // strings always encode
	options := harness.Options{Config: fmt.Sprintf("upstreams: {gpu: {base_url: %s}}", list)}
	if executorCount == 0 {
		t.startServer(options)
		return
	}
	natsURL := harness.StartNATS(t).ClientURL()
	options.Args = []string{"--nats", natsURL, "--services", "gateway,ingest,scheduler,notifier"}
	t.startServer(options)
	options.Args = []string{"--nats", natsURL, "--services", "executor"}
	for range executorCount {
		harness.Serve(t, options)
	}
}

// timeScript sends calls in order, with concurrency of them in flight on each of origins.
func (t *trial) timeScript(
	origins []string,
	concurrency int,
	calls []call,
	getOutput func(index int) io.Writer,
) time.Duration {
	var clients []directClient
	for _, origin := range origins {
		clients = append(clients, newDirectClient(t, origin, concurrency))
	}
	var sentCount atomic.Int64
	workerCount := concurrency * len(clients)
	start := time.Now()
	t.runParallel(workerCount, workerCount, func(worker int) {
		for index := int(sentCount.Add(1)) - 1; index < len(calls); index = int(sentCount.Add(1)) - 1 {
			clients[worker%len(clients)].post(calls[index], getOutput(index))
		}
	})
	return time.Since(start)
}

// A fleet is the simulated replicas of one upstream.
type fleet []*simulator.Replica

func (t *trial) startFleet(workload gpumodel.Workload, signal simulator.Signal) (replicas fleet) {
	for _, parameters := range workload.Replicas {
		options := simulator.Options{Parameters: parameters, OutputLengths: workload.OutputLengths, Signal: signal}
		replica, err := simulator.Listen(options)
		t.requireNoError(err)
		t.Cleanup(replica.Close)
		replicas = append(replicas, replica)
	}
	return replicas
}

func (f fleet) listOrigins() (origins []string) {
	for _, replica := range f {
		origins = append(origins, replica.Origin)
	}
	return origins
}

func (f fleet) getPercentCached() float64 {
	var cachedTokens, promptTokens int
	for _, replica := range f {
		statistics := replica.GetStatistics()
		cachedTokens += statistics.CachedTokens
		promptTokens += statistics.PromptTokens
	}
	return 100 * float64(cachedTokens) / float64(cmp.Or(promptTokens, 1))
}

func getPercentile(durations []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(durations))[(len(durations)-1)*percent/100]
}
