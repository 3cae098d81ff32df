package balancer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/executor/internal/balancer"
	"github.com/barge/barge/executor/internal/concurrency"
	"github.com/barge/barge/internal/gpumodel"
)

// startDelay lets the other client reach its steady state before the batch starts.
const startDelay = 5 * time.Second

// workload is a batch for a fleet.
type workload struct {
	replicaParameters []gpumodel.Parameters
	signal            signal
	// Each row has a question. If groupSize is above 0, that many rows also share each document.
	rowCount, questionTokens  int
	groupSize, documentTokens int
	outputTokens              float64

	executorCount        int
	reservedCount        *int
	isBehindLoadBalancer bool // the servers have one address, and polls reach the first
	// liveInterval is the mean time between another client's requests to the first server; 0 for none.
	liveInterval time.Duration
}

// results are the measurements of one run.
type results struct {
	speed         float64 // as a multiple of the tuned script's, which has no other client beside it
	cachedPercent float64
	firstToken    time.Duration // of the other client, at the 95th percentile
	maxLatency    time.Duration
	peakInFlight  int
	pollRate      float64 // per second, for each replica and executor
}

type simulation struct {
	workload
	*virtualClock
	outputLengths                  gpumodel.OutputLengths
	servers                        []*server
	executors                      []*executor
	messages                       [][]row // that no executor has pulled
	doneCount, pollCount, rotation int
	firstTokens                    []time.Duration
	results                        results
}

func (s *simulation) generateText(tokens int) string {
	return strings.Repeat(fmt.Sprintf("%016x", s.Uint64()), tokens/4+1)[:tokens*gpumodel.TokenBytes]
}

// generateRows fills s.messages as the producer would, and returns the prompts in the order of a shuffled file.
func (s *simulation) generateRows() (prompts []gpumodel.Prompt) {
	const maxGroupSize, maxMessageRows = 128, 32
	var document string
	for index := range s.rowCount {
		var r row
		indexInGroup := index % max(s.groupSize, 1)
		if indexInGroup == 0 {
			document = s.generateText(s.documentTokens)
		}
		if s.groupSize > 0 && s.groupSize <= maxGroupSize {
			r.key = uint32(1 + index/s.groupSize)
		}
		r.prompt = gpumodel.NewPrompt(document + s.generateText(s.questionTokens))
		prompts = append(prompts, r.prompt)
		if r.key == 0 || indexInGroup%maxMessageRows == 0 {
			s.messages = append(s.messages, nil)
		}
		s.messages[len(s.messages)-1] = append(s.messages[len(s.messages)-1], r)
	}
	if s.groupSize > 0 {
		s.Shuffle(len(prompts), func(i, j int) { prompts[i], prompts[j] = prompts[j], prompts[i] })
	}
	return prompts
}

func (s *simulation) sendLiveRequest() {
	sentAt := s.elapsed
	request := &gpumodel.Request{Prompt: gpumodel.NewPrompt(s.generateText(100)), OutputTokens: 100}
	if sentAt > startDelay {
		request.OnFirstToken = func() { s.firstTokens = append(s.firstTokens, s.elapsed-sentAt) }
	}
	s.servers[0].addRequest(request)
	s.scheduleLiveRequest()
}

func (s *simulation) scheduleLiveRequest() {
	s.schedule(time.Duration(s.ExpFloat64()*float64(s.liveInterval)), s.sendLiveRequest)
}

func (w workload) run(seed int) results {
	s := &simulation{
		workload:      w,
		virtualClock:  &virtualClock{Rand: rand.New(rand.NewPCG(uint64(seed), 1))},
		outputLengths: gpumodel.OutputLengths{Mean: w.outputTokens, Sigma: 0.6},
	}
	script := gpumodel.Workload{Replicas: w.replicaParameters, Prompts: s.generateRows(), OutputLengths: s.outputLengths}
	_, scriptElapsed := script.TuneScript()
	for _, parameters := range w.replicaParameters {
		engine := gpumodel.NewEngine(parameters)
		s.servers = append(s.servers, &server{virtualClock: s.virtualClock, parameters: parameters, engine: engine})
	}
	replicaCount := len(s.servers)
	if w.isBehindLoadBalancer {
		replicaCount = 1
	}
	for range max(w.executorCount, 1) {
		e := &executor{simulation: s, controller: concurrency.New(2048*replicaCount, 10*time.Minute)}
		e.heartbeat = make([]balancer.Peers, replicaCount)
		for range replicaCount {
			replica := new(balancer.Replica)
			replica.Configure(balancer.Settings{IsPolled: true, ReservedCount: w.reservedCount})
			e.replicas = append(e.replicas, replica)
		}
		s.executors = append(s.executors, e)
		s.schedule(startDelay, func() { e.runMaintenance(s.IntN(10)) })
	}
	if w.liveInterval > 0 {
		s.scheduleLiveRequest()
	}
	for s.doneCount < w.rowCount {
		s.runNextEvent()
	}

	s.elapsed -= startDelay
	var cachedTokens, promptTokens int
	for _, server := range s.servers {
		cachedTokens += server.engine.GetStatistics().CachedTokens
		promptTokens += server.engine.GetStatistics().PromptTokens
	}
	s.results.speed = scriptElapsed.Seconds() / s.elapsed.Seconds()
	s.results.cachedPercent = 100 * float64(cachedTokens) / float64(promptTokens)
	s.results.pollRate = float64(s.pollCount) / s.elapsed.Seconds() / float64(replicaCount*len(s.executors))
	if count := len(s.firstTokens); count > 0 {
		s.results.firstToken = slices.Sorted(slices.Values(s.firstTokens))[(count-1)*95/100]
	}
	return s.results
}
