//go:build unix

package cluster

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// newShortContext is for a request that is polled, since one sent during an election gets no reply.
func newShortContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestRollingRestartRepeatsNoCall(t *testing.T) {
	t.Parallel()
	var rolled atomic.Bool
	upstream := fake.Start(t, fake.Options{Script: func(fake.Call) fake.Reply {
		if rolled.Load() {
			return fake.Reply{}
		}
		return fake.Reply{Delay: 300 * time.Millisecond}
	}})
	cluster := newNodes(t)
	cluster.start()
	processes := startServiceProcesses(
		t,
		cluster,
		formatClusterConfig(upstream),
		"gateway,ingest,scheduler,executor,notifier",
	)
	processes.awaitReady()
	rows := harness.IDs("row", 600)
	id := processes[0].awaitReady().Submit(harness.Lines(harness.Model, rows...)).ID
	for _, process := range append(processes, processes[0]) {
		calls := upstream.Stats().Calls
		harness.WaitUntil(t, "more calls", func() bool { return upstream.Stats().Calls >= min(calls+concurrency, len(rows)) })
		process.stop(syscall.SIGTERM)
		process.start()
		process.awaitReady()
	}
	rolled.Store(true)
	processes[1].awaitReady().CheckSucceeded(id, rows)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(rows))
}

// ROWS is lost with the nodes, so the producer publishes the rows again, to any executor.
func TestLongCallsSurviveRestartOfEveryNode(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	upstream := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Until: release})})
	cluster := newNodes(t)
	cluster.start()
	_, urls := cluster.newClientProxies()
	serve := harness.NewServiceStarter(t, urls, harness.Options{Config: formatClusterConfig(upstream)})
	gateway := serve("gateway,ingest,scheduler,notifier")
	rows := harness.IDs("row", concurrency/2)
	serve("executor")
	id := gateway.Submit(harness.Lines(harness.Model, rows...)).ID
	harness.WaitUntil(t, "every call", func() bool { return upstream.Stats().InFlight == len(rows) })
	serve("executor")

	cluster.newFault(faultKillAll, 0, 0).inject(0)
	js := harness.JetStream(t, urls)
	harness.WaitUntil(t, "the rows to be delivered again", func() bool {
		queue, err := js.Consumer(newShortContext(t), "BARGE_ROWS", "fake")
		return err == nil && queue.CachedInfo().NumAckPending == len(rows)
	})
	close(release)
	gateway.CheckSucceeded(id, rows)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(rows))
}

func TestPartitionedLeaderServesNoStaleRead(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{})
	cluster := newNodes(t)
	cluster.start()
	proxies, urls := cluster.newClientProxies()
	js := harness.JetStream(t, urls)
	options := harness.Options{Config: formatClusterConfig(upstream)}
	harness.NewServiceStarter(t, urls, options)("gateway").Kill() // creates the streams
	leaderIndex := -1
	harness.WaitUntil(t, "the records to have a leader", func() bool {
		if records, err := js.Stream(newShortContext(t), "KV_BARGE_RECORDS"); err == nil {
			leaderIndex = slices.IndexFunc(cluster, func(n *node) bool { return n.name == records.CachedInfo().Cluster.Leader })
		}
		return leaderIndex >= 0
	})
	serve := func(proxy *faultProxy) *harness.Server {
		return harness.NewServiceStarter(t, proxy.url(), options)("gateway,ingest")
	}
	partitioned := serve(proxies[leaderIndex])
	other := serve(proxies[(leaderIndex+1)%3])

	cluster[leaderIndex].routes.setFaults(true, false)
	var id string
	harness.WaitUntil(t, "the majority to accept a batch", func() bool {
		id = other.Do(http.MethodPost, "/v1/batches", harness.Inline("echo", "a")).Get("id").Str
		return id != ""
	})
	defer time.AfterFunc(time.Second, func() { cluster[leaderIndex].routes.setFaults(false, false) }).Stop()
	if response := partitioned.Do(http.MethodGet, "/v1/batches/"+id, nil); response.Status == http.StatusNotFound {
		t.Errorf("an acknowledged batch: %s", response)
	}
}
