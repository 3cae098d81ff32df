// Package concurrency adapts the number of calls that an upstream has in flight.
//
// A Controller starts no goroutine, takes no lock and reads no clock. Its caller
// serializes access and passes the wall-clock time.
//
// An upstream signals overload in one of three ways, and each has its own limit.
//
// # Latency: window
//
// The window compares recent latency with the base latency, which is the latency
// without queueing. It triples in each round while the two are close, and then
// stays at a few times the upstream's capacity, which keeps every slot busy.
// Latency is the signal because throughput is too noisy to reveal a queue. The
// window grows only while latency is close to the base, because growth after
// every acceptable round would accumulate noise.
//
// Rounds of slow rows take seconds, so during the first ramp a call that overtakes
// others opens the window at once. Calls to a replica with a load signal bypass the
// window (AdmitExternal), because package balancer limits them.
//
// Longer rows raise latency just as a longer queue does, so a periodic probe
// lowers the limit for one round and measures the base latency again. A call that
// completes before earlier ones ran in parallel with them, and this parallelism
// sets the probe's limit. No fixed fraction would do: a high one cannot drain the
// queue of a single slot, and a low one costs a short batch a tenth of its throughput.
//
// # Rejections above a number of calls: rejectionLimit
//
// Each rejection lowers the limit by one call; halving it would leave a third of
// the capacity unused. After a cooldown the limit grows exponentially. An upstream
// at capacity also rejects the next call, so rejections count only in bursts:
// otherwise a few spurious ones would remove most of the capacity. Unused slots
// open one at a time, because each slot too many costs a rejection.
//
// # Rejections above a rate: rateLimit
//
// If rejections continue while the rejectionLimit falls, calls are paced at the
// rate that the upstream accepted.
//
// # Testing
//
// The tests are a simulation. After changing a constant, run
// SIMULATION_SEEDS=50 go test -v, which prints each workload's worst results in 50 runs.
package concurrency
