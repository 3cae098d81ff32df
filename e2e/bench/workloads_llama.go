package main

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func init() {
	registerWorkloads(
		workload{
			name:        "llama",
			description: "20 questions on each of 24 documents for each llama-server that -llama names, shuffled",
			needsLlama:  true,
			run: func(t *trial) {
				documentCount := 24 * len(t.listLlamaOrigins())
				t.compareOnLlama(promptSet{
					rowCount: 20 * documentCount, questionBytes: 80,
					documentCount: documentCount, documentBytes: 2000, maxTokens: 4,
				})
			},
		},
		workload{
			name:        "llama-ramp",
			description: "40 unrelated rows of 500 output tokens for each of those servers",
			needsLlama:  true,
			run: func(t *trial) {
				t.compareOnLlama(promptSet{rowCount: 40 * len(t.listLlamaOrigins()), questionBytes: 100, maxTokens: 500})
			},
		},
		workload{
			name:        "llama-yield",
			description: "another client's first token on the first of those servers, during rows of 3,000 output tokens",
			needsLlama:  true,
			run:         measureLlamaYield,
		},
	)
}

func (t *trial) listLlamaOrigins() []string { return strings.Split(t.llama, ",") }

// compareOnLlama compares Barge with a script that fills every slot in file order. Each gets new prompts, since the
// servers' caches persist between runs.
func (t *trial) compareOnLlama(prompts promptSet) {
	origins := t.listLlamaOrigins()
	calls := parseCalls(prompts.generateInput(rand.Text()))
	outputs := make([]bytes.Buffer, len(calls))
	scriptElapsed := t.timeScript(
		origins,
		t.getLlamaSlots(origins[0]),
		calls,
		func(i int) io.Writer { return &outputs[i] },
	)
	var inFileOrder, ordered promptTokens
	for _, output := range outputs {
		inFileOrder.add(t, gjson.Parse(output.String()))
	}

	t.startServerOn(origins, 0)
	r := t.newBatchRun(prompts.generateInput(rand.Text()))
	elapsed := r.run()
	for _, result := range harness.ParseResults(t, r.output.String()+r.errorFile.String()) {
		ordered.add(t, result.Body)
	}
	r.checkCompleted()
	t.reportWithBaseline("rows/s", perSecond(len(r.ids), elapsed), perSecond(len(calls), scriptElapsed))
	t.reportWithBaseline("% of prompt tokens cached", ordered.percentCached(), inFileOrder.percentCached())
}

// measureLlamaYield has a client that appears during a batch, and then makes one call at a time.
func measureLlamaYield(t *trial) {
	origins := t.listLlamaOrigins()
	t.startServerOn(origins, 0)
	prompts := promptSet{rowCount: 3 * t.getLlamaSlots(origins[0]) * len(origins), questionBytes: 100, maxTokens: 3000}
	r := t.newBatchRun(prompts.generateInput(rand.Text()))
	var (
		firstTokens []time.Duration
		client      sync.WaitGroup
	)
	ended := make(chan struct{})
	client.Go(func() {
		for {
			select {
			case <-time.After(500 * time.Millisecond):
				firstTokens = append(firstTokens, t.timeFirstToken(origins[0], rand.Text(), 8))
			case <-ended:
				return
			}
		}
	})
	elapsed := r.run()
	close(ended)
	client.Wait()
	r.checkCompleted()
	if len(firstTokens) < 2 {
		t.Fatalf("the other client made %d calls during the batch, expected at least 2", len(firstTokens))
	}
	t.report("batch, s", elapsed.Seconds())
	t.report("other client's calls", float64(len(firstTokens)))
	t.report("first token of its first call, ms", toMillis(firstTokens[0]))
	t.report("worst of its later calls, ms", toMillis(slices.Max(firstTokens[1:])))
}

func (t *trial) getLlamaSlots(origin string) int {
	response, err := http.Get(origin + "/props")
	t.requireNoError(err)
	defer response.Body.Close()
	props, err := io.ReadAll(response.Body)
	t.requireNoError(err)
	slots := gjson.GetBytes(props, "total_slots").Int()
	if slots < 1 {
		t.Fatalf("%s/props names no slots: %.200s", origin, props)
	}
	return int(slots)
}

// promptTokens sums the token counts in llama-server's timings.
type promptTokens struct{ cached, computed float64 }

func (p *promptTokens) add(t *trial, output gjson.Result) {
	timings := output.Get("timings")
	if !timings.Exists() {
		t.Fatalf("a row failed, or its response has no timings: %.300s", output.Raw)
	}
	p.cached += timings.Get("cache_n").Num
	p.computed += timings.Get("prompt_n").Num
}

func (p *promptTokens) percentCached() float64 { return 100 * p.cached / (p.cached + p.computed) }
