package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:        "packing",
			description: "20,000 texts to embed; the server takes 20 ms, and rejects more than 32 inputs a call",
			run:         func(t *trial) { t.measurePacking(0) },
		},
		workload{
			name:        "packing-rate-limit",
			description: "the same under requests_per_minute: 6000",
			run:         func(t *trial) { t.measurePacking(6000) },
		},
	)
}

func (t *trial) measurePacking(requestsPerMinute int) {
	const rowCount, maxInputs = 20_000, 32
	t.startUpstream(fake.Options{Script: func(call fake.Call) fake.Reply {
		if len(call.InputRows) > maxInputs {
			return fake.Reply{Status: http.StatusRequestEntityTooLarge}
		}
		return fake.Reply{Delay: 20 * time.Millisecond}
	}})
	const format = "upstreams: {fake: {base_url: %q, requests_per_minute: %d}}"
	t.startServer(harness.Options{Config: fmt.Sprintf(format, t.fake.URL, requestsPerMinute)})
	profile := plainProfile
	profile.isEmbeddings = true
	elapsed := t.runBatch(profile.generateRows("text", rowCount).toBatchFile())
	t.report("seconds", elapsed.Seconds())
	t.report("calls", float64(t.fake.Stats().Calls))
}
