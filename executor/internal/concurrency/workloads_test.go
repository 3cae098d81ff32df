package concurrency

import (
	"cmp"
	"math"
	"os"
	"strconv"
	"testing"
)

// In each workload, utilization and the limits are lower bounds, and the other measurements are
// upper bounds. The defaults are 2 rejections per 100 rows, a queue delay of 8 and no timeouts.
var workloads = []struct {
	name     string
	load     workload
	expected measurements
}{
	{"rejecting", wholeBatch(20000, rejectingUpstream), measurements{utilization: 90}},
	{"rejecting with 500s", wholeBatch(20000, rejectingUpstream.withFailures(0.01)), measurements{utilization: 85}},
	{
		"rejecting with varied rows", steadyState(12000, newUpstream(rejecting, 256, lognormal(0.2, 1))),
		measurements{utilization: 90},
	},
	{
		"rejecting with a long round trip",
		steadyState(12000, newUpstream(rejecting, 256, lognormal(2, 0.5)).withRoundTripTime(0.08)),
		measurements{utilization: 90, rejections: 4.5},
	},
	{
		"rejecting one slot", steadyState(2000, newUpstream(rejecting, 1, lognormal(20, 0.5))), measurements{utilization: 90},
	},
	{
		"rejecting 8 slots of minutes", steadyState(4000, newUpstream(rejecting, 8, lognormal(120, 0.3))),
		measurements{utilization: 90},
	},
	{
		"rejecting thousands", steadyState(30000, newUpstream(rejecting, 2000, lognormal(5, 0.5))).withMaxLimit(8192),
		measurements{utilization: 90},
	},
	{"rejecting halves", steadyState(12000, rejectingUpstream).withChange(setSlots(128)), measurements{utilization: 90}},
	{"rejecting doubles", steadyState(20000, rejectingUpstream).withChange(setSlots(512)), measurements{utilization: 90}},
	{
		"rejecting rows grow", steadyState(12000, rejectingUpstream).withChange(setServiceTime(fixed(2))),
		measurements{utilization: 90},
	},
	{
		"rejecting shared by 2",
		wholeBatch(80000, newUpstream(rejecting, 1024, fixed(0.2))).sharedBy(2),
		measurements{utilization: 90, rejections: 3.5},
	},
	{
		"rejecting shared by 4",
		wholeBatch(80000, newUpstream(rejecting, 1024, fixed(0.2))).sharedBy(4),
		measurements{utilization: 90, rejections: 3.5},
	},
	{
		"maximum limit shared by 4", wholeBatch(60000, newUpstream(rejecting, 1024,
			fixed(0.2))).sharedBy(4).withMaxLimit(256), measurements{utilization: 90},
	},

	{
		"spurious 2%", wholeBatch(20000, rejectingUpstream.withSpuriousRejections(0.02)),
		measurements{utilization: 90, rejections: 5},
	},
	{
		"spurious 5%", wholeBatch(20000, rejectingUpstream.withSpuriousRejections(0.05)),
		measurements{utilization: 85, rejections: 9},
	},
	{
		"spurious 5% on a provider", steadyState(12000, unlimitedUpstream.withSpuriousRejections(0.05)),
		measurements{utilization: 90, rejections: 7},
	},
	{
		"spurious 5% on a queue", steadyState(4000, queueingUpstream.withSpuriousRejections(0.05)),
		measurements{utilization: 90, rejections: 8},
	},
	{
		"spurious 5% on 8 slots", steadyState(4000, newUpstream(rejecting, 8, fixed(1)).withSpuriousRejections(0.05)),
		measurements{utilization: 85, rejections: 9},
	},

	{"queueing", wholeBatch(5000, queueingUpstream), measurements{utilization: 90}},
	{"queueing 2000 rows", wholeBatch(2000, queueingUpstream), measurements{utilization: 90}},
	{"queueing 1000 rows", wholeBatch(1000, newUpstream(queueing, 8, lognormal(0.1, 0.8))), measurements{utilization: 90}},
	{
		"queueing 1000 uniform rows", wholeBatch(1000, newUpstream(queueing, 8, uniform(0.005, 0.1))),
		measurements{utilization: 90},
	},
	{"queueing 48 slots", steadyState(3000, newUpstream(queueing, 48, lognormal(0.5, 1))), measurements{utilization: 90}},
	{"queueing equal rows", wholeBatch(1000, newUpstream(queueing, 8, fixed(0.05))), measurements{utilization: 90}},
	{
		"queueing high-variance rows", steadyState(6000, newUpstream(queueing, 8, lognormal(0.1, 1.5))),
		measurements{utilization: 90},
	},
	{
		"queueing short and long rows", steadyState(6000, newUpstream(queueing, 8, mixed(0.05, 2, 0.1))),
		measurements{utilization: 85},
	},
	{
		"queueing rows of a minute", wholeBatch(2000, newUpstream(queueing, 8, lognormal(60, 0.4))),
		measurements{utilization: 90},
	},
	{
		"queueing rows of 3 minutes", steadyState(2000, newUpstream(queueing, 8, lognormal(180, 0.2))),
		measurements{utilization: 90},
	},
	{"queueing one slot", steadyState(3000, newUpstream(queueing, 1, lognormal(0.1, 1))), measurements{utilization: 90}},
	{
		"queueing one slot of 20 s", wholeBatch(2000, newUpstream(queueing, 1, lognormal(20, 0.5))).withMaxLimit(2048),
		measurements{utilization: 90},
	},
	{
		"queueing one slot of 2 minutes", steadyState(1000, newUpstream(queueing, 1, lognormal(120, 0.3))),
		measurements{utilization: 90},
	},
	{
		"queueing thousands", steadyState(50000, newUpstream(queueing, 2000, lognormal(5, 1))).withMaxLimit(32768),
		measurements{utilization: 90},
	},
	{
		"queueing one slot under 16",
		steadyState(2000, newUpstream(queueing, 1, lognormal(2, 0.5))).withMaxLimit(16),
		measurements{utilization: 90, queueDelay: 9},
	},
	{
		"queueing 4 slots under 64", wholeBatch(2000, newUpstream(queueing, 4, lognormal(2, 0.5))).withMaxLimit(64),
		measurements{utilization: 90},
	},
	{"queueing 64 equal slots", wholeBatch(10000, newUpstream(queueing, 64, fixed(0.2))), measurements{utilization: 90}},
	{"queueing halves", steadyState(4000, queueingUpstream).withChange(setSlots(4)), measurements{utilization: 90}},
	{
		"queueing doubles", steadyState(4000, newUpstream(queueing, 16, lognormal(0.1, 1))).withChange(setSlots(32)),
		measurements{utilization: 90},
	},
	{
		"queueing rows grow", steadyState(4000, queueingUpstream).withChange(setServiceTime(lognormal(1, 1))),
		measurements{utilization: 90},
	},
	{
		"queueing rows shrink", steadyState(4000, queueingUpstream).withChange(setServiceTime(lognormal(0.01, 1))),
		measurements{utilization: 90},
	},
	{
		"queueing shared by 2", steadyState(10000, queueingUpstream).sharedBy(2),
		measurements{utilization: 90, queueDelay: 30},
	},
	{
		"queueing shared by 4", steadyState(10000, queueingUpstream).sharedBy(4),
		measurements{utilization: 90, queueDelay: 30},
	},

	{
		"sharing",
		steadyState(10000, newUpstream(sharing, 32, lognormal(2, 0.8))).withMaxLimit(2048),
		measurements{utilization: 90},
	},
	{
		"sharing equal rows",
		steadyState(6000, newUpstream(sharing, 32, lognormal(2, 0.15))).withMaxLimit(2048),
		measurements{utilization: 90},
	},
	{
		"batching", steadyState(12000, newUpstream(batching, 32, lognormal(2, 0.8))).withMaxLimit(2048),
		measurements{utilization: 80, queueDelay: 20},
	},

	{"provider", steadyState(12000, unlimitedUpstream), measurements{utilization: 90}},
	{
		"provider of minutes", steadyState(12000, newUpstream(rejecting, unlimited, lognormal(180, 0.25))),
		measurements{utilization: 90},
	},
	{
		"provider with short and long rows",
		steadyState(10000, newUpstream(rejecting, unlimited, mixed(0.3, 10, 0.5))).withMaxLimit(256),
		measurements{utilization: 90},
	},
	{
		"provider rows grow", steadyState(16000,
			unlimitedUpstream).withMaxLimit(256).withChange(setServiceTime(lognormal(20, 0.7))), measurements{utilization: 90},
	},
	{
		"provider hangs at times",
		steadyState(12000, newUpstream(rejecting, unlimited, lognormal(20, 0.5)).withHangs(0.002)).withMaxLimit(256),
		measurements{utilization: 90, timeouts: 50},
	},
	{
		"maximum limit 16", steadyState(6000, unlimitedUpstream).withMaxLimit(16),
		measurements{utilization: 95, minLimit: 16},
	},
	{
		"maximum limit 32", steadyState(6000, unlimitedUpstream).withMaxLimit(32),
		measurements{utilization: 95, minLimit: 32},
	},
	{
		"maximum limit 64", steadyState(6000, unlimitedUpstream).withMaxLimit(64),
		measurements{utilization: 95, minLimit: 64},
	},
	{
		"maximum limit 64 of equal rows", steadyState(6000, newUpstream(queueing, 64, fixed(0.2))).withMaxLimit(64),
		measurements{utilization: 95, minLimit: 64},
	},

	{
		"instant", steadyState(40000, newUpstream(queueing, 2, uniform(20e-6, 300e-6))),
		measurements{utilization: 90, meanLimit: 32, queueDelay: 300},
	},

	{
		"10 a second", wholeBatch(1000, newUpstream(tokenBucket, 10, fixed(0.02))),
		measurements{utilization: 90, rejections: 30},
	},
	{
		"10 a second of slow rows", wholeBatch(2000, newUpstream(tokenBucket, 10, lognormal(3, 0.5))),
		measurements{utilization: 75, rejections: 8},
	},
	{
		"500 a second", wholeBatch(20000, newUpstream(tokenBucket, 500, lognormal(0.2, 0.5))),
		measurements{utilization: 90, rejections: 10},
	},
	{
		"10 each second", wholeBatch(1000, newUpstream(fixedWindow, 10, fixed(0.02))),
		measurements{utilization: 85, rejections: 25},
	},
	{
		"100 each second", wholeBatch(5000, newUpstream(fixedWindow, 100, fixed(0.05))),
		measurements{utilization: 75, rejections: 10},
	},
	{
		"50 each second of slow rows",
		wholeBatch(5000, newUpstream(fixedWindow, 50, lognormal(2, 0.5))),
		measurements{utilization: 70, rejections: 5},
	},
	{
		"500 each second", wholeBatch(20000, newUpstream(fixedWindow, 500, lognormal(0.2, 0.5))),
		measurements{utilization: 70, rejections: 8},
	},
}

// seedCount returns the number of runs of each workload: SIMULATION_SEEDS, or 1.
func seedCount() int {
	n, _ := strconv.Atoi(os.Getenv("SIMULATION_SEEDS"))
	return max(n, 1)
}

// satisfies reports whether m is within bounds, as workloads describes them.
func (m measurements) satisfies(bounds measurements) bool {
	return m.utilization >= bounds.utilization && m.meanLimit >= bounds.meanLimit && m.minLimit >= bounds.minLimit &&
		m.rejections <= cmp.Or(bounds.rejections, 2) && m.queueDelay <= cmp.Or(bounds.queueDelay, 8) &&
		m.timeouts <= bounds.timeouts
}

func TestWorkloads(t *testing.T) {
	for _, test := range workloads {
		t.Run(test.name, func(t *testing.T) {
			worst := measurements{utilization: math.Inf(1), meanLimit: math.Inf(1), minLimit: math.MaxInt}
			for seed := range seedCount() {
				s := newSimulation(test.load, seed)
				s.run()
				actual := s.measure()
				worst = measurements{
					utilization: min(worst.utilization, actual.utilization),
					meanLimit:   min(worst.meanLimit, actual.meanLimit),
					minLimit:    min(worst.minLimit, actual.minLimit),
					rejections:  max(worst.rejections, actual.rejections),
					queueDelay:  max(worst.queueDelay, actual.queueDelay),
					timeouts:    max(worst.timeouts, actual.timeouts),
				}
			}
			t.Logf("utilization %.1f%%, rejections %.1f, queue delay %.1f, timeouts %d, limit %.0f (minimum %d)",
				worst.utilization, worst.rejections, worst.queueDelay, worst.timeouts, worst.meanLimit, worst.minLimit)
			expected := test.expected
			if !worst.satisfies(expected) {
				t.Errorf("expected %+v", expected)
			}
		})
	}
}
