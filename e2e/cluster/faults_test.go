//go:build unix

package cluster

import (
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// A fault disrupts a process or its connections for a duration. inject returns once the target has recovered.
type fault struct {
	name string
	// isLossy reports that responses in flight may be lost, and their calls repeated.
	isLossy  bool
	duration time.Duration
	inject   func(duration time.Duration)
}

type faultTarget interface {
	start()
	signal(os.Signal)
	stop(os.Signal)
}

// The kinds up to faultStall apply to both NATS nodes and service processes.
const (
	faultKill = iota
	faultTerminate
	faultSuspend
	faultDisconnect
	faultStall
	faultWipe
	faultKillAll

	processFaultKindCount = faultStall + 1
	nodeFaultKindCount    = faultKillAll + 1
)

var faultNames = []string{
	"kill",
	"terminate",
	"suspend",
	"disconnect",
	"stall the connections of",
	"wipe",
	"kill every node, from",
}

func injectFault(kind int, target faultTarget, proxies faultProxies, duration time.Duration) {
	switch kind {
	case faultKill, faultTerminate:
		target.stop(map[int]os.Signal{faultKill: syscall.SIGKILL, faultTerminate: syscall.SIGTERM}[kind])
		time.Sleep(duration / 4)
		target.start()
	case faultSuspend:
		target.signal(syscall.SIGSTOP)
		time.Sleep(duration)
		target.signal(syscall.SIGCONT)
	case faultDisconnect, faultStall:
		proxies.setFaults(kind == faultDisconnect, kind == faultStall)
		time.Sleep(duration)
		proxies.setFaults(false, false)
	}
}

func (p *serviceProcess) newFault(kind int, duration time.Duration) fault {
	// Rows that a producer has published may arrive after its successor has published them again.
	lossy := p.hasService("executor") && kind != faultTerminate || p.hasService("ingest") && kind >= faultSuspend
	return fault{
		name:     faultNames[kind] + " " + p.name,
		isLossy:  lossy,
		duration: duration,
		inject: func(duration time.Duration) {
			injectFault(kind, p, p.proxies, duration)
			p.awaitReady()
		},
	}
}

func (all nodes) newFault(kind, index int, duration time.Duration) fault {
	n := all[index]
	return fault{
		name:     faultNames[kind] + " " + n.name,
		isLossy:  true,
		duration: duration,
		inject: func(duration time.Duration) {
			switch kind {
			case faultWipe:
				n.stop(syscall.SIGKILL)
				harness.RequireNoError(n.t, os.RemoveAll(n.storeDirectory))
				n.start()
			case faultKillAll:
				for i := range all {
					all[(index+i)%len(all)].stop(syscall.SIGKILL)
				}
				all.start()
			default:
				injectFault(kind, n, n.routes, duration)
			}
			all.awaitHealthy()
		},
	}
}

// planFaults distributes count faults over tracks, which run concurrently. The first track has all node faults, so
// that only faultKillAll stops two nodes at once.
func planFaults(random *rand.Rand, count int, cluster nodes, processes serviceProcesses) [][]fault {
	const processTrackCount, nodeShare = 3, 6
	// Some durations exceed the lease TTL, an election and ack_wait.
	duration := func() time.Duration {
		return time.Duration(random.Float64() * random.Float64() * float64(16*time.Second))
	}
	tracks := make([][]fault, 1+processTrackCount)
	kinds := random.Perm(nodeFaultKindCount)
	for i := range count {
		if i%nodeShare == 0 {
			tracks[0] = append(
				tracks[0],
				cluster.newFault(kinds[i/nodeShare%nodeFaultKindCount], random.IntN(len(cluster)), duration()),
			)
			continue
		}
		index := random.IntN(len(processes))
		track := 1 + index%processTrackCount
		tracks[track] = append(tracks[track], processes[index].newFault(random.IntN(processFaultKindCount), duration()))
	}
	return tracks
}

// runTracks injects the faults and returns the time ranges of the lossy ones. Each fault first waits for new
// calls, so that it hits work in progress.
func runTracks(t *testing.T, tracks [][]fault, upstream *fake.Upstream) (lossy []timeRange) {
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, track := range tracks {
		running.Go(func() {
			for _, f := range track {
				if t.Failed() {
					return
				}
				since := time.Now()
				calls := upstream.Stats().Calls
				harness.WaitUntil(t, "new calls", func() bool { return upstream.Stats().Calls > calls+concurrency })
				start := time.Now()
				f.inject(f.duration)
				if f.isLossy {
					mu.Lock()
					lossy = append(lossy, timeRange{from: start, to: time.Now()})
					mu.Unlock()
				}
				t.Logf("%s %s (waited %.1f s for calls; fault lasted %.1f s; recovered after %.1f s)",
					start.Format("15:04:05.0"), f.name, start.Sub(since).Seconds(), f.duration.Seconds(), time.Since(start).Seconds())
			}
		})
	}
	running.Wait()
	return lossy
}
