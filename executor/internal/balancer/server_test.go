package balancer_test

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/barge/barge/executor/internal/loadsignal"
	"github.com/barge/barge/internal/gpumodel"
)

// virtualClock runs events in order of time.
type virtualClock struct {
	*rand.Rand
	elapsed time.Duration
	events  eventHeap
}

type event struct {
	at  time.Duration
	run func()
}

type eventHeap []event

func (h eventHeap) Len() int           { return len(h) }
func (h eventHeap) Less(i, j int) bool { return h[i].at < h[j].at }
func (h eventHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)        { *h = append(*h, e.(event)) } //nolint:forcetypeassert // it holds only events

func (h *eventHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (c *virtualClock) now() time.Time { return time.Unix(1_800_000_000, 0).Add(c.elapsed) }

func (c *virtualClock) schedule(delay time.Duration, run func()) {
	heap.Push(&c.events, event{at: c.elapsed + delay, run: run})
}

// scheduleDelivery runs deliver after a network delay.
func (c *virtualClock) scheduleDelivery(deliver func()) {
	c.schedule(time.Duration((0.2+c.ExpFloat64()/2)*float64(time.Millisecond)), deliver)
}

func (c *virtualClock) runNextEvent() {
	next := c.events[0]
	heap.Pop(&c.events)
	c.elapsed = next.at
	next.run()
}

// A signal returns the load that s reports.
type signal func(s *server) (loadsignal.Load, error)

// server runs one engine.
type server struct {
	*virtualClock
	parameters gpumodel.Parameters
	engine     *gpumodel.Engine
	isStepping bool
	// snapshot is the engine's state after its latest step, without the requests that arrived during it.
	snapshot   gpumodel.Statistics
	cachedLoad loadsignal.Load // for readPeriodically
	cachedAt   time.Duration
}

func (s *server) addRequest(request *gpumodel.Request) {
	s.engine.Add(request)
	if !s.isStepping {
		s.runStep()
	}
}

func (s *server) runStep() {
	s.isStepping = s.engine.IsBusy()
	if s.isStepping {
		duration := s.engine.BeginStep()
		waitingCount := s.engine.GetStatistics().WaitingCount
		s.schedule(duration, func() {
			s.engine.EndStep()
			s.snapshot = s.engine.GetStatistics()
			s.snapshot.WaitingCount = waitingCount
			s.runStep()
		})
	}
}

func (s *server) convertStatistics(statistics gpumodel.Statistics) loadsignal.Load {
	return loadsignal.Load{
		Running:    statistics.RunningCount,
		Waiting:    statistics.WaitingCount,
		TokenUsage: float64(statistics.UsedTokens) / float64(s.parameters.MaxTokens),
		Progress:   float64(statistics.GeneratedTokens),
		Lag:        50 * time.Millisecond,
	}
}

// readStepGauges is like vLLM, whose gauges do not show a request until the end of the step after its arrival.
func readStepGauges(s *server) (loadsignal.Load, error) { return s.convertStatistics(s.snapshot), nil }

// readLiveGauges has only the two counts, and they are current.
func readLiveGauges(s *server) (loadsignal.Load, error) {
	load := s.convertStatistics(s.engine.GetStatistics())
	return loadsignal.Load{Running: load.Running, Waiting: load.Waiting, Lag: load.Lag}, nil
}

// readPeriodically returns a signal that is updated every interval, and claims to lag by lag.
func readPeriodically(interval, lag time.Duration) signal {
	return func(s *server) (loadsignal.Load, error) {
		if s.cachedAt == 0 || s.elapsed-s.cachedAt > interval {
			s.cachedAt = s.elapsed
			s.cachedLoad = s.convertStatistics(s.snapshot)
			s.cachedLoad.Lag = lag
		}
		return s.cachedLoad, nil
	}
}

func readSlots(s *server) (loadsignal.Load, error) {
	statistics := s.engine.GetStatistics()
	return loadsignal.Load{
		HasSlots:   true,
		Capacity:   s.parameters.MaxSequences,
		Running:    min(statistics.RunningCount+statistics.WaitingCount, s.parameters.MaxSequences),
		LastTaskID: int64(statistics.StartedCount),
		Progress:   float64(statistics.GeneratedTokens),
	}, nil
}

func readConstant(load loadsignal.Load, err error) signal {
	return func(*server) (loadsignal.Load, error) { return load, err }
}
