package main

import (
	"flag"
	"fmt"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var activeBatches = flag.Int("active", 10_000, "running batches in the recovery workloads")

func init() {
	registerWorkloads(
		workload{
			name:        "recovery",
			description: "reload, kill -9 and SIGTERM with 10,000 running batches, on 256 slots of 200 ms",
			isLarge:     true,
			run:         func(t *trial) { measureRecovery(t, 200*time.Millisecond) },
		},
		workload{
			name:        "recovery-instant",
			description: "the same on an instant upstream",
			isLarge:     true,
			run:         func(t *trial) { measureRecovery(t, 0) },
		},
	)
}

func measureRecovery(t *trial, delay time.Duration) {
	const clients, rowsPerBatch = 32, 200
	t.startUpstream(fake.Options{Script: fake.Always(fake.Reply{Delay: delay})})
	formatConfig := func(settings string) string {
		const format = "upstreams:\n  main: {base_url: %q, max_concurrency: 256%s}\nmodels: [{name: '*', upstream: main}]\n"
		return fmt.Sprintf(format, t.fake.URL, settings)
	}
	later := time.Now().UTC().Add(6 * time.Hour)
	inactive := fmt.Sprintf(", active_hours: '%s-%s UTC'", later.Format("15:04"), later.Add(time.Hour).Format("15:04"))
	t.startServer(harness.Options{Config: formatConfig(inactive)})
	rows := plainProfile.generateRows("row", rowsPerBatch)
	request := harness.NewBatch{Endpoint: rows.endpoint(), Window: "24h"}
	request.InputFileID = t.client.Upload("rows.jsonl", rows.formatJSONL())
	t.runParallel(clients, *activeBatches, func(int) { t.client.Create(request) })

	t.server.Reload(formatConfig(""))
	for t.fake.Stats().Succeeded < 2**activeBatches && !t.server.Exited() { // so that every batch has results
		time.Sleep(10 * time.Millisecond)
	}
	cpuBefore := t.serverCPU()
	usualRate := t.measureCallRate(10 * time.Second)
	t.report("calls a second", usualRate)
	t.report("server CPU, % of a core", 10*(t.serverCPU()-cpuBefore).Seconds())
	t.reportMemory("server peak memory, MB", "VmHWM")
	t.timeRecovery("a reload", usualRate, func() { t.server.Reload(formatConfig(", timeout: 9m")) })
	t.timeRecovery("kill -9", usualRate, t.server.Restart)
	t.server.Stop()
	t.timeRecovery("SIGTERM", usualRate, t.server.Restart)
}

func (t *trial) measureCallRate(period time.Duration) float64 {
	before := t.fake.Stats().Succeeded
	start := time.Now()
	time.Sleep(period)
	return perSecond(t.fake.Stats().Succeeded-before, time.Since(start))
}

// timeRecovery reports the rate from 5 s to 10 s after the start of disrupt.
func (t *trial) timeRecovery(name string, usualRate float64, disrupt func()) {
	const window = 5 * time.Second
	start := time.Now()
	before := t.fake.Stats().Succeeded
	disrupt()
	t.report("after "+name+": ready, ms", toMillis(time.Since(start)))
	time.Sleep(window - time.Since(start))
	t.report(
		"after "+name+": share of the rate, first 5 s",
		perSecond(t.fake.Stats().Succeeded-before, time.Since(start))/usualRate,
	)
	t.report("after "+name+": share of the rate, next 5 s", t.measureCallRate(window)/usualRate)
	t.reportMemory("after "+name+": server peak memory, MB", "VmHWM")
}
