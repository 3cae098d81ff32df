package main

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/barge/barge/e2e/harness"
)

// responseForm is how an upstream sends a large response.
type responseForm string

const (
	formSized    responseForm = "sized"
	formChunked  responseForm = "chunked"
	formStreamed responseForm = "streamed"
)

func init() {
	registerWorkloads(
		workload{
			name: "large-responses", description: "400 responses of 4 MiB: sized, chunked and streamed", isLarge: true,
			run: func(t *trial) {
				for _, form := range []responseForm{formSized, formChunked, formStreamed} {
					t.runSubtrial(string(form), measureLargeResponses(400, 4<<20, form))
				}
			},
		},
		workload{
			name: "huge-responses", description: "600 responses of 8 MiB (10 GB of disk)", isLarge: true,
			run: measureLargeResponses(600, 8<<20, formSized),
		},
		workload{
			name: "slow-creates", description: "100 creates or uploads that stall near the end of a 15 MiB row", isLarge: true,
			run: func(t *trial) {
				t.runSubtrial("creates", measureSlowInput(sendCreate))
				t.runSubtrial("uploads", measureSlowInput(sendUpload))
			},
		},
		workload{name: "recursive-schema", description: "1,000 trees of depth 16 under anyOf", run: measureRecursiveSchema},
	)
}

func generateIncompressibleText(size int) string {
	data := make([]byte, size/4*3)
	_, _ = rand.Read(data) // it never fails
	return base64.StdEncoding.EncodeToString(data)
}

func writeCompletion(w http.ResponseWriter, text string, form responseForm) {
	const eventBytes = 16 << 10
	const prefix = `{"choices":[{"index":0,"message":{"role":"assistant","content":"`
	const suffix = `"},"finish_reason":"stop"}]}`
	if form == formStreamed {
		w.Header().Set("Content-Type", "text/event-stream")
		for ; text != ""; text = text[min(len(text), eventBytes):] {
			fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"content":"%s"}}]}`+"\n\n", text[:min(len(text), eventBytes)])
		}
		fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		return
	}
	if form == formSized {
		w.Header().Set("Content-Length", strconv.Itoa(len(prefix)+len(text)+len(suffix)))
	}
	for _, part := range []string{prefix, text, suffix} {
		_, _ = io.WriteString(w, part) // it fails only if Barge has disconnected
	}
}

// startWithHandler starts Barge in front of an upstream that handle serves.
func (t *trial) startWithHandler(handle http.HandlerFunc) {
	upstream := httptest.NewServer(handle)
	t.Cleanup(upstream.Close)
	t.startServer(harness.Options{Upstream: upstream.URL + "/v1"})
}

// runToCompletion fails the trial unless all rowCount rows of created succeed.
func (t *trial) runToCompletion(created harness.Batch, rowCount int) {
	run := &batchRun{t: t, batch: created}
	run.awaitEnd()
	if run.batch.Status != "completed" || run.batch.Counts.Completed != rowCount {
		t.Fatalf("expected %d successful rows: %s", rowCount, run.batch)
	}
}

// measureLargeResponses raises the concurrency limit with small responses first, so that the large ones
// arrive together.
func measureLargeResponses(responseCount, responseBytes int, form responseForm) func(*trial) {
	const smallCount, latency = 4000, 300 * time.Millisecond
	return func(t *trial) {
		text := generateIncompressibleText(responseBytes)
		var callCount atomic.Int64
		t.startWithHandler(func(w http.ResponseWriter, r *http.Request) {
			isSmall := r.Method != http.MethodPost || callCount.Add(1) <= smallCount
			time.Sleep(latency)
			if isSmall {
				writeCompletion(w, "short", form)
			} else {
				writeCompletion(w, text, form)
			}
		})
		rowCount := smallCount + responseCount
		measured := t.timeWork(func() {
			t.runToCompletion(t.client.Submit(harness.Lines(harness.Model, harness.IDs("row", rowCount)...)), rowCount)
		})
		t.report("seconds", measured.elapsed.Seconds())
		t.report("server CPU seconds", measured.serverCPU.Seconds())
		t.report("repeated calls", float64(callCount.Load()-int64(rowCount)))
		t.reportMemory("server peak memory, MB", "VmHWM")
	}
}

// barrierReader is an empty reader that returns once every reader of its barrier is being read.
type barrierReader struct{ barrier *sync.WaitGroup }

func (r barrierReader) Read([]byte) (int, error) {
	r.barrier.Done()
	r.barrier.Wait()
	return 0, io.EOF
}

// sendFunc sends a request with one row, whose text is prompt.
type sendFunc func(client *harness.Client, prompt io.Reader) (harness.Response, error)

func sendCreate(client *harness.Client, prompt io.Reader) (harness.Response, error) {
	return client.Try(http.MethodPost, "/v1/batches",
		io.MultiReader(strings.NewReader(`{"model":"m","requests":[{"prompt":"`), prompt, strings.NewReader(`"}]}`)))
}

func sendUpload(client *harness.Client, prompt io.Reader) (harness.Response, error) {
	prefix, suffix, _ := strings.Cut(harness.Line("row", harness.Chat, harness.ChatBody(harness.Model, "@")), "@")
	return client.TryUpload("rows.jsonl", io.MultiReader(strings.NewReader(prefix), prompt, strings.NewReader(suffix)))
}

func measureSlowInput(send sendFunc) func(*trial) {
	const clientCount, rowBytes = 100, 15 << 20
	return func(t *trial) {
		t.startWithHandler(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // it fails only if Barge has disconnected
			writeCompletion(w, "short", formSized)
		})
		text := generateIncompressibleText(rowBytes)
		var barrier sync.WaitGroup
		barrier.Add(clientCount)
		measured := t.timeWork(func() {
			t.runParallel(clientCount, clientCount, func(int) {
				response, err := send(t.client, io.MultiReader(strings.NewReader(text), barrierReader{barrier: &barrier}))
				if err != nil || response.Status != http.StatusOK {
					t.Fatalf("%s, %v", response, err)
				}
				if response.Get("object").Str == "batch" {
					t.runToCompletion(t.client.Batch(response.Get("id").Str), 1)
				}
			})
		})
		t.report("seconds", measured.elapsed.Seconds())
		t.report("server CPU seconds", measured.serverCPU.Seconds())
		t.reportMemory("server peak memory, MB", "VmHWM")
	}
}

func measureRecursiveSchema(t *trial) {
	const rowCount, depth = 1000, 16
	var alternatives []string
	for _, operator := range []string{"abs", "exp", "log", "neg"} {
		alternatives = append(alternatives,
			`{"type":"object","properties":{"arg":{"$ref":"#"},"op":{"const":"`+operator+`"}},"required":["op","arg"]}`)
	}
	tree := strings.Repeat(`{\"op\":\"neg\",\"arg\":`, depth) + "1" + strings.Repeat("}", depth)
	t.startWithHandler(func(w http.ResponseWriter, _ *http.Request) { writeCompletion(w, tree, formSized) })
	body := fmt.Sprintf(`{"model":"m","schema":{"anyOf":[%s,{"type":"number"}]},"requests":[%s{"prompt":"p"}]}`,
		strings.Join(alternatives, ","), strings.Repeat(`{"prompt":"p"},`, rowCount-1))
	t.reportServer(rowCount, t.timeWork(func() { t.runToCompletion(t.client.Create(body), rowCount) }))
}
