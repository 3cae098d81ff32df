package main

import (
	"fmt"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
	"github.com/barge/barge/internal/billingmodel"
)

func init() {
	registerWorkloads(workload{
		name:        "prompt-cache",
		description: "20 questions on each of 30 documents of 5,000 tokens, shuffled, as providers bill them",
		run:         measurePromptCache,
	}, workload{
		name:        "prompt-cache-unshared",
		description: "10,000 rows of 4,000 bytes that share nothing, on Anthropic, with prompt_cache auto and off",
		run:         measureUnsharedPrompts,
	})
}

func measurePromptCache(t *trial) {
	in := promptSet{rowCount: 600, questionBytes: 80, documentCount: 30, documentBytes: 20_000}.generateInput("documents")
	for _, model := range []string{"claude", "gpt-5.6", "gpt-5.4"} {
		for _, mode := range []string{"proxy", "native"} {
			t.runSubtrial(model+", "+mode, func(t *trial) { t.reportBilledShare(in, model, mode) })
		}
	}
}

func (t *trial) reportBilledShare(in input, model, mode string) {
	meter := &billingmodel.Meter{Prefill: 200 * time.Millisecond}
	t.startUpstream(fake.Options{Script: fake.Billed(meter)})
	t.provider = provider.Listen(t.fake, provider.Options{})
	t.Cleanup(t.provider.Close)
	settings := fmt.Sprintf("server: openai, base_url: %q", t.provider.Origin+"/v1")
	if model == "claude" {
		settings = fmt.Sprintf("type: anthropic, base_url: %q", t.provider.Origin)
	}
	t.startServer(harness.Options{Config: fmt.Sprintf(
		"upstreams: {fake: {%s, api_key: %s, mode: %s, native: {poll_interval: 50ms}}}\n"+
			"models: [{name: %s, upstream_model: %s}]",
		settings, provider.Key, mode, harness.Model, model,
	)})
	startedAt := time.Now()
	t.runBatch(in)
	totals := meter.GetTotals()
	t.report("seconds", time.Since(startedAt).Seconds())
	t.report("% of the price without a cache", 100*totals.USD/totals.ListUSD)
}

func measureUnsharedPrompts(t *trial) {
	in := promptSet{rowCount: 10_000, questionBytes: 4000}.generateInput("unshared")
	for _, mode := range []string{"auto", "off"} {
		t.runSubtrial(mode, func(t *trial) {
			t.startUpstream(fake.Options{})
			const format = "upstreams: {fake: {type: anthropic, base_url: %q, prompt_cache: %s}}"
			t.startServer(harness.Options{Config: fmt.Sprintf(format, t.fake.Origin, mode)})
			t.runBatch(in)
		})
	}
}
