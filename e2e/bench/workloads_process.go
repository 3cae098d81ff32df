package main

import (
	"sync"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{name: "idle", description: "a server with nothing to do", run: measureIdle},
		workload{name: "run", description: "barge run on 10 rows, from start to exit", run: measureRunCommand},
		workload{name: "resume", description: "kill -9 at half of 20,000 rows of 10 ms", run: measureResume},
	)
}

func measureIdle(t *trial) {
	const period = 10 * time.Second
	t.start(fake.Options{})
	t.timeBatch(generateBatchFile("row", 10))
	time.Sleep(time.Second)
	before := t.serverCPU()
	time.Sleep(period)
	t.report("server CPU, % of a core", 100*(t.serverCPU()-before).Seconds()/period.Seconds())
	t.reportMemory("server memory, MB", "VmRSS")
}

func measureRunCommand(t *trial) {
	rows := plainProfile.generateRows("row", 10)
	baseline := t.timeBaseline(fake.Options{}, rows.toBatchFile(), 1, 2, 10)
	t.startFor(runInterface, plainProfile)
	t.reportWithBaseline("ms", toMillis(t.timeInterface(runInterface, rows).elapsed), toMillis(baseline))
}

func measureResume(t *trial) {
	const rows = 20_000
	reply := fake.Reply{Delay: 10 * time.Millisecond}
	t.start(fake.Options{Script: fake.Always(reply)})
	r := t.newBatchRun(generateBatchFile("row", rows))
	r.submit()
	for t.fake.Stats().Succeeded < rows/2 && !t.server.Exited() {
		time.Sleep(time.Millisecond)
	}
	t.server.Kill()
	time.Sleep(200 * time.Millisecond) // lets the killed process's last calls arrive

	firstCall := t.switchReply(reply)
	start := time.Now()
	t.server.Restart()
	t.client = t.server.Client
	r.downloadResults()
	r.checkSucceeded()
	stats := t.fake.Stats()
	t.report("restart to first call, ms", toMillis(firstCall().Sub(start)))
	t.report("rows sent twice", float64(stats.Calls-rows))
	t.report("peak concurrency", float64(stats.PeakInFlight))
}

// switchReply makes the upstream send reply from now on. The returned function waits for the first such call and
// returns its arrival time.
func (t *trial) switchReply(reply fake.Reply) func() time.Time {
	first := make(chan time.Time, 1)
	var once sync.Once
	t.fake.SetScript(func(call fake.Call) fake.Reply {
		once.Do(func() { first <- call.ReceivedAt })
		return reply
	})
	return func() time.Time {
		harness.WaitUntil(t, "a call", func() bool { return len(first) > 0 })
		return <-first
	}
}
