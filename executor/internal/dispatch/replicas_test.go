package dispatch

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/syncutil"
)

const (
	firstReplica  = "http://192.0.2.1:80"
	secondReplica = "http://192.0.2.2:80"
	// lookupDelay covers the interval between two lookups, and a heartbeat.
	lookupDelay = 1500 * time.Millisecond
)

// fakeResolver gives every name the same IPv4 addresses.
type fakeResolver struct {
	latency time.Duration

	mu        sync.Mutex
	addresses []string
}

func (r *fakeResolver) setAddresses(addresses ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addresses = addresses
}

func (r *fakeResolver) LookupNetIP(ctx context.Context, network, _ string) (addresses []netip.Addr, err error) {
	if err := syncutil.Sleep(ctx, r.latency); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if network != "ip4" || len(r.addresses) == 0 {
		return nil, &net.DNSError{IsNotFound: true}
	}
	for _, address := range r.addresses {
		addresses = append(addresses, netip.MustParseAddr(address))
	}
	return addresses, nil
}

func (f *fixture) discoverAddresses(addresses ...string) {
	f.main.Discovery = config.DiscoveryDNS
	f.resolver.setAddresses(addresses...)
}

func (f *fixture) countCallsByReplica() counts {
	callCounts := counts{}
	for _, c := range f.listCalls() {
		callCounts[c.replica]++
	}
	return callCounts
}

func TestReplicaKeepsItsCooldownWhileItsAddressStays(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.discoverAddresses("192.0.2.1")
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.replica == secondReplica {
				return newOutcome(upstream.Succeeded), time.Millisecond
			}
			outcome := newOutcome(upstream.RateLimited)
			outcome.RetryAfter = time.Minute
			return outcome, time.Millisecond
		})
		f.publishRows(1, 1)
		f.advanceClock(lookupDelay)
		f.resolver.setAddresses("192.0.2.2", "192.0.2.1")
		f.publishRows(2, 10)
		f.advanceClock(lookupDelay)
		f.assertResults(counts{"m/1": 10})
		f.assertEqual("calls", f.countCallsByReplica(), counts{firstReplica: 1, secondReplica: 10})
		replicas := f.peers.getHeartbeat(testExecutorID).Upstreams["main"].Replicas
		f.assertEqual("wait reason of the first replica", replicas[0].WaitReason, batch.WaitRateLimited)
	})
}

func TestFailureOnRemovedReplicaCostsNoAttempt(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxAttempts = 1
		f.discoverAddresses("192.0.2.1")
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.replica == firstReplica {
				return newOutcome(upstream.ServerError), time.Minute
			}
			return newOutcome(upstream.Succeeded), time.Millisecond
		})
		f.publishRows(1, 1)
		f.advanceClock(lookupDelay)
		f.resolver.setAddresses("192.0.2.2")
		f.advanceClock(time.Minute)
		f.assertResults(counts{"m/1": 1})
		f.assertEqual("calls", f.countCallsByReplica(), counts{firstReplica: 1, secondReplica: 1})
	})
}

func TestNoCallStartsBeforeTheFirstLookup(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.discoverAddresses("192.0.2.1")
		f.resolver.latency = 3 * time.Second
		f.start(succeedAfter(time.Millisecond))
		f.publishRows(1, 2)
		f.advanceClock(f.resolver.latency + lookupDelay)
		f.assertEqual("calls", f.countCallsByReplica(), counts{firstReplica: 2})
	})
}

func TestOpenFileLimitBoundsOnlyTheDefaultCeiling(t *testing.T) {
	for maxConcurrency, expected := range map[int]int{0: 3, 5: 5} {
		runTest(t, func(f *fixture) {
			f.main.MaxConcurrency = maxConcurrency
			f.maxOpenCalls = 3
			f.start(succeedAfter(time.Second))
			f.publishRows(1, 100)
			f.advanceClock(time.Minute)
			peakInFlight := 0
			for _, c := range f.listCalls() {
				peakInFlight = max(peakInFlight, c.inFlight)
			}
			f.assertEqual("peak calls in flight", peakInFlight, expected)
		})
	}
}

func TestLimitFollowsTheWorkingReplicas(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.main.MaxConcurrency = 0
		f.discoverAddresses("192.0.2.1")
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.replica != firstReplica && c.replica != secondReplica {
				return newOutcome(upstream.Unreachable), time.Millisecond
			}
			return newOutcome(upstream.Succeeded), time.Millisecond
		})
		// Too few rows end for the controller to change the limit itself.
		getLimitAfterRows := func(first, last int, addresses ...string) int {
			f.resolver.setAddresses(addresses...)
			f.advanceClock(lookupDelay)
			f.publishRows(first, last)
			f.advanceClock(lookupDelay)
			return f.peers.getHeartbeat(testExecutorID).Upstreams["main"].Limit
		}
		limit := getLimitAfterRows(1, 1, "192.0.2.1")
		grownLimit := getLimitAfterRows(2, 4, "192.0.2.1", "192.0.2.2", "192.0.2.3")
		f.assertEqual("limit with a second replica and an unreachable one", grownLimit, 2*limit)
		f.assertEqual("limit after their removal", getLimitAfterRows(5, 5, "192.0.2.1"), limit)
	})
}
