package concurrency

import (
	"math"
	"math/rand/v2"
	"time"
)

// eventQueue is a min-heap of events by time.
type eventQueue []event

type event struct {
	time float64
	run  func()
}

func (q *eventQueue) push(e event) {
	heap := append(*q, e)
	for i := len(heap) - 1; i > 0 && heap[i].time < heap[(i-1)/2].time; i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
	*q = heap
}

func (q *eventQueue) pop() event {
	heap := *q
	first := heap[0]
	heap[0] = heap[len(heap)-1]
	heap = heap[:len(heap)-1]
	for i, child := 0, 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].time < heap[child].time {
			child++
		}
		if heap[i].time <= heap[child].time {
			break
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
	*q = heap
	return first
}

// virtualClock is a simulated clock in seconds, with the scheduling jitter of a loaded machine.
type virtualClock struct {
	*rand.Rand
	now                  float64
	epoch                time.Time
	events               eventQueue
	stallStart, stallEnd float64
}

func newVirtualClock(seed int) *virtualClock {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	return &virtualClock{Rand: r, epoch: time.Unix(1_800_000_000, r.Int64N(1e15))}
}

func (clock *virtualClock) time() time.Time { return clock.epoch.Add(toDuration(clock.now)) }

func (clock *virtualClock) schedule(seconds float64, run func()) {
	clock.events.push(event{time: clock.now + seconds, run: run})
}

// scheduleWithJitter is schedule for a goroutine: up to 1 ms late, and not during a stall. Stalls
// of 5 to 30 ms occur about twice a second.
func (clock *virtualClock) scheduleWithJitter(seconds float64, run func()) {
	clock.schedule(seconds+clock.drawUniform(0, 0.001), func() {
		if clock.now > clock.stallEnd {
			clock.stallStart = max(clock.stallEnd, clock.now-1) + clock.drawUniform(0, 1)
			clock.stallEnd = clock.stallStart + clock.drawUniform(0.005, 0.030)
		}
		if clock.now >= clock.stallStart && clock.now < clock.stallEnd {
			clock.schedule(clock.stallEnd-clock.now+clock.drawUniform(0, 0.001), run)
			return
		}
		run()
	})
}

func (clock *virtualClock) runNextEvent() {
	e := clock.events.pop()
	clock.now = e.time
	e.run()
}

func (clock *virtualClock) drawUniform(low, high float64) float64 {
	return low + (high-low)*clock.Float64()
}

// latencyDistribution draws the service time of a row, in seconds.
type latencyDistribution func(*virtualClock) float64

func fixed(seconds float64) latencyDistribution {
	return func(*virtualClock) float64 { return seconds }
}

func lognormal(mean, sigma float64) latencyDistribution {
	return func(clock *virtualClock) float64 { return mean * math.Exp(sigma*clock.NormFloat64()-sigma*sigma/2) }
}

func uniform(low, high float64) latencyDistribution {
	return func(clock *virtualClock) float64 { return clock.drawUniform(low, high) }
}

func mixed(short, long, longShare float64) latencyDistribution {
	return func(clock *virtualClock) float64 {
		if clock.Float64() < longShare {
			return long * clock.drawUniform(0.8, 1.2)
		}
		return short * clock.drawUniform(0.8, 1.2)
	}
}
