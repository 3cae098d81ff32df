package native_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

// killAtStep runs act, makes the provider kill -9 Barge during step, and restarts Barge.
func (f *fixture) killAtStep(step provider.Step, fault provider.Fault, act func()) {
	f.t.Helper()
	process := f.Process
	acted := make(chan struct{})
	fault.BeforeResponse = func() {
		<-acted
		process.Kill()
	}
	script, _ := injectOnce(step, fault)
	f.provider.SetScript(script)
	func() {
		defer close(acted) // also if act stops the test
		act()
	}()
	harness.WaitUntil(f.t, "the step "+string(step), process.Exited)
	f.Restart()
}

func TestKillAtEachStep(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{native: "part_rows: 4"})
		for i, point := range []struct {
			step  provider.Step
			fault provider.Fault
		}{
			{provider.Upload, provider.Fault{}},
			{provider.Upload, provider.Fault{Applied: true}},
			{provider.Create, provider.Fault{}},
			{provider.Create, provider.Fault{Applied: true}},
			{provider.Poll, provider.Fault{}},
			{provider.Download, provider.Fault{BodyFraction: 0.6}},
			{provider.Delete, provider.Fault{}},
			{provider.Delete, provider.Fault{Applied: true}},
		} {
			if dialect == anthropic && point.step == provider.Upload {
				continue
			}
			var id string
			var ids []string
			f.killAtStep(point.step, point.fault, func() { id, ids = f.submitRows(fmt.Sprint(point.step, i), 8) })
			f.checkCalledOnce(id, ids)
		}
	})
}

func TestKillDuringCancel(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{})
		f.provider.PauseProcessing(2)
		for i, done := range []bool{false, true} {
			id, ids := f.submitRows(fmt.Sprint("row", i), 5)
			f.awaitCalls(2 + 2*i)
			f.killAtStep(provider.Cancel, provider.Fault{Applied: done}, func() { f.Act(id, "cancel") })
			harness.AssertEqual(t, "succeeded", f.Check(id, "cancelled", ids).Counts.Completed, 2)
		}
		harness.AssertEqual(t, "provider batches", len(f.provider.Batches()), 2)
		f.awaitCleanup()
	})
}

func TestTransferredRowsSurviveKill(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{native: "rescue_before: 1h", upstream: "max_concurrency: 1"})
	f.provider.PauseProcessing(3)
	id, ids := f.submitRows("row", 20)
	f.awaitCalls(3)
	f.model.SetScript(fake.Always(harness.HangingReply))
	f.Patch(id, fields{"completion_window": "30m"})
	harness.WaitUntil(t, "a direct call", func() bool { return f.model.Stats().Calls > 3 })
	f.Kill()
	f.model.SetScript(nil)
	f.reconfigure("rescue_before: 1h", "")
	f.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "provider batches", len(f.provider.Batches()), 1)
	harness.AssertEqual(t, "responses", f.model.Stats().Succeeded, 20)
}

func TestCreateWithUnknownOutcomeIsReconciled(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		f := newFixture(t, dialect, fixtureOptions{native: "part_rows: 3"})
		for name, fault := range map[string]provider.Fault{
			"lost-reply":   {Applied: true},
			"late-error":   {Applied: true, Reply: &fake.Reply{Status: http.StatusBadGateway}},
			"nonsense":     {Applied: true, Reply: &fake.Reply{Body: "ok"}},
			"lost-request": {},
		} {
			script, creates := injectOnce(provider.Create, fault)
			f.provider.SetScript(script)
			f.checkCalledOnce(f.submitRows(name, 15))
			harness.AssertEqual(t, name+": creates", creates.Load(), map[bool]int32{true: 5, false: 6}[fault.Applied])
		}
	})
}

func TestReconciliationWaitsWhileListFails(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{native: "settle_time: 1ms"})
	broken := replyAtStep(provider.List, fake.Reply{Status: http.StatusInternalServerError, Body: "no list today"})
	script, _ := injectOnce(
		provider.Create,
		provider.Fault{Applied: true, BeforeResponse: func() { f.provider.SetScript(broken) }},
	)
	f.provider.SetScript(script)
	id, ids := f.submitRows("row", 3)
	f.awaitMessage(id, "no list today")
	f.provider.SetScript(nil)
	f.checkCalledOnce(id, ids)
}

func TestSimilarForeignBatchIsNeitherAdoptedNorModified(t *testing.T) {
	t.Parallel()
	f := newFixture(t, anthropic, fixtureOptions{native: "settle_time: 1ms"})
	f.provider.PauseProcessing(0)
	foreignClient := harness.NewClient(t, f.provider.Origin, provider.Key).With("Anthropic-Version", "2023-06-01")
	script, creates := injectOnce(provider.Create, provider.Fault{BeforeResponse: func() {
		_, _ = foreignClient.Try(
			http.MethodPost,
			"/v1/messages/batches",
			`{"requests":[{"custom_id":"theirs","params":`+harness.ChatBody("m", "hi")+`}]}`,
		)
	}})
	f.provider.SetScript(script)
	id, ids := f.submitRows("row", 1)
	harness.AssertEqual(t, "reason", f.awaitMessage(id, "may be the one").Waiting.Reason, "provider")
	harness.AssertEqual(t, "creates, including the foreign one", creates.Load(), 2)
	f.provider.ResumeProcessing()
	outcome := f.CheckSucceeded(id, ids)
	foreignID := f.provider.Batches()[0].ID
	if strings.Contains(outcome.JSON, `"`+foreignID+`"`) {
		t.Errorf("the batch lists the foreign provider batch: %s", outcome.JSON)
	}
	harness.AssertContains(
		t,
		"the foreign batch's results",
		foreignClient.Get("/v1/messages/batches/"+foreignID+"/results"),
		"theirs",
	)
}
