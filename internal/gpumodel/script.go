package gpumodel

import (
	"math"
	"slices"
	"time"
)

// Workload is a batch of prompts for a fleet.
type Workload struct {
	Replicas      []Parameters
	Prompts       []Prompt
	OutputLengths OutputLengths
}

// TuneScript returns the fixed concurrency for each replica at which a script completes w soonest, and that time. The
// script sends the prompts in order, and replaces each completed call with one to the same replica.
func (w Workload) TuneScript() (concurrency int, elapsed time.Duration) {
	elapsed = math.MaxInt64
	for _, slotFraction := range []float64{0.25, 0.5, 0.75, 1, 1.25, 2} {
		candidate := int(math.Ceil(slotFraction * float64(w.Replicas[0].MaxSequences)))
		if candidateElapsed := w.timeScript(candidate); candidateElapsed < elapsed {
			concurrency = candidate
			elapsed = candidateElapsed
		}
	}
	return concurrency, elapsed
}

// timeScript runs the script on a virtual clock, with no network delay.
func (w Workload) timeScript(concurrency int) (now time.Duration) {
	const idle = time.Duration(math.MaxInt64)
	engines := make([]*Engine, len(w.Replicas))
	stepEnds := make([]time.Duration, len(w.Replicas))
	for index, parameters := range w.Replicas {
		engines[index] = NewEngine(parameters)
	}
	unsent := w.Prompts
	sendPrompt := func(engine *Engine) (isSent bool) {
		if len(unsent) == 0 || len(engine.running)+len(engine.waiting) >= concurrency {
			return false
		}
		engine.Add(w.OutputLengths.NewRequest(unsent[0]))
		unsent = unsent[1:]
		return true
	}
	for index := range concurrency * len(engines) {
		sendPrompt(engines[index%len(engines)])
	}
	for slices.Min(stepEnds) != idle {
		now = slices.Min(stepEnds)
		index := slices.Index(stepEnds, now)
		engine := engines[index]
		engine.EndStep()
		for isSent := true; isSent; {
			isSent = sendPrompt(engine)
		}
		stepEnds[index] = idle
		if engine.IsBusy() {
			stepEnds[index] = now + engine.BeginStep()
		}
	}
	return now
}
