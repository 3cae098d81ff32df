package balancer_test

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/loadsignal"
	"github.com/barge/barge/internal/gpumodel"
)

func newEvaluation(rowCount int) workload {
	return workload{
		replicaParameters: []gpumodel.Parameters{gpumodel.NewParameters()}, signal: readStepGauges,
		rowCount: rowCount, questionTokens: 100, outputTokens: 600,
	}
}

// newQuestions returns groupSize questions on each document, for replicaCount replicas.
func newQuestions(rowCount, groupSize, replicaCount int) workload {
	w := newEvaluation(rowCount).withTokens(20, 60).withReplicas(replicaCount)
	w.groupSize = groupSize
	w.documentTokens = 4000
	return w
}

func (w workload) withSignal(s signal) workload     { w.signal = s; return w }
func (w workload) withExecutors(count int) workload { w.executorCount = count; return w }
func (w workload) withReserved(count int) workload  { w.reservedCount = &count; return w }
func (w workload) withLoadBalancer() workload       { w.isBehindLoadBalancer = true; return w }

func (w workload) withLiveClient(interval time.Duration) workload {
	w.liveInterval = interval
	return w
}

func (w workload) withTokens(question int, output float64) workload {
	w.questionTokens = question
	w.outputTokens = output
	return w
}

func (w workload) withReplicas(count int) workload {
	w.replicaParameters = slices.Repeat(w.replicaParameters, count)
	return w
}

func (w workload) withServers(change func(index int, p *gpumodel.Parameters)) workload {
	w.replicaParameters = slices.Clone(w.replicaParameters)
	for index := range w.replicaParameters {
		change(index, &w.replicaParameters[index])
	}
	return w
}

// withSpeeds applies speeds to the replicas in turn.
func (w workload) withSpeeds(speeds ...float64) workload {
	return w.withServers(func(index int, p *gpumodel.Parameters) { *p = p.ScaleSpeed(speeds[index%len(speeds)]) })
}

func (w workload) withCapacity(count int) workload {
	return w.withServers(func(_ int, p *gpumodel.Parameters) {
		p.MaxSequences = count
		p.MaxTokens = max(p.MaxTokens, 2000*count)
	})
}

func (w workload) withEarlyAdmission() workload {
	return w.withServers(func(_ int, p *gpumodel.Parameters) { p.AdmitsBeforePrefill = true }).withSignal(readLiveGauges)
}

func (w workload) withSlots(count int) workload {
	w = w.withCapacity(count).withEarlyAdmission().withSignal(readSlots)
	return w.withServers(func(_ int, p *gpumodel.Parameters) { p.HasSlotCache = true })
}

const (
	maxFirstToken = 500 * time.Millisecond
	liveInterval  = 500 * time.Millisecond
)

var (
	noSignal   = readConstant(loadsignal.Load{}, loadsignal.ErrNoSignal)
	evaluation = newEvaluation(1319)
	questions  = newQuestions(3600, 6, 8)
	shared     = evaluation.withLiveClient(liveInterval)
)

// In each workload, speed and cachedPercent are lower bounds, and the other results are upper bounds unless they are
// zero. A workload with isLarge runs only if SIMULATION_SEEDS is set.
var workloads = []struct {
	name     string
	load     workload
	expected results
	isLarge  bool
}{
	{"200 rows", newEvaluation(200), results{speed: 0.9}, false},
	{"1319 rows", evaluation, results{speed: 0.96, pollRate: 10}, false},
	{"5000 rows", newEvaluation(5000), results{speed: 0.97}, true},
	{"live gauges", evaluation.withSignal(readLiveGauges), results{speed: 0.96}, true},
	{
		"lagging gauges",
		evaluation.withSignal(readPeriodically(300*time.Millisecond, 500*time.Millisecond)),
		results{speed: 0.9},
		false,
	},
	{"three executors", evaluation.withExecutors(3), results{speed: 0.96}, false},
	{"16 sequences", newEvaluation(300).withCapacity(16), results{speed: 0.96}, true},
	{"2048 sequences", newEvaluation(10_000).withCapacity(2048).withSpeeds(4), results{speed: 0.94}, true},
	{"slow", evaluation.withSpeeds(0.1), results{speed: 0.96}, true},
	{"fast", evaluation.withSpeeds(8), results{speed: 0.9}, true},
	{"short outputs", newEvaluation(5000).withTokens(100, 8), results{speed: 0.92}, false},
	{"one output token", newEvaluation(5000).withTokens(300, 1), results{speed: 0.92}, true},
	{"long prompts", newEvaluation(400).withTokens(8000, 60), results{speed: 0.96}, true},
	{"unequal replicas", newEvaluation(5000).withReplicas(4).withSpeeds(0.5, 1, 1, 2), results{speed: 0.85}, true},
	{"one sequence", newEvaluation(30).withCapacity(1).withSpeeds(0.05), results{speed: 0.96}, true},
	{"one slot", newEvaluation(30).withSlots(1).withSpeeds(0.05), results{speed: 0.96, peakInFlight: 1}, false},
	{"four slots", newEvaluation(100).withSlots(4), results{speed: 0.96, peakInFlight: 4}, false},
	{"four slots, two executors", newEvaluation(100).withSlots(4).withExecutors(2), results{speed: 0.94}, false},
	{"four slots, short rows", newEvaluation(2000).withSlots(4).withTokens(20, 4), results{speed: 0.9}, true},

	{"no signal", evaluation.withSignal(noSignal), results{speed: 0.9, pollRate: 0.1}, false},
	{"no signal, 5000 rows", newEvaluation(5000).withSignal(noSignal), results{speed: 0.94}, true},
	{"no signal, 200 rows", newEvaluation(200).withSignal(noSignal), results{speed: 0.7}, true},
	{"frozen at zero", evaluation.withSignal(readConstant(loadsignal.Load{}, nil)), results{speed: 0.85}, false},
	{
		"frozen with a queue", evaluation.withSignal(readConstant(loadsignal.Load{Running: 256, Waiting: 90}, nil)),
		results{speed: 0.8}, false,
	},
	{"updated every 5 s", evaluation.withSignal(readPeriodically(5*time.Second, 0)), results{speed: 0.85}, true},
	{"load balancer", newEvaluation(3000).withReplicas(2).withLoadBalancer(), results{speed: 0.85}, true},
	{
		"load balancer, slots", newEvaluation(600).withTokens(100, 100).withReplicas(4).withSlots(4).withLoadBalancer(),
		results{speed: 0.7}, false,
	},

	{"documents", questions, results{speed: 3.8, cachedPercent: 78}, true},
	{"documents, two replicas", newQuestions(900, 6, 2), results{speed: 3, cachedPercent: 78}, false},
	{"documents, early admission", questions.withEarlyAdmission(), results{speed: 3.8, cachedPercent: 78}, true},
	{"documents, three executors", questions.withExecutors(3), results{speed: 3.8, cachedPercent: 78}, true},
	{"documents, no signal", questions.withSignal(noSignal), results{speed: 2.5, cachedPercent: 78}, true},
	{"documents, unequal", questions.withSpeeds(0.5, 1, 1, 2), results{speed: 3.3, cachedPercent: 78}, true},
	{"large groups", newQuestions(3600, 60, 8), results{speed: 2, cachedPercent: 95}, true},
	{"one group", newQuestions(3600, 3600, 8), results{speed: 0.8}, true},
	{"one small group", newQuestions(100, 100, 4).withSlots(4), results{speed: 0.8}, false},
	{
		"documents, slots",
		newQuestions(480, 20, 1).withSlots(4).withTokens(20, 4),
		results{speed: 4, cachedPercent: 90},
		false,
	},

	{"shared", shared, results{speed: 0.9, firstToken: maxFirstToken}, false},
	{"shared, rarely", evaluation.withLiveClient(2 * time.Second), results{speed: 0.9, firstToken: maxFirstToken}, true},
	{"shared, early admission", shared.withEarlyAdmission(), results{speed: 0.9, firstToken: maxFirstToken}, true},
	{"shared, three executors", shared.withExecutors(3), results{speed: 0.9, firstToken: maxFirstToken}, true},
	{
		"shared, 32 sequences",
		newEvaluation(400).withCapacity(32).withLiveClient(liveInterval),
		results{speed: 0.85, firstToken: maxFirstToken},
		false,
	},
	{
		"shared, short outputs",
		newEvaluation(10_000).withTokens(100, 8).withLiveClient(liveInterval),
		results{speed: 0.9, firstToken: maxFirstToken},
		true,
	},
	{
		"shared, long prompts",
		newEvaluation(400).withTokens(4000, 60).withLiveClient(liveInterval),
		results{speed: 0.9, firstToken: 750 * time.Millisecond},
		true,
	},
	{
		"shared, documents",
		newQuestions(1800, 6, 1).withLiveClient(liveInterval),
		results{speed: 3, firstToken: maxFirstToken},
		true,
	},
	{
		"shared, four slots",
		newEvaluation(200).withSlots(4).withLiveClient(10 * time.Second),
		results{speed: 0.6, firstToken: maxFirstToken},
		false,
	},
	{"reserved slots", newEvaluation(50).withSlots(4).withReserved(2), results{speed: 0.45, peakInFlight: 2}, false},
	{
		"reserved sequences",
		newEvaluation(400).withCapacity(32).withReserved(8).withLiveClient(liveInterval),
		results{speed: 0.7, firstToken: 100 * time.Millisecond},
		true,
	},
}

func (r results) satisfies(bounds results) bool {
	return r.speed >= bounds.speed && r.cachedPercent >= bounds.cachedPercent &&
		r.firstToken <= cmp.Or(bounds.firstToken, r.firstToken) && r.pollRate <= cmp.Or(bounds.pollRate, r.pollRate) &&
		r.peakInFlight <= cmp.Or(bounds.peakInFlight, r.peakInFlight)
}

func TestWorkloads(t *testing.T) {
	seedCount, _ := strconv.Atoi(os.Getenv("SIMULATION_SEEDS"))
	for _, test := range workloads {
		if test.isLarge && seedCount == 0 {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			worst := results{speed: math.Inf(1), cachedPercent: 100}
			for seed := range max(seedCount, 1) {
				actual := test.load.run(seed)
				worst = results{
					speed:         min(worst.speed, actual.speed),
					cachedPercent: min(worst.cachedPercent, actual.cachedPercent),
					firstToken:    max(worst.firstToken, actual.firstToken),
					maxLatency:    max(worst.maxLatency, actual.maxLatency),
					peakInFlight:  max(worst.peakInFlight, actual.peakInFlight),
					pollRate:      max(worst.pollRate, actual.pollRate),
				}
			}
			t.Logf("speed %.3f, cached %.1f%%, first token %.2f s, latency %.0f s, peak %d, %.1f polls a second",
				worst.speed, worst.cachedPercent, worst.firstToken.Seconds(), worst.maxLatency.Seconds(), worst.peakInFlight,
				worst.pollRate)
			if !worst.satisfies(test.expected) {
				t.Errorf("expected %+v", test.expected)
			}
		})
	}
}
