package concurrency

import "time"

const (
	// The gain is the target latency, in multiples of the base latency. It is lowered to keep the
	// target below timeout/timeoutMargin.
	maxGain       = 4.0
	minGain       = 1.5
	timeoutMargin = 5
	// Rows of uniform latency keep the slots busy with a shorter queue, which delays a new batch less.
	uniformLatencyGain = 3.4
	// Below minLatency seconds, scheduling jitter in this process hides any queueing.
	minLatency = 0.002
	// growToParallelism applies to calls of minSlowLatency seconds or more, and up to this fraction of the
	// maximum limit: a server that shares its time among all calls shows any parallelism.
	minSlowLatency           = 0.5
	parallelismLimitFraction = 1.0 / 16
	// A round ends after limit/2 samples, and at least this many.
	rampSamples   = 8
	probeSamples  = 16
	steadySamples = 24
	// The weight that each moving average gives its previous value in a round.
	latencyDecay     = 0.6
	throughputDecay  = 0.8
	parallelismDecay = 0.6
)

// window is the concurrency limit that keeps the upstream busy and its queue short.
type window struct {
	timeout            time.Duration
	size               float64
	sizeBeforeTimeouts float64 // size at the end of the last round

	round     round // the current one
	lastRound round // the last at full size; cleared by a probe or a timeout

	baseLatency        float64 // in seconds, without queueing
	latency            float64 // this and the next two are moving averages over rounds
	throughput         float64
	parallelism        float64
	hasVariableLatency bool // in the first round

	probe         probe
	probeInterval float64 // in latencies
	hasProbed     bool
	hasQueue      bool // according to the last probe

	lastSuccessAt, lastDecreaseAt time.Time
}

func newWindow(timeout time.Duration) window {
	return window{timeout: timeout, size: initialLimit, sizeBeforeTimeouts: initialLimit, probeInterval: minProbeInterval}
}

func (w *window) limit() float64 {
	if w.isProbing() {
		return w.probe.limit
	}
	return w.size
}

func (w *window) gain() float64 {
	gain := maxGain
	if w.hasQueue && !w.hasVariableLatency {
		gain = uniformLatencyGain
	}
	if w.timeout == 0 {
		return gain
	}
	return min(max(w.timeout.Seconds()/(timeoutMargin*w.baseLatency), minGain), gain)
}

// growthPolicy returns the latency below which the window may grow, and the growth factor of a
// round. Both are lower once a probe has found a queue.
func (w *window) growthPolicy() (maxLatency, factor float64) {
	if w.hasQueue {
		return w.baseLatency * (1 + (w.gain()-1)/8), 1.5
	}
	return w.baseLatency * (1 + (w.gain()-1)/3), 3
}

// recordSuccess adds s to the round. limit is the effective limit, which may be below the window.
func (w *window) recordSuccess(s sample, limit int) {
	isCapped := limit < int(w.limit())
	w.round.addSample(s)
	if int(w.round.sampleCount) >= max(limit/2, w.minSamples(isCapped)) {
		if w.isProbing() {
			w.endProbe()
		} else {
			w.endRound()
		}
		w.sizeBeforeTimeouts = w.size
		w.startRound(s.end)
	}
	if isBusy := 2*s.concurrency > limit; isBusy && w.isProbeDue(s.end, isCapped) {
		w.startProbe(s.end)
	}
	w.lastSuccessAt = s.end
}

// growToParallelism shortens the first ramp for slow rows, where each round takes seconds. A call that overtook others
// indicates that many slots, so the window gets its steady size for them at once, up to maxSize.
func (w *window) growToParallelism(s sample, maxSize float64) {
	latency := s.end.Sub(s.start).Seconds()
	maxLatency, _ := w.growthPolicy()
	if latency < minSlowLatency || w.hasProbed || !w.lastDecreaseAt.IsZero() || w.latency > maxLatency {
		return
	}
	if w.timeout > 0 { // the network also reorders calls, so even a single slot must complete the window in time
		throughput := float64(s.concurrency-s.parallelism+1) / latency
		maxSize = min(maxSize, throughput*w.timeout.Seconds()/timeoutMargin)
	}
	w.size = max(w.size, min(maxGain*float64(s.parallelism), maxSize))
}

func (w *window) minSamples(isCapped bool) int {
	switch {
	case w.isProbing():
		return probeSamples
	case w.hasProbed || isCapped:
		return steadySamples
	}
	return rampSamples
}

func (w *window) endRound() {
	w.lastRound = w.round
	latency := w.lastRound.latency()
	throughput := w.lastRound.throughput()
	if w.baseLatency == 0 {
		w.hasVariableLatency = w.lastRound.hasVariableLatency()
	}
	// A change by more than a factor of two is not noise, and replaces the average.
	if w.baseLatency == 0 || latency < w.baseLatency/2 {
		w.latency = latency
		w.baseLatency = latency
	}
	if throughput < w.throughput/2 || throughput > w.throughput*2 {
		w.throughput = throughput
	}
	w.latency = latency + latencyDecay*(w.latency-latency)
	w.throughput = throughput + throughputDecay*(w.throughput-throughput)
	w.parallelism = max(w.lastRound.observedParallelism(), parallelismDecay*w.parallelism)
	w.baseLatency = min(w.baseLatency, w.latency)

	// Growth is relative to the concurrency that was used, so low demand causes none.
	latency = max(latency, w.latency)
	maxLatency, factor := w.growthPolicy()
	size := w.lastRound.maxConcurrency * min(factor, w.gain()*w.baseLatency/latency)
	if latency < maxLatency && size > w.size {
		w.size = size
		w.probeInterval = minProbeInterval
	}
}

// recordTimeout halves the window, once for all calls that were in flight together. It does
// nothing if other calls were fast, which shows that only this row was slow.
func (w *window) recordTimeout(call Call, now time.Time) {
	areOtherCallsFast := w.lastSuccessAt.After(call.start) && w.latency < now.Sub(call.start).Seconds()/3
	if areOtherCallsFast || call.start.Before(w.lastDecreaseAt) {
		return
	}
	w.size = max(1, min(w.size, float64(call.concurrency))/2)
	w.lastDecreaseAt = now
	w.lastRound = round{}
	w.startRound(now)
}

func (w *window) restart(now time.Time) {
	w.size = w.sizeBeforeTimeouts
	w.startRound(now)
}

// startRound ends any probe and starts a round at the window's full size.
func (w *window) startRound(now time.Time) {
	w.probe = probe{}
	w.round = round{start: now}
}
