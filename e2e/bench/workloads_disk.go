package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:        "slow-fsync",
			description: "50,000 rows with 2 ms added to each fsync (needs strace)",
			isLarge:     true,
			run:         measureSlowFsync,
		},
	)
}

func measureSlowFsync(t *trial) {
	const rows = 50_000
	measure := func(name string, wrapper []string) (rate float64) {
		t.runSubtrial(name, func(t *trial) {
			t.startUpstream(fake.Options{})
			t.startServer(harness.Options{Upstream: t.fake.URL, Wrapper: wrapper})
			defer t.server.Stop()
			rate = perSecond(rows, t.timeBatch(generateBatchFile("row", rows)))
			t.report("rows/s", rate)
			t.report("10 rows, ms", t.measureSmallBatchMillis())
		})
		return rate
	}
	log := filepath.Join(t.TempDir(), "strace.log")
	usual := measure("usual", nil)
	t.report("traced: share of the usual rate", measure("traced", traceSyncs(log))/usual)
	t.report("slow: share of the usual rate", measure("slow", delaySyncs(log, 2*time.Millisecond))/usual)

	calls, err := os.ReadFile(log)
	t.requireNoError(err)
	delayed := strings.Count(string(calls), "(DELAYED)")
	if delayed == 0 {
		t.Fatalf("strace delayed no fsync:\n%.1000s", calls)
	}
	t.report("slow: fsyncs delayed", float64(delayed))
}

// traceSyncs is a command under which the server stops at each sync, and runs
// freely otherwise. strace stops a thread at every system call until its first
// traced one, so the list has sigaltstack, which each Go thread calls at its start.
func traceSyncs(log string) []string {
	return []string{
		"strace",
		"-D",
		"-f",
		"--seccomp-bpf",
		"-o",
		log,
		"--signal=none",
		"--trace=fsync,fdatasync,sigaltstack",
	}
}

func delaySyncs(log string, delay time.Duration) []string {
	return append(traceSyncs(log), fmt.Sprintf("--inject=fsync,fdatasync:delay_exit=%d", delay.Microseconds()))
}
