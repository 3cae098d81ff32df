package main

import (
	"fmt"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:              "prefix",
			description:       "20 questions on each of 200 documents, shuffled; the server caches 32",
			supportsAnyServer: true,
			run:               measurePrefixCache,
		},
		workload{
			name:        "prefix-provider",
			description: "the same on a provider that caches them all, a quarter of the way into a call",
			run:         measureProviderCache,
		},
	)
}

func measurePrefixCache(t *trial) {
	t.start(fake.Options{CachedDocuments: 32, Script: fake.Always(fake.Reply{Delay: 20 * time.Millisecond})})
	t.reportHits()
}

func measureProviderCache(t *trial) {
	const rowTime = 400 * time.Millisecond
	t.startUpstream(
		fake.Options{CachedDocuments: 200, Prefill: rowTime / 4, Script: fake.Always(fake.Reply{Delay: rowTime})},
	)
	t.startServer(harness.Options{Config: fmt.Sprintf("upstreams: {fake: {base_url: %q, server: openai}}", t.fake.URL)})
	t.reportHits()
}

func (t *trial) reportHits() {
	in := promptSet{rowCount: 4000, questionBytes: 80, documentCount: 200, documentBytes: 4000}.generateInput("documents")
	t.runBatch(in)
	t.report("% cache hits", 100*float64(t.fake.Stats().CacheHits)/float64(len(in.ids)))
}
