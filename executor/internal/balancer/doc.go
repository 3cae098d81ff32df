// Package balancer limits the calls to each replica by the load that its server reports, and selects the replica of
// each call.
//
// It starts no goroutine, takes no lock and reads no clock. Its caller serializes access, passes the time, and reads
// a replica's load whenever BeginPoll returns true.
//
// # Limits
//
// A server that reports its queue (queueLimit) gets more calls while nothing waits, in steps that double. Then it gets
// as many as it runs, plus those that it starts in a fraction of a second. A server with slots reports no queue, and
// gets one call for each slot.
//
// Requests that no executor sent belong to other clients (otherClients). While there are any, the queue is shorter
// and some slots stay free. A full server with slots cannot show that another client waits, so the slot of a long
// call is reused only after a poll: by then a waiting request has taken it.
//
// A signal that does not follow this executor's calls is stale, or describes one backend behind a load balancer
// (validator). A replica without a valid signal has no limit here, and package concurrency governs its calls.
//
// # Prefix affinity
//
// The rows of a Group share a prefix. They wait for the replica, or the slot, that got the first of them, while rows
// of other groups fill the others. A group spreads to a further replica only when that has nothing else to run.
//
// # Testing
//
// The tests run on package gpumodel. After changing a constant, run SIMULATION_SEEDS=10 go test -v, which prints each
// workload's worst results in 10 runs.
package balancer
