package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:        "tracing",
			description: "50,000 rows with tracing off, with every row traced, and with a hung collector",
			run:         measureTracing,
		},
	)
}

func measureTracing(t *trial) {
	const rows = 50_000
	// The collector only counts, since a real one would not share these cores.
	var spans atomic.Int64
	counting := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
		_, _ = body.ReadFrom(r.Body) // a truncated body shows as missing spans
		spans.Add(int64(bytes.Count(body.Bytes(), []byte("barge.attempts"))))
	}))
	t.Cleanup(counting.Close)
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(hung.Close)

	measure := func(name string, env ...string) (rate float64) {
		t.startUpstream(fake.Options{})
		t.startServer(harness.Options{Upstream: t.fake.URL, Env: env})
		defer t.server.Stop()
		cpuBefore := t.serverCPU()
		rate = perSecond(rows, t.timeBatch(generateBatchFile(name, rows)))
		t.report(name+": rows/s", rate)
		t.report(name+": server CPU, µs a row", (t.serverCPU()-cpuBefore).Seconds()*1e6/rows)
		return rate
	}
	off := measure("off")
	t.report("traced: rows/s lost, %", 100-100*measure("traced", "OTEL_EXPORTER_OTLP_ENDPOINT="+counting.URL)/off)
	t.report("traced: rows exported, %", 100*float64(spans.Load())/rows)
	t.report("hung: rows/s lost, %", 100-100*measure("hung", "OTEL_EXPORTER_OTLP_ENDPOINT="+hung.URL)/off)
}
