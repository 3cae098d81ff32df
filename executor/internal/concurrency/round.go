package concurrency

import (
	"math"
	"time"
)

// sample is a successful call.
type sample struct {
	Call
	end time.Time
	// parallelism counts this call and the earlier calls that certainly had not completed at end.
	parallelism int
}

// round aggregates the calls that both start and succeed within it. It does not wait for the
// others, so a few long or hung calls do not delay a decision.
type round struct {
	start                          time.Time
	sampleCount                    float64
	latencySum, sqrtLatencySum     float64
	concurrencySum, maxConcurrency float64
	parallelismSum, maxParallelism float64
}

func (r *round) addSample(s sample) {
	if s.start.Before(r.start) {
		return
	}
	latency := max(s.end.Sub(s.start).Seconds(), minLatency)
	concurrency := float64(s.concurrency)
	parallelism := float64(s.parallelism)
	r.sampleCount++
	r.latencySum += latency
	r.sqrtLatencySum += math.Sqrt(latency)
	r.concurrencySum += concurrency
	r.maxConcurrency = max(r.maxConcurrency, concurrency)
	r.parallelismSum += parallelism
	r.maxParallelism = max(r.maxParallelism, parallelism)
}

// latency returns the typical latency in seconds, as the square of the mean square root. One long
// row moves an arithmetic mean too much, and a geometric mean too little.
func (r *round) latency() float64 {
	root := r.sqrtLatencySum / r.sampleCount
	return root * root
}

// throughput returns calls per second, by Little's law.
func (r *round) throughput() float64 { return r.concurrencySum / r.sampleCount / r.latency() }

// hasVariableLatency reports whether the coefficient of variation is about 0.3 or more.
func (r *round) hasVariableLatency() bool { return r.latencySum/r.sampleCount > 1.02*r.latency() }

// observedParallelism returns how many calls the upstream served at once. It is bounded by a
// multiple of the mean, because a stall in this process can reorder a few responses.
func (r *round) observedParallelism() float64 {
	return min(r.maxParallelism, 3*r.parallelismSum/r.sampleCount)
}
