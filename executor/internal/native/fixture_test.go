package native

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

const (
	settleTime  = 20 * time.Second
	waitTimeout = 10 * time.Minute // of virtual time
)

// fixture is a leader on an embedded NATS server and a virtual clock, with a
// fakeProvider. The test acts as ingest and as the notifier.
type fixture struct {
	t        *testing.T
	env      *service.Env
	config   *config.Config   // may be modified before startLeader
	settings *config.Upstream // of the only native upstream
	provider *fakeProvider
}

// runWithFixture routes the model "m" to a native upstream that allows two attempts.
func runWithFixture(t *testing.T, test func(f *fixture)) {
	t.Helper()
	servicetest.RunWithVirtualClock(t, func(t *testing.T) {
		settings := config.NewUpstream("main", config.TypeOpenAI, "http://provider.invalid/v1")
		settings.Mode = config.ModeNative
		settings.MaxAttempts = 2
		settings.Native.PollInterval = time.Second
		settings.Native.SettleTime = settleTime
		cfg := config.Default()
		cfg.Upstreams["main"] = settings
		cfg.Models = []config.Model{{Name: "m", Upstream: "main"}}
		test(&fixture{t: t, env: servicetest.NewEnv(t, cfg), config: cfg, settings: settings, provider: &fakeProvider{}})
	})
}

// startLeader runs one term, until stop is called or the test ends.
func (f *fixture) startLeader() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	newAPI := func(*upstream.Client, *config.Upstream, upstream.Request, int64) provider.API { return f.provider }
	var term sync.WaitGroup
	term.Go(func() {
		budgets := escrow.NewManager(escrow.Dependencies{
			Bus: f.env.Bus, Catalog: f.env.Store.Catalog, Ledger: f.env.Budget, Membership: f.env.Membership, Log: f.env.Log,
		})
		defer budgets.Close()
		err := runTerm(ctx, f.env, budgets, newAPI)
		if ctx.Err() == nil || errors.Is(err, native.ErrFenced) {
			f.t.Errorf("the term ended with the error %v", err)
		}
	})
	stop = func() {
		cancel()
		term.Wait()
	}
	f.t.Cleanup(stop)
	return stop
}

// createBatch stores a batch with the given ID. The prompt of row n is the ID followed by n.
func (f *fixture) createBatch(id string, rowCount int, changes ...func(*batch.Record)) {
	var input []byte
	for row := 1; row <= rowCount; row++ {
		const format = `{"custom_id":"%s%d","body":{"model":"m","max_tokens":100,` +
			`"messages":[{"role":"user","content":"%[1]s%[2]d"}]}}` + "\n"
		input = fmt.Appendf(input, format, id, row)
	}
	lines, err := f.env.Store.Blobs.Put(f.t.Context(), ids.Blob.New(), input, disk.Input)
	servicetest.Must(f.t, err)
	record := &batch.Record{
		ID:        id,
		Workspace: "w",
		Lines:     lines,
		Total:     rowCount,
		Endpoint:  endpoint.Chat,
		Models:    []batch.ModelUse{{Name: "m", Rows: rowCount}},
	}
	record.Start(time.Now())
	f.config.ChooseMode(record)
	for _, change := range changes {
		change(record)
	}
	servicetest.Must(f.t, f.env.Store.Batches.Create(f.t.Context(), id, record))
}

// readRecord returns the record of the batch "a".
func (f *fixture) readRecord() *batch.Record {
	record, err := f.env.Store.Batches.Get(f.t.Context(), "a")
	servicetest.Must(f.t, err)
	return record
}

func (f *fixture) updateRecord(id string, change func(*batch.Record)) {
	_, err := f.env.Store.Batches.Update(f.t.Context(), id, func(record *batch.Record) error {
		change(record)
		return nil
	})
	servicetest.Must(f.t, err)
}

func (f *fixture) listParts(id string) []*native.Part {
	parts, err := native.NewPartTable(f.env.Bus).ListByBatch(f.t.Context(), id)
	servicetest.Must(f.t, err)
	return parts
}

// readResults returns "CUSTOM_ID:CODE:ATTEMPTS" for each stored result of batch "a", sorted
// and including duplicates. CODE is the model for a success.
func (f *fixture) readResults() (summaries []string) {
	const id = "a"
	lastSequence, err := f.env.Bus.LastResultSequence(f.t.Context(), id)
	servicetest.Must(f.t, err)
	if lastSequence == 0 {
		return nil
	}
	addSummary := func(stored *result.Result, _ []byte) error {
		line := gjson.ParseBytes(stored.Line)
		code := stored.Model
		if stored.Failed {
			code = stored.Cause.Code
		}
		attempts := line.Get("generation.attempts").Int()
		summaries = append(summaries, fmt.Sprintf("%s:%s:%d", line.Get("custom_id"), code, attempts))
		return nil
	}
	err = f.env.Bus.FollowResults(f.t.Context(), id, 0, false, func(sequence uint64, msg *nats.Msg) (bool, error) {
		return sequence < lastSequence, new(result.Group).Each(msg.Data, addSummary)
	})
	servicetest.Must(f.t, err)
	slices.Sort(summaries)
	return summaries
}

func (f *fixture) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for !condition() {
		if time.Now().After(deadline) {
			f.t.Fatalf("timeout waiting until %s; submissions: %q", description, f.provider.listSubmissions())
		}
		time.Sleep(time.Second)
	}
}

func (f *fixture) waitForSubmissions(count int) {
	f.t.Helper()
	f.waitUntil(
		fmt.Sprint(count, " parts are submitted"),
		func() bool { return len(f.provider.listSubmissions()) >= count },
	)
}

// waitForMessage waits until the wait reason of batch "a" contains fragment.
func (f *fixture) waitForMessage(fragment string) *batch.NativeWait {
	f.t.Helper()
	var wait *batch.NativeWait
	f.waitUntil("waiting.message contains "+fragment, func() bool {
		wait = f.readRecord().Native.Waiting
		return wait != nil && strings.Contains(wait.Message, fragment)
	})
	return wait
}

// expectResults waits until batch "a" has as many results as expected and no open part, and compares them.
func (f *fixture) expectResults(expected ...string) {
	f.t.Helper()
	const id = "a"
	f.waitUntil(fmt.Sprintf("batch %s has the results %q", id, expected), func() bool {
		return !slices.ContainsFunc(f.listParts(id), (*native.Part).IsOpen) && len(f.readResults()) >= len(expected)
	})
	if actual := f.readResults(); !slices.Equal(actual, expected) {
		f.t.Errorf("results are %q, expected %q", actual, expected)
	}
}

func (f *fixture) expectSubmissions(expected ...string) {
	f.t.Helper()
	if actual := f.provider.listSubmissions(); !slices.Equal(actual, expected) {
		f.t.Errorf("submissions are %q, expected %q", actual, expected)
	}
}
