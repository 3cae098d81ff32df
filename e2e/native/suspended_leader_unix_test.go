//go:build unix

package native_test

import (
	"syscall"
	"testing"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

func TestSuspendedLeaderSubmitsNothingAfterResuming(t *testing.T) {
	t.Parallel()
	formatArgs := func(url, services string) []string { return []string{"--nats", url, "--services", services} }
	url := harness.StartNATS(t).ClientURL()
	f := newFixture(t, openAI, fixtureOptions{args: formatArgs(url, "gateway,ingest,scheduler,notifier")})
	executor := harness.Options{Config: f.Options.Config, Args: formatArgs(url, "executor")}
	first := harness.Serve(t, executor)
	suspended := make(chan struct{})
	f.provider.SetScript(func(step provider.Step) *provider.Fault {
		if step == provider.Upload {
			f.provider.SetScript(nil)
			first.Signal(syscall.SIGSTOP)
			close(suspended)
		}
		return nil
	})
	f.provider.PauseProcessing(0)
	id, ids := f.submitRows("row", 5)
	<-suspended
	harness.Serve(t, executor)
	harness.WaitUntil(t, "the new leader's part", func() bool { return len(f.provider.Batches()) > 0 })
	first.Signal(syscall.SIGCONT)
	harness.AssertEqual(t, "exit status", first.Stop(), 0)
	f.provider.ResumeProcessing()
	f.checkCalledOnce(id, ids)
	harness.AssertEqual(t, "provider batches", len(f.provider.Batches()), 1)
}
