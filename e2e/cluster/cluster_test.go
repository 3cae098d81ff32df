//go:build unix

package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
)

const concurrency = 16

func formatClusterConfig(upstream *fake.Upstream, lines ...string) string {
	return fmt.Sprintf(
		"upstreams: {fake: {base_url: %q, max_concurrency: %d}}\nnats: {replicas: 3}\n%s\n",
		upstream.URL,
		concurrency,
		strings.Join(lines, "\n"),
	)
}

func TestFaults(t *testing.T) {
	serviceLists := []string{"gateway,ingest", "scheduler,notifier", "executor"}
	if *faultCount > 0 {
		serviceLists = []string{"gateway", "ingest", "scheduler", "notifier", "executor"}
	}
	// The services start first, and then race to create the streams.
	cluster := newNodes(t)
	w := newWorkload(t)
	processes := startServiceProcesses(
		t,
		cluster,
		formatClusterConfig(w.upstream, "webhooks: {allow_networks: [127.0.0.1/32]}"),
		serviceLists...)
	cluster.start()
	processes.awaitReady()
	cluster.awaitHealthy()
	w.gateways = processes.filterByService("gateway")

	random := rand.New(rand.NewPCG(*seed, 0))
	tracks := planFaults(random, *faultCount, cluster, processes)
	if *faultCount == 0 {
		newRandomFault := func(service string, kind int, duration time.Duration) fault {
			return processes.filterByService(service)[random.IntN(2)].newFault(kind, duration)
		}
		tracks = [][]fault{
			{cluster.newFault(faultWipe, random.IntN(3), 0)},
			{newRandomFault("executor", faultKill, time.Second), newRandomFault("executor", faultDisconnect, time.Second)},
			{newRandomFault("notifier", faultSuspend, 7*time.Second)},
			{newRandomFault("ingest", faultTerminate, time.Second), newRandomFault("ingest", faultKill, time.Second)},
		}
	}
	assertCheckerDetectsBugs(t, runFaults(t, w, processes, tracks))
}

// runFaults injects the faults of tracks while the clients of w run, and returns the history, which it has checked.
func runFaults(t *testing.T, w *workload, processes serviceProcesses, tracks [][]fault) history {
	stop := w.startClients(*seed)
	defer stop()
	lossy := runTracks(t, tracks, w.upstream)
	stop()
	if t.Failed() {
		t.FailNow()
	}
	processes.awaitReady()

	observed := w.collectHistory()
	observed.lossyFaultRanges = lossy
	t.Logf(
		"%d faults, %d batches, %d rows called, %d ticks, %d calls repeated",
		len(
			slices.Concat(tracks...),
		),
		len(observed.batches),
		len(observed.callsByRow),
		len(observed.runCreationTimes),
		len(observed.repeatedCallTimes),
	)
	if found := observed.check(); len(found) > 0 {
		t.Fatalf("%d violations:\n%s", len(found), strings.Join(found[:min(len(found), 30)], "\n"))
	}
	return observed
}

// assertCheckerDetectsBugs modifies a valid history as each kind of bug would, and expects a violation.
func assertCheckerDetectsBugs(t *testing.T, valid history) {
	for expected, injectBug := range map[string]func(h *history, b *batchHistory, firstLine string){
		"has 0 results": func(_ *history, b *batchHistory, line string) {
			b.last.output = strings.TrimPrefix(b.last.output, line)
		},
		"has 2 results": func(_ *history, b *batchHistory, line string) { b.last.output += line },
		"never sent":    func(h *history, b *batchHistory, _ string) { delete(h.callsByRow, b.rowIDs[0]) },
		"lost or changed": func(_ *history, b *batchHistory, line string) {
			b.partialResults = strings.Replace(line, "attempt", "another", 1)
		},
		"should have ended": func(_ *history, b *batchHistory, _ string) { b.isCancelled = true },
		"changed after":     func(_ *history, b *batchHistory, line string) { b.first.errors = line },
		"does not resolve":  func(_ *history, b *batchHistory, _ string) { b.first.hasUnresolvedFile = true },
		"add up": func(_ *history, b *batchHistory, _ string) {
			b.last.batch = strings.Replace(b.last.batch, `"total":`, `"total":1`, 1)
		},
		"its webhooks were": func(h *history, b *batchHistory, _ string) { delete(h.eventTypesByBatch, b.id) },
		"were acknowledged": func(h *history, _ *batchHistory, _ string) { h.listedIDs = append(h.listedIDs, "batch_twin") },
		"ran 2 times": func(h *history, _ *batchHistory, _ string) {
			h.runCreationTimes = append(h.runCreationTimes, h.nextTick+60, h.nextTick+61)
		},
		"did not run": func(h *history, _ *batchHistory, _ string) { h.nextTick += 120 },
		"was repeated": func(h *history, _ *batchHistory, _ string) {
			allowedCount := maxRowsInFlight * len(h.lossyFaultRanges)
			h.repeatedCallTimes = slices.Repeat([]time.Time{h.lossyFaultRanges[0].from}, allowedCount+1)
		},
	} {
		h := valid.clone()
		index := slices.IndexFunc(h.batches, func(b *batchHistory) bool { return !b.isCancelled })
		line, _, _ := strings.Cut(h.batches[index].last.output, "\n")
		injectBug(&h, h.batches[index], line+"\n")
		if found := strings.Join(h.check(), "\n"); !strings.Contains(found, expected) {
			t.Errorf("expected a violation with %q, got: %s", expected, found)
		}
	}
}
