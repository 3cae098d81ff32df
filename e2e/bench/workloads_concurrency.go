package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:              "refusing",
			description:       "20,000 rows on 256 slots of 200 ms, with 429 beyond",
			supportsAnyServer: true,
			run:               measureRejectingUpstream(0),
		},
		workload{
			name:              "refusing-500s",
			description:       "the same, with 1% random 500s",
			supportsAnyServer: true,
			run:               measureRejectingUpstream(0.01),
		},
		workload{
			name:              "queueing",
			description:       "2,000 rows of 5 to 1,000 ms on 8 slots that never reject",
			supportsAnyServer: true,
			run:               measureQueueingUpstream,
		},
		workload{name: "outage", description: "4 s of 503 at a concurrency of 32", run: measureOutage},
	)
}

// newCallRandom returns a generator that is seeded with the call's number, so runs are repeatable.
func newCallRandom(call fake.Call) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(call.Number), 0x5eed))
}

func measureRejectingUpstream(failureRate float64) func(*trial) {
	return func(t *trial) {
		const rows, slots, rowTime = 20_000, 256, 200 * time.Millisecond
		options := fake.Options{Slots: slots, Script: func(call fake.Call) fake.Reply {
			if newCallRandom(call).Float64() < failureRate {
				return fake.Reply{Delay: rowTime, Status: http.StatusInternalServerError}
			}
			return fake.Reply{Delay: rowTime}
		}}
		percentOfCapacity := func(rows int, elapsed time.Duration) float64 {
			return 100 * perSecond(rows, elapsed) * rowTime.Seconds() / slots
		}
		// The baseline's concurrency equals the number of slots.
		baseline := percentOfCapacity(rows, t.timeBaseline(options, generateBatchFile("bare", rows), slots))
		t.start(options)
		t.reportWithBaseline("% of capacity", percentOfCapacity(rows, t.runBatch(generateBatchFile("row", rows))), baseline)
		t.report("rejections per 100 rows", 100*float64(t.fake.Stats().Rejected)/rows)
	}
}

func measureQueueingUpstream(t *trial) {
	const rows, slots = 2000, 8
	t.start(fake.Options{Slots: slots, Queue: true, Script: func(call fake.Call) fake.Reply {
		millis := min(max(40*math.Exp(newCallRandom(call).NormFloat64()), 5), 1000)
		return fake.Reply{Delay: time.Duration(millis * float64(time.Millisecond))}
	}})
	elapsed := t.runBatch(generateBatchFile("row", rows))
	stats := t.fake.Stats()
	t.report("% of capacity", 100*stats.ServiceTime.Seconds()/(slots*elapsed.Seconds()))
	t.report("wait, times the work", stats.QueueTime.Seconds()/stats.ServiceTime.Seconds())
	t.report("calls timed out", float64(stats.Aborted))
}

func measureOutage(t *trial) {
	healthy := fake.Reply{Delay: 20 * time.Millisecond}
	t.startUpstream(fake.Options{Script: fake.Always(healthy)})
	t.startServer(
		harness.Options{Config: fmt.Sprintf("upstreams: {fake: {base_url: %q, max_concurrency: 32}}", t.fake.URL)},
	)
	r := t.newBatchRun(generateBatchFile("row", 3000))
	r.submit()
	t.awaitResponses(1000)

	before := t.fake.Stats().Calls
	t.fake.SetScript(fake.Always(fake.Reply{Status: http.StatusServiceUnavailable}))
	time.Sleep(4 * time.Second)
	t.report("calls in 4 s", float64(t.fake.Stats().Calls-before))

	recovered := time.Now()
	firstCall := t.switchReply(healthy)
	r.downloadResults()
	r.checkSucceeded()
	t.report("recovery to first call, ms", toMillis(firstCall().Sub(recovered)))
}
