package concurrency

import (
	"math"
	"time"
)

const (
	// minProbeLatency is the latency, in seconds, below which a queue is too short to probe for.
	minProbeLatency = 0.020
	// A probe's limit is below the estimated capacity, so that each probe lowers a base latency that
	// includes queueing. It is at least minProbeFraction of the calls in flight.
	maxProbeFraction = 0.8
	minProbeFraction = 1.0 / 12
	// If a probe lowers the window below this fraction of the calls in flight, the next follows soon
	// to confirm it.
	largeDecreaseRatio = 0.7
	// The interval between probes, in latencies, is minProbeInterval after a large change. It is
	// multiplied by probeIntervalGrowth after each probe that confirms the window.
	minProbeInterval    = 3
	maxProbeInterval    = 96
	probeIntervalGrowth = 8
)

// probe is a round at a low limit that measures the base latency. The zero value is no probe.
type probe struct {
	limit            float64
	priorConcurrency float64   // calls in flight before the probe
	deadline         time.Time // when it is abandoned, so that long calls cannot keep the limit low
}

func (w *window) isProbing() bool { return w.probe.limit > 0 }

// isQueueing reports whether most of concurrency calls are queued at the upstream: they complete
// in order, although their latencies vary enough to reorder parallel calls.
func (w *window) isQueueing(concurrency float64) bool {
	return (w.hasQueue || w.hasVariableLatency) && w.parallelism < 0.4*concurrency
}

// isProbeDue reports whether latency is above the growth threshold and the clock has just passed a
// multiple of the probe interval. The interval is rounded to a power of two, so that controllers
// which share an upstream tend to drain its queue at the same time. isCapped means that another
// limit is below the window.
func (w *window) isProbeDue(now time.Time, isCapped bool) bool {
	threshold, _ := w.growthPolicy()
	if isCapped && !w.isQueueing(w.lastRound.maxConcurrency) {
		// A larger window would have no effect, so only a long queue justifies a probe.
		threshold = 3 * w.baseLatency
	}
	if w.lastRound.sampleCount == 0 || w.latency <= max(threshold, minProbeLatency) {
		return false
	}
	interval := w.probeInterval
	if hasLatencyChanged := w.latency > 1.8*w.gain()*w.baseLatency; hasLatencyChanged {
		interval = minProbeInterval
	}
	_, shift := math.Frexp(interval * w.latency * float64(time.Second))
	return w.lastSuccessAt.UnixNano()>>shift != now.UnixNano()>>shift
}

func (w *window) startProbe(now time.Time) {
	concurrency := w.lastRound.maxConcurrency
	upperBound := maxProbeFraction * concurrency / w.gain()
	size := max(1, math.Round(min(max(w.parallelism, minProbeFraction*concurrency), upperBound)))
	latencies := 10 + 3*probeSamples/size // enough to drain the queue and then collect the samples
	w.probe = probe{
		limit:            size,
		priorConcurrency: concurrency,
		deadline:         now.Add(toDuration(latencies * max(w.latency, w.lastRound.latency()))),
	}
	w.round = round{start: now}
	w.lastRound = round{}
	w.hasProbed = true
}

func (w *window) endProbe() {
	baseLatency := w.round.latency()
	concurrency := w.probe.priorConcurrency
	gain := w.gain()
	if w.isQueueing(concurrency) {
		// A queue that did not drain belongs to another client, and must not raise the window.
		baseLatency = min(baseLatency, max(w.baseLatency, w.latency/gain))
	}
	w.baseLatency = baseLatency
	w.hasQueue = w.latency > 1.5*baseLatency
	gain = w.gain()
	w.latency = min(max(w.latency, baseLatency), gain*baseLatency)

	capacity := min(concurrency, w.throughput*baseLatency) // by Little's law
	// One probe is a noisy measurement, so a large decrease also requires low parallelism.
	lowerBound := min(largeDecreaseRatio*concurrency, gain*w.parallelism)
	w.size = max(gain*capacity, lowerBound, 2)
	w.probeInterval = min(probeIntervalGrowth*w.probeInterval, maxProbeInterval)
	if w.size < largeDecreaseRatio*concurrency {
		w.probeInterval = minProbeInterval
	}
}

// expireProbe abandons a probe at its deadline, and assumes until the next probe that the window's
// size is correct.
func (w *window) expireProbe(now time.Time) {
	if w.isProbing() && !now.Before(w.probe.deadline) {
		w.baseLatency = max(w.baseLatency, w.latency/w.gain())
		w.probeInterval = min(probeIntervalGrowth*w.probeInterval, maxProbeInterval)
		w.startRound(now)
	}
}
