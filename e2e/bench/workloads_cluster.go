package main

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:        "replicas",
			description: "50,000 rows on three replicas, beside the embedded server",
			run:         measureReplicas,
		},
	)
	registerWorkloads(
		workload{
			name:        "failover",
			description: "kill -9 of an executor, then of the leader of every lease, on three replicas",
			isLarge:     true,
			run:         measureFailover,
		},
	)
	for _, n := range []int{1, 2, 4} {
		registerWorkloads(workload{
			name:    fmt.Sprint("executors-", n),
			isLarge: true,
			run:     measureExecutors(n),
			description: fmt.Sprintf(
				"100,000 rows on 1,024 slots of 200 ms, with three replicas and executors in %d processes",
				n,
			),
		})
	}
}

const everyService = "gateway,ingest,scheduler,executor,notifier"

// startCluster starts three NATS nodes in this process, and returns a function that gives the options of a Barge
// process on them.
func (t *trial) startCluster(syncAlways bool) func(services string) harness.Options {
	// Each node needs a route at startup. The first node's route never responds.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	t.requireNoError(err)
	t.Cleanup(func() { _ = silent.Close() })
	route := silent.Addr()
	urls := []string{}
	for i := range 3 {
		node := harness.StartNATS(t, func(o *server.Options) {
			o.ServerName = fmt.Sprint("node", i)
			o.SyncAlways = syncAlways
			o.Cluster = server.ClusterOpts{Name: "bench", Host: "127.0.0.1", Port: server.RANDOM_PORT}
			o.Routes = server.RoutesFromStr("nats://" + route.String())
		})
		route = node.ClusterAddr()
		urls = append(urls, node.ClientURL())
	}
	return func(services string) harness.Options {
		return harness.Options{
			Config: fmt.Sprintf("upstreams: {fake: {base_url: %q, max_concurrency: 1024}}\nnats: {replicas: 3}", t.fake.URL),
			Args:   []string{"--nats", strings.Join(urls, ","), "--services", services},
		}
	}
}

func measureReplicas(t *trial) {
	const rows = 50_000
	measure := func(name, prefix string) {
		t.report(name, perSecond(rows, t.timeBatch(generateBatchFile(prefix, rows))))
		t.server.Stop()
	}
	t.start(fake.Options{})
	measure("embedded, rows/s", "embedded")
	t.startServer(t.startCluster(false)(everyService))
	measure("three replicas, rows/s", "stock")
	t.startServer(t.startCluster(true)(everyService))
	measure("three that sync every write, rows/s", "synced")
}

func measureExecutors(n int) func(*trial) {
	return func(t *trial) {
		const rows, slots, rowTime = 100_000, 1024, 200 * time.Millisecond
		t.startUpstream(fake.Options{Slots: slots, Script: fake.Always(fake.Reply{Delay: rowTime})})
		options := t.startCluster(false)
		t.startServer(options("gateway,ingest,scheduler,notifier"))
		for range n {
			harness.Serve(t, options("executor"))
		}
		r := t.newBatchRun(generateBatchFile("row", rows))
		r.submit()
		start := time.Now()
		t.awaitResponses(rows / 10)
		warm := time.Now()
		before := t.fake.Stats()
		t.awaitResponses(rows - slots)
		steady := (t.fake.Stats().ServiceTime - before.ServiceTime).Seconds() / (slots * time.Since(warm).Seconds())
		t.awaitResponses(rows)
		t.report("% of capacity", 100*perSecond(rows, time.Since(start))*rowTime.Seconds()/slots)
		t.report("% after the first tenth", 100*steady)
		r.downloadResults()
		r.checkSucceeded()
		t.report("peak concurrency", float64(t.fake.Stats().PeakInFlight))
		t.report("calls rejected", float64(t.fake.Stats().Rejected))
	}
}

func measureFailover(t *trial) {
	const rows, leaderServices = 4, "ingest,scheduler,notifier"
	t.startUpstream(fake.Options{Script: fake.Always(fake.Reply{Until: make(chan struct{})})})
	options := t.startCluster(false)
	t.startServer(options("gateway"))
	leader := harness.Serve(t, options(leaderServices))
	executor := harness.Serve(t, options("executor"))
	timeAfter := func(killed *harness.Server, r *batchRun) float64 {
		killed.Kill()
		start := time.Now()
		if r.batch.ID == "" {
			r.submit()
		}
		r.downloadResults()
		defer r.checkSucceeded()
		return time.Since(start).Seconds()
	}
	r := t.newBatchRun(generateBatchFile("hung", rows))
	r.submit()
	harness.WaitUntil(t, "every call", func() bool { return t.fake.Stats().InFlight == rows })
	t.fake.SetScript(nil)
	harness.Serve(t, options("executor"))
	t.report("until a dead executor's rows are done, s", timeAfter(executor, r))
	harness.Serve(t, options(leaderServices))
	t.report("until a standby has run a new batch, s", timeAfter(leader, t.newBatchRun(generateBatchFile("new", rows))))
}
