package concurrency

const unlimited = 1 << 20

func setSlots(n int) func(*upstream) { return func(u *upstream) { u.slots = n } }
func setServiceTime(times latencyDistribution) func(*upstream) {
	return func(u *upstream) { u.serviceTime = times }
}

func wholeBatch(rows int, u upstream) workload { return workload{upstream: u, rows: rows} }
func steadyState(rows int, u upstream) workload {
	return workload{upstream: u, rows: rows, isSteadyState: true}
}

func (w workload) withChange(change func(*upstream)) workload { w.change = change; return w }
func (w workload) withMaxLimit(maxLimit int) workload         { w.maxLimit = maxLimit; return w }
func (w workload) sharedBy(n int) workload                    { w.controllers = n; return w }

func newUpstream(k overloadPolicy, slots int, times latencyDistribution) upstream {
	return upstream{policy: k, slots: slots, serviceTime: times}
}
func (u upstream) withSpuriousRejections(share float64) upstream {
	u.spuriousRejectionRate = share
	return u
}
func (u upstream) withFailures(share float64) upstream        { u.failureRate = share; return u }
func (u upstream) withHangs(share float64) upstream           { u.hangRate = share; return u }
func (u upstream) withRoundTripTime(seconds float64) upstream { u.roundTripTime = seconds; return u }

var (
	rejectingUpstream = newUpstream(rejecting, 256, fixed(0.2))
	queueingUpstream  = newUpstream(queueing, 8, lognormal(0.1, 1))
	unlimitedUpstream = newUpstream(rejecting, unlimited, lognormal(2, 1))
)
