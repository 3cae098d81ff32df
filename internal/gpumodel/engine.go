// Package gpumodel models a model server with continuous batching. It reads no clock, so tests run it on a virtual
// clock, and the simulator in e2e runs it in real time. The product does not import it.
package gpumodel

import (
	"slices"
	"time"
)

// Parameters describes a server.
type Parameters struct {
	// A step takes StepTime, plus DecodeTime for each decoding sequence, plus PrefillTime for each uncached prompt
	// token, of which it processes at most MaxPrefillTokens.
	StepTime, DecodeTime, PrefillTime time.Duration
	MaxPrefillTokens                  int
	// MaxSequences and MaxTokens bound the running requests. Further requests wait in order of arrival.
	MaxSequences, MaxTokens int
	// CacheTokens is the size of the prefix cache, which evicts the least recently used block.
	CacheTokens int
	// HasSlotCache replaces that cache with the last prompt of each of the MaxSequences slots, as in llama.cpp.
	HasSlotCache bool
	// AdmitsBeforePrefill makes a request run as soon as it fits, as in llama.cpp. Otherwise it waits until a step
	// has prefill capacity for it, as in vLLM.
	AdmitsBeforePrefill bool
}

// NewParameters returns the parameters of a model of about 8 billion parameters on one data center GPU.
func NewParameters() Parameters {
	return Parameters{
		StepTime:         7 * time.Millisecond,
		DecodeTime:       50 * time.Microsecond,
		PrefillTime:      30 * time.Microsecond,
		MaxPrefillTokens: 2048,
		MaxSequences:     256,
		MaxTokens:        450_000,
		CacheTokens:      200_000,
	}
}

// ScaleSpeed returns the parameters of a server that is factor times as fast.
func (p Parameters) ScaleSpeed(factor float64) Parameters {
	for _, duration := range []*time.Duration{&p.StepTime, &p.DecodeTime, &p.PrefillTime} {
		*duration = time.Duration(float64(*duration) / factor)
	}
	return p
}

// Request is one sequence. Its callbacks may be nil, and must not call the Engine.
type Request struct {
	Prompt
	OutputTokens           int
	OnFirstToken, OnFinish func()
	// CachedTokens is set when the prefill starts.
	CachedTokens int

	slotIndex                        int
	hasStartedPrefill                bool
	prefilledTokens, generatedTokens int
}

// Statistics is the load of an Engine, and its totals.
type Statistics struct {
	RunningCount, WaitingCount                  int
	UsedTokens                                  int
	StartedCount                                int
	PromptTokens, CachedTokens, GeneratedTokens int
}

// Engine is one replica. Its caller alternates BeginStep and EndStep while IsBusy.
type Engine struct {
	parameters       Parameters
	cache            prefixCache
	running, waiting []*Request
	totals           Statistics
}

// NewEngine returns an idle Engine with an empty cache.
func NewEngine(parameters Parameters) *Engine {
	return &Engine{parameters: parameters, cache: newPrefixCache(parameters)}
}

// Add queues request.
func (e *Engine) Add(request *Request) { e.waiting = append(e.waiting, request) }

// Abort removes request, unless it has finished.
func (e *Engine) Abort(request *Request) {
	e.waiting = slices.DeleteFunc(e.waiting, func(other *Request) bool { return other == request })
	if index := slices.Index(e.running, request); index >= 0 {
		e.running = slices.Delete(e.running, index, index+1)
		e.release(request)
	}
}

// IsBusy reports whether a request is running or waiting.
func (e *Engine) IsBusy() bool { return len(e.running)+len(e.waiting) > 0 }

// GetStatistics returns the current load and totals.
func (e *Engine) GetStatistics() Statistics {
	statistics := e.totals
	statistics.RunningCount = len(e.running)
	statistics.WaitingCount = len(e.waiting)
	return statistics
}

// BeginStep schedules a step and returns its duration.
func (e *Engine) BeginStep() time.Duration {
	budget := e.parameters.MaxPrefillTokens
	decodingCount := 0
	for _, request := range e.running {
		if request.generatedTokens > 0 {
			decodingCount++
		} else {
			budget -= e.prefill(request, budget)
		}
	}
	for len(e.waiting) > 0 && (budget > 0 || e.parameters.AdmitsBeforePrefill) && e.hasCapacity(e.waiting[0]) {
		request := e.waiting[0]
		e.waiting = e.waiting[1:]
		e.running = append(e.running, request)
		e.totals.UsedTokens += request.Tokens + request.OutputTokens
		e.totals.StartedCount++
		e.cache.acquire(request)
		budget -= e.prefill(request, budget)
	}
	return e.parameters.StepTime + time.Duration(decodingCount)*e.parameters.DecodeTime +
		time.Duration(e.parameters.MaxPrefillTokens-budget)*e.parameters.PrefillTime
}

func (e *Engine) hasCapacity(request *Request) bool {
	hasTokens := e.totals.UsedTokens+request.Tokens+request.OutputTokens <= e.parameters.MaxTokens
	return len(e.running) == 0 || hasTokens && len(e.running) < e.parameters.MaxSequences
}

// prefill processes up to budget prompt tokens of request, and returns their number.
func (e *Engine) prefill(request *Request, budget int) int {
	if budget == 0 {
		return 0
	}
	if !request.hasStartedPrefill {
		request.hasStartedPrefill = true
		request.CachedTokens = min(e.cache.countCachedBlocks(request)*BlockTokens, request.Tokens-1)
		request.prefilledTokens = request.CachedTokens
		e.totals.PromptTokens += request.Tokens
		e.totals.CachedTokens += request.CachedTokens
	}
	tokens := min(budget, request.Tokens-request.prefilledTokens)
	request.prefilledTokens += tokens
	if request.prefilledTokens == request.Tokens {
		e.cache.store(request)
	}
	return tokens
}

// EndStep gives a token to each request whose prompt is processed, and removes those that have finished.
func (e *Engine) EndStep() {
	e.running = slices.DeleteFunc(e.running, func(request *Request) bool {
		if request.prefilledTokens < request.Tokens {
			return false
		}
		request.generatedTokens++
		e.totals.GeneratedTokens++
		if request.generatedTokens == 1 && request.OnFirstToken != nil {
			request.OnFirstToken()
		}
		if request.generatedTokens < request.OutputTokens {
			return false
		}
		e.release(request)
		if request.OnFinish != nil {
			request.OnFinish()
		}
		return true
	})
}

func (e *Engine) release(request *Request) {
	e.totals.UsedTokens -= request.Tokens + request.OutputTokens
	e.cache.release(request)
}
