package main

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:        "webhooks",
			description: "500 batches to a live receiver, then again beside 4,000 deliveries to a dead one",
			run:         measureWebhooks,
		},
	)
}

func measureWebhooks(t *trial) {
	const batches, deadBatches, clients = 500, 2000, 32
	var delivered atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/dead" {
			panic(http.ErrAbortHandler)
		}
		delivered.Add(1)
	}))
	t.Cleanup(receiver.Close)
	t.startUpstream(fake.Options{})
	t.startServer(harness.Options{Upstream: t.fake.URL, Config: "webhooks: {allow_networks: [127.0.0.1/32]}"})

	create := func(path string, n int) {
		t.runParallel(clients, n, func(i int) {
			batch := harness.Inline(harness.Model, "batch"+strconv.Itoa(i))
			batch.WebhookURL = receiver.URL + path
			t.client.Create(batch)
		})
	}
	deliver := func(n int) {
		expected := delivered.Load() + int64(2*n)
		create("/live", n)
		harness.WaitUntil(t, "both events of every batch", func() bool { return delivered.Load() >= expected })
	}
	timeDelivery := func() float64 {
		start := time.Now()
		deliver(batches)
		return perSecond(batches, time.Since(start))
	}
	t.report("batches/s", timeDelivery())
	create("/dead", deadBatches)
	deliver(1) // the dead receiver's batches have ended by then
	t.report("batches/s beside the dead receiver", timeDelivery())
}
