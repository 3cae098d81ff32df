//go:build unix

package cli_test

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestRunResumesAfterKill(t *testing.T) {
	const rows, concurrency = 100, 4
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", rows)
	f.hangAfterCalls(60)
	p := f.startCommand("run in.jsonl --output out.jsonl --data data --max-concurrency 4")
	f.awaitCalls(60 + concurrency)
	p.Kill()

	// Neither --max-concurrency nor the line endings change a request.
	f.upstream.SetScript(nil)
	f.writeFile("in.jsonl", "\ufeff"+f.readFile("in.jsonl")+"\r\n")
	f.assertContains(f.runCommand(0, "run in.jsonl --output out.jsonl --data data").Stderr(), "Resuming")
	f.assertResults(f.readFile("out.jsonl"), ids)
	harness.AssertAtMost(t, "repeated calls", f.callCount()-rows, 2*concurrency)
	f.assertEqual("the data directory", f.listDirectory("data"), []string(nil))
}

// The delay before each kill grows, from startup until the first calls.
func TestKillsDuringStartupCreateOneBatch(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 50)
	f.hangAfterCalls(0)
	const command = "run in.jsonl --data data --max-concurrency 2"
	random := rand.New(rand.NewPCG(1, 2))
	for delay := 10 * time.Millisecond; f.callCount() == 0; {
		p := f.startCommand(command)
		time.Sleep(delay)
		if p.Exited() {
			t.Fatal("barge exited before the kill")
		}
		p.Kill()
		delay += delay/4 + time.Duration(random.IntN(5))*time.Millisecond
	}
	harness.WaitUntil(t, "the aborted calls to end", func() bool { return f.upstream.Stats().InFlight == 0 })
	f.upstream.SetScript(nil)
	f.assertResults(f.runCommand(0, command).Stdout(), ids)
	// The calls of the second-to-last process may have arrived after its kill.
	harness.AssertAtMost(t, "calls", f.callCount(), len(ids)+2*2)
}

func TestInterruptDrainsInFlightCalls(t *testing.T) {
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 40)
	gate := make(chan struct{})
	f.upstream.SetScript(fake.Always(fake.Reply{Until: gate, Delay: 500 * time.Millisecond}))
	p := f.startCommand("run in.jsonl --max-concurrency 1")
	f.awaitCalls(1)
	p.Signal(os.Interrupt)
	f.awaitStderr(p, "Stopping")
	close(gate)
	f.assertContains(f.requireExitStatus(1, p).Stderr(), "interrupted", "run the command again")
	f.assertEqual("standard output", p.Stdout(), "")

	f.upstream.SetScript(nil)
	f.assertResults(f.runCommand(0, "run in.jsonl").Stdout(), ids)
	f.assertEqual("calls", f.callCount(), len(ids))
}

func TestSecondInterruptStopsImmediately(t *testing.T) {
	f := newFixture(t)
	f.writeRows("in.jsonl", "a", 1)
	f.writeFile("grace.yaml", "execution: {shutdown_grace: 1h}")
	f.hangAfterCalls(0)
	p := f.startCommand("run in.jsonl --config grace.yaml")
	f.awaitCalls(1)
	p.Signal(os.Interrupt)
	f.awaitStderr(p, "Stopping")
	p.Signal(os.Interrupt)
	f.requireExitStatus(1, p)
}
