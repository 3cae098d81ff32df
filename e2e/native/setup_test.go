package native_test

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	openAI    = "openai"
	anthropic = "anthropic"
)

type fields = map[string]any

// fixture is Barge with one native upstream, "cloud".
type fixture struct {
	*harness.Server
	t        *testing.T
	dialect  string
	model    *fake.Upstream
	provider *provider.Provider
}

// fixtureOptions configures a fixture.
type fixtureOptions struct {
	provider.Options
	script           fake.Script
	upstream, native string // more settings
	config           string // more upstreams, and the rest of the file
	args             []string
}

func forEachDialect(t *testing.T, test func(t *testing.T, dialect string)) {
	t.Parallel()
	for _, dialect := range []string{openAI, anthropic} {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			test(t, dialect)
		})
	}
}

func newFixture(t *testing.T, dialect string, s fixtureOptions) *fixture {
	t.Helper()
	f := &fixture{t: t, dialect: dialect, model: fake.Start(t, fake.Options{Script: s.script})}
	f.provider = provider.Listen(f.model, s.Options)
	t.Cleanup(f.provider.Close)
	f.Server = harness.Serve(
		t,
		harness.Options{Config: formatConfig(dialect, f.provider.Origin, provider.Key, s), Args: s.args},
	)
	return f
}

func formatConfig(dialect, origin, key string, s fixtureOptions) string {
	if dialect == openAI {
		origin += "/v1"
	}
	if !strings.Contains(s.native, "settle_time") {
		s.native = "settle_time: 300ms, " + s.native
	}
	return fmt.Sprintf(
		"upstreams:\n  cloud: {type: %s, base_url: %q, api_key: %s, mode: native, "+
			"native: {poll_interval: 30ms, %s}, %s}\n%s\n",
		dialect,
		origin,
		key,
		s.native,
		s.upstream,
		s.config,
	)
}

// reconfigure replaces text in the configuration, and restarts after kill -9.
func (f *fixture) reconfigure(old, replacement string) {
	f.t.Helper()
	harness.AssertContains(f.t, "the configuration", f.Options.Config, old)
	f.Options.Config = strings.Replace(f.Options.Config, old, replacement, 1)
	f.Restart()
}

func (f *fixture) submitRows(prefix string, count int) (id string, ids []string) {
	f.t.Helper()
	ids = harness.IDs(prefix, count)
	return f.Submit(harness.Lines(harness.Model, ids...)).ID, ids
}

// checkCalledOnce fails unless every row succeeds with one call, made by a provider batch.
func (f *fixture) checkCalledOnce(id string, ids []string) harness.Outcome {
	f.t.Helper()
	outcome := f.CheckSucceeded(id, ids)
	f.awaitCleanup()
	for _, row := range ids {
		harness.AssertEqual(f.t, "calls for "+row, f.model.Calls(row), 1)
	}
	harness.AssertEqual(f.t, "direct calls", f.provider.Stats().DirectCalls, 0)
	harness.AssertEqual(f.t, "execution_mode", outcome.Get("execution_mode").Str, "native")
	return outcome
}

func assertCost(t *testing.T, outcome harness.Outcome, expectedUSD float64) {
	t.Helper()
	if got := outcome.Get("cost_usd").Float(); math.Abs(got-expectedUSD) > 1e-9 {
		t.Errorf("cost_usd: got %v, expected %v", got, expectedUSD)
	}
}

func (f *fixture) awaitCleanup() {
	f.t.Helper()
	harness.WaitUntil(f.t, "the provider's files and batches to be deleted", func() bool {
		stats := f.provider.Stats()
		return stats.Files+stats.Undeleted+stats.InProgress == 0
	})
}

func (f *fixture) awaitCalls(count int) {
	f.t.Helper()
	harness.WaitUntil(f.t, "the provider to run rows", func() bool { return f.model.Stats().Succeeded >= count })
}

func (f *fixture) awaitMessage(id, text string) harness.Batch {
	f.t.Helper()
	return f.Await(
		id,
		"waiting.message to contain "+text,
		func(b harness.Batch) bool { return strings.Contains(b.Waiting.Message, text) },
	)
}

// awaitPart returns the provider's id for the batch's part with the given 0-based index.
func awaitPart(client *harness.Client, id string, index int) string {
	path := fmt.Sprintf("provider_batches.%d.id", index)
	batch := client.Await(id, "a part at the provider", func(b harness.Batch) bool { return b.Get(path).Str != "" })
	return batch.Get(path).Str
}

// injectOnce injects fault into the first request of step, and counts all requests of step.
func injectOnce(step provider.Step, fault provider.Fault) (provider.Script, *atomic.Int32) {
	calls := &atomic.Int32{}
	return func(current provider.Step) *provider.Fault {
		if current == step && calls.Add(1) == 1 {
			return &fault
		}
		return nil
	}, calls
}

func replyAtStep(step provider.Step, reply fake.Reply) provider.Script {
	return func(current provider.Step) *provider.Fault {
		if current == step || step == "" {
			return &provider.Fault{Reply: &reply}
		}
		return nil
	}
}
