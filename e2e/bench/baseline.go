package main

import (
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
)

// timeBaseline times the minimal client, which posts each row's body to a new fake upstream on open connections
// and stores nothing. It returns the shortest time among concurrencies.
func (t *trial) timeBaseline(options fake.Options, file input, concurrencies ...int) time.Duration {
	calls := parseCalls(file)
	best := time.Duration(math.MaxInt64)
	options.CountOnly = true
	for _, workers := range concurrencies {
		upstream, err := fake.Listen(options)
		t.requireNoError(err)
		direct := newDirectClient(t, upstream.Origin, workers)
		t.runParallel(workers, min(workers, len(calls)), func(i int) { direct.post(calls[i], io.Discard) })
		best = min(best, t.timeWork(func() {
			t.runParallel(workers, len(calls), func(i int) { direct.post(calls[i], io.Discard) })
		}).elapsed)
		upstream.Close()
	}
	return best
}

// A call is a row as a direct client sends it.
type call struct{ path, body string }

func parseCalls(file input) (calls []call) {
	for line := range strings.Lines(file.text) {
		calls = append(calls, call{path: gjson.Get(line, "url").Str, body: gjson.Get(line, "body").Raw})
	}
	return calls
}

// A directClient calls a model server without Barge.
type directClient struct {
	t      *trial
	origin string
	client *http.Client
}

func newDirectClient(t *trial, origin string, connections int) directClient {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections, DisableCompression: true}}
	t.Cleanup(client.CloseIdleConnections)
	return directClient{t: t, origin: origin, client: client}
}

// post sends c, and retries without delay on a 429 or 5xx.
func (p directClient) post(c call, output io.Writer) {
	for {
		response, err := p.client.Post(p.origin+c.path, "application/json", strings.NewReader(c.body))
		p.t.requireNoError(err)
		_, err = io.Copy(output, response.Body)
		response.Body.Close()
		p.t.requireNoError(err)
		if response.StatusCode != http.StatusTooManyRequests && response.StatusCode < http.StatusInternalServerError {
			return
		}
	}
}

// measureBaselineRate returns the baseline's rows per second on an upstream without latency.
func (t *trial) measureBaselineRate() float64 {
	const rows = 50_000
	return perSecond(rows, t.timeBaseline(fake.Options{}, generateBatchFile("bare", rows), 8, 32, 128))
}
