package e2e_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// startTwoUpstreams runs Barge with the upstreams "first" and "second", and the given model entries.
func startTwoUpstreams(
	t *testing.T,
	firstScript fake.Script,
	models ...string,
) (first, second *fake.Upstream, _ *harness.Server) {
	t.Helper()
	first = fake.Start(t, fake.Options{Script: firstScript})
	second = fake.Start(t, fake.Options{})
	return first, second, harness.Serve(t, harness.Options{Config: fmt.Sprintf(`
upstreams:
  first: {base_url: %q, api_key: first-key, max_concurrency: 8, max_attempts: 2, embedding_batch_size: 1}
  second: {base_url: %q, max_concurrency: 8, max_attempts: 2, extra_body: {priority: 100}}
models: [%s]
`, first.URL, second.URL, strings.Join(models, ", "))})
}

func formatRoute(result harness.Result) string {
	return result.Get("generation.model").Str + " on " + result.Get("generation.upstream").Str
}

func TestEachRowRunsOnItsOwnModel(t *testing.T) {
	t.Parallel()
	first, second, server := startTwoUpstreams(t, nil,
		"{name: big, upstream: first, upstream_model: org/big-70b, price: {input: 2, output: 10}}",
		`{name: "b*", upstream: second}`, "{name: base, upstream: first}")
	outcome := server.CheckSucceeded(
		server.Submit(harness.Lines("big", "a")+harness.Lines("base", "b")).ID,
		[]string{"a", "b"},
	)
	a := outcome.Results[0]
	b := outcome.Results[1]
	harness.AssertEqual(t, "upstream of a", a.Get("generation.upstream").Str, "first")
	harness.AssertContains(t, "model of a", a.Get("generation.model").Str, "big")
	harness.AssertEqual(t, "b, by the first match", formatRoute(b), "base on second")
	for _, field := range []string{"fallback", "attempts", "duration_ms", "request_hash", "trace_id"} {
		harness.AssertEqual(t, "generation has "+field, a.Get("generation."+field).Exists(), true)
	}

	harness.AssertEqual(t, "calls", [2]int{first.Stats().Calls, second.Stats().Calls}, [2]int{1, 1})
	toFirst := first.Log()[0]
	toSecond := second.Log()[0]
	harness.AssertEqual(t, "the model sent", toFirst.Model, "org/big-70b")
	harness.AssertEqual(t, "the key sent", toFirst.Header.Get("Authorization"), "Bearer first-key")
	harness.AssertEqual(t, "the key sent to an upstream with none", toSecond.Header.Get("Authorization"), "")
	harness.AssertEqual(t, "extra_body", gjson.Get(toSecond.Body, "priority").Int(), 100)
	harness.AssertEqual(
		t,
		"cost in millionths",
		math.Round(outcome.Get("cost_usd").Float()*1e6),
		float64(2*a.Usage().Input+10*a.Usage().Output),
	)
}

func TestUnknownModelIsRejectedBeforeAnyCall(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, nil, "", "models: [{name: m, upstream: main}]")
	file := server.Upload("rows.jsonl", harness.Lines("m", "a")+"\n"+harness.Lines("gpt-9", "b"))
	assertRejected(
		t,
		tryCreate(server.Client, harness.NewBatch{InputFileID: file, Endpoint: harness.Chat}),
		http.StatusBadRequest,
		"line 3",
		"gpt-9",
	)
	assertRejected(t, tryCreate(server.Client, harness.Inline("gpt-9", "a")), http.StatusBadRequest, "gpt-9")
	harness.AssertEqualSlices(t, "batches", listIDs(server.Client, "/v1/batches"), nil)
	runBarrierBatch(server.Client)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 1)
}

func TestEchoServesOnlyRowsThatNameIt(t *testing.T) {
	t.Parallel()
	alone := harness.Serve(t, harness.Options{})
	outcome := alone.RunBatch("echo", "a")
	harness.AssertEqual(t, "the response text", outcome.Results[0].Text(), harness.Prompt("a"))
	assertRejected(t, tryCreate(alone.Client, harness.Inline("gpt-9", "a")), http.StatusBadRequest, "gpt-9")

	upstream, server := startServer(t, nil)
	server.CheckSucceeded(server.Submit(harness.Lines("echo", "a")+harness.Lines("gpt-9", "b")).ID, []string{"a", "b"})
	harness.AssertEqual(t, "calls", [2]int{upstream.Calls("a"), upstream.Calls("b")}, [2]int{0, 1})
}

func TestAzureGetsItsOwnPathsAndHeader(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{})
	server := harness.Serve(t, harness.Options{Config: fmt.Sprintf(`
upstreams:
  classic: {type: azure, base_url: %[1]q, api_key: azure-key, api_version: "2024-10-21"}
  current: {type: azure, base_url: %[1]q, api_key: azure-key}
models: [{name: old, upstream: classic, upstream_model: my-deployment}, {name: new, upstream: current}]
`, upstream.Origin)})
	server.CheckSucceeded(
		server.Submit(harness.Lines("old", "old")+harness.Lines("new", "new")).ID,
		[]string{"old", "new"},
	)
	paths := map[string]string{
		"old": "/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21",
		"new": "/openai/v1/chat/completions",
	}
	for _, call := range upstream.Log() {
		harness.AssertEqual(t, "path", call.Path, paths[call.Row])
		harness.AssertEqual(t, "api-key", call.Header.Get("Api-Key"), "azure-key")
	}
}

func TestReplicasGetRowsByHealthAndLoad(t *testing.T) {
	t.Parallel()
	release := make(gate)
	quick := fake.Start(t, fake.Options{})
	slow := fake.Start(t, fake.Options{Script: release.script})
	broken := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Drop: true})})
	server := harness.Serve(t, harness.Options{
		Config: fmt.Sprintf(
			"upstreams: {main: {base_url: [%q, %q, %q], max_concurrency: 8}}",
			broken.URL,
			slow.URL,
			quick.URL,
		),
	})
	ids, file := generateRows(300)
	id := server.Submit(file).ID
	server.AwaitCompleted(id, len(ids)-8)
	if calls := slow.Stats().Calls; calls < 1 || calls > 4 {
		t.Errorf("the slow replica has %d of the 8 calls, expected 1 to 4", calls)
	}
	close(release)
	server.CheckSucceeded(id, ids)
	harness.AssertAtMost(t, "calls to the broken replica", broken.Stats().Calls, 60)
}

func TestStalledUpstreamDelaysNoOther(t *testing.T) {
	t.Parallel()
	release := make(gate)
	_, _, server := startTwoUpstreams(t, release.script, "{name: stuck, upstream: first}", "{name: m, upstream: second}")
	stalledIDs := harness.IDs("stuck", 1500)
	healthyIDs := harness.IDs("moving", 100)
	id := server.Submit(harness.Lines("stuck", stalledIDs...) + harness.Lines("m", healthyIDs...)).ID
	server.AwaitCompleted(id, len(healthyIDs))
	runBarrierBatch(server.Client)
	close(release)
	server.CheckSucceeded(id, append(stalledIDs, healthyIDs...))
}

func TestRowsOfRemovedUpstreamAreRerouted(t *testing.T) {
	t.Parallel()
	_, second, server := startTwoUpstreams(t, replyAfterCalls(5, hangingReply), "{name: m, upstream: first}")
	ids, file := generateRows(50)
	id := server.Submit(file).ID
	server.AwaitCompleted(id, 5)
	server.Options.Config = formatConfig(second, "")
	server.Restart()
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls to the new upstream", second.Stats().Calls, 45)
}

func TestRejectingUpstreamIsSaturatedWithoutFailingRows(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Slots: 24, Script: fake.Always(fake.Reply{Delay: 400 * time.Millisecond})})
	server := harness.Serve(t, harness.Options{Config: formatConfig(upstream, "max_attempts: 1")})
	sent := 0
	// A loaded machine may start calls too slowly to fill the slots, so repeat until it does.
	harness.WaitUntil(t, "20 of the 24 slots to be used", func() bool {
		ids, file := generateRows(400)
		server.CheckSucceeded(server.Submit(file).ID, ids)
		sent += len(ids)
		return upstream.Stats().PeakInFlight >= 20
	})
	harness.AssertAtMost(t, "rejections", upstream.Stats().Rejected, sent/4)
}

// A rate is measured on the real clock. A slow machine only lowers it, so load cannot fail the test.
func TestConfiguredRatesLimitCalls(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"requests": "requests_per_minute: 600",
		"tokens":   "tokens_per_minute: 60000",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream, server := startWithConfig(t, nil, settings)
			// Either setting allows ten of these rows a second, and there are more than a minute's worth.
			file := server.Upload("rows.jsonl", generateLargeRows(harness.IDs("row", 800), 400))
			startedAt := time.Now()
			server.Create(harness.NewBatch{InputFileID: file})
			awaitCalls(t, upstream, 1)
			// The second bound excludes the time of the create, which could hide calls without a rate limit.
			windowStart := time.Now()
			callsBefore := upstream.Stats().Calls
			awaitCalls(t, upstream, callsBefore+40)
			callCount := upstream.Stats().Calls
			getMaxCalls := func(since time.Time) int { return 20 + int(12*time.Since(since).Seconds()) }
			harness.AssertAtMost(t, "calls since the create", callCount, getMaxCalls(startedAt))
			harness.AssertAtMost(t, "calls since the first", callCount-callsBefore, getMaxCalls(windowStart))
		})
	}
}
