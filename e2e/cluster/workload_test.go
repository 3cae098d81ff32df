//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// workload is the clients, the upstream and the webhook receiver. It records a history, which the checker
// validates.
type workload struct {
	t        *testing.T
	gateways serviceProcesses
	upstream *fake.Upstream
	receiver *httptest.Server

	mu       sync.Mutex
	calledAt map[string]time.Time // the latest, by row
	history
}

func newWorkload(t *testing.T) *workload {
	w := &workload{t: t, calledAt: map[string]time.Time{}, eventTypesByBatch: map[string][]string{}}
	w.upstream = fake.Start(t, fake.Options{CountOnly: true, Script: func(call fake.Call) fake.Reply {
		w.mu.Lock()
		defer w.mu.Unlock()
		// Every run of the template has the same row.
		if before, again := w.calledAt[call.Row]; again && call.Row != cronRow {
			w.repeatedCallTimes = append(w.repeatedCallTimes, before)
		}
		w.calledAt[call.Row] = call.ReceivedAt
		reply := fake.Reply{Text: formatResponseText(call.Row, call.Attempt)}
		if !*hasQuickUpstream {
			reply.Delay = time.Duration(20+call.Number*37%160) * time.Millisecond
		}
		return reply
	}})
	w.receiver = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			id := gjson.GetBytes(body, "data.id").Str
			w.eventTypesByBatch[id] = append(w.eventTypesByBatch[id], gjson.GetBytes(body, "type").Str)
		}
	}))
	t.Cleanup(w.receiver.Close)
	return w
}

// retryRequest calls send on random gateways until it gets a status below 500.
func (w *workload) retryRequest(
	description string,
	send func(*harness.Client) (harness.Response, error),
) harness.Response {
	response := harness.Response{}
	err := errors.New("no gateway has started")
	deadline := time.Now().Add(2 * harness.WaitTimeout)
	for ; time.Now().Before(deadline) && !w.t.Failed(); time.Sleep(50 * time.Millisecond) {
		url := w.gateways[rand.IntN(len(w.gateways))].url()
		if url == "" {
			continue
		}
		response, err = send(harness.NewClient(w.t, url, harness.Key))
		switch {
		case err != nil, response.Status == http.StatusServiceUnavailable:
		case response.Status >= http.StatusInternalServerError:
			w.t.Logf("%s: %s", description, response)
		default:
			return response
		}
	}
	w.t.Fatalf("timed out on %s: %v, %v", description, response, err)
	return response
}

func (w *workload) get(path string) harness.Response {
	return w.retryRequest(
		path,
		func(c *harness.Client) (harness.Response, error) { return c.Try(http.MethodGet, path, nil) },
	)
}

func (w *workload) post(path string) harness.Response {
	return w.retryRequest(path, func(c *harness.Client) (harness.Response, error) {
		return c.Try(http.MethodPost, path, nil)
	})
}

func (w *workload) requireID(response harness.Response) string {
	if response.Status != http.StatusOK {
		w.t.Fatalf("a valid request was rejected, or an acknowledged batch was not found: %s", response)
	}
	return response.Get("id").Str
}

func (w *workload) createBatch(key string, body harness.NewBatch) harness.Response {
	body.WebhookURL = w.receiver.URL
	return w.retryRequest("creating "+key, func(c *harness.Client) (harness.Response, error) {
		return c.With("Idempotency-Key", key).Try(http.MethodPost, "/v1/batches", body)
	})
}

// runBatch creates one batch and waits for its end. random selects inline rows or a file of several segments, and
// whether to cancel.
func (w *workload) runBatch(name string, random *rand.Rand) {
	b := &batchHistory{rowIDs: harness.IDs(name, 5+random.IntN(120))}
	kind := random.IntN(4)
	if kind == 0 && *faultCount > 0 { // keeps the executors busy while no gateway is available
		b.rowIDs = harness.IDs(name, 400)
	}
	if kind == 0 && *hasQuickUpstream {
		b.rowIDs = harness.IDs(name, 3000)
	}
	body := harness.Inline(harness.Model, b.rowIDs...)
	if kind == 1 {
		var file strings.Builder
		for _, id := range b.rowIDs {
			prompt := harness.Prompt(id) + strings.Repeat(" and so on", 1500)
			file.WriteString(harness.Line(id, harness.Chat, harness.ChatBody(harness.Model, prompt)))
		}
		b.input = file.String()
		body = harness.NewBatch{
			Endpoint: harness.Chat,
			Window:   "24h",
			InputFileID: w.requireID(w.retryRequest("uploading "+name, func(c *harness.Client) (harness.Response, error) {
				return c.TryUpload(name+".jsonl", strings.NewReader(b.input))
			})),
		}
	}
	b.id = w.requireID(w.createBatch(name, body))
	time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
	path := "/v1/batches/" + b.id
	switch random.IntN(4) {
	case 0:
		status := w.post(path + "/cancel").Get("status").Str
		b.isCancelled = strings.HasPrefix(status, "cancel")
	case 1:
		b.partialResults = w.get(path + "/results").Body
	}
	w.awaitEnd(b)
}

func (w *workload) awaitEnd(b *batchHistory) {
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		response := w.get("/v1/batches/" + b.id)
		w.requireID(response)
		if (harness.Batch{Status: response.Get("status").Str}).Ended() {
			break
		}
		if time.Since(start) > 3*harness.WaitTimeout {
			w.t.Fatalf("a batch is stuck: %s", response)
		}
	}
	b.first = w.takeSnapshot(b)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches = append(w.batches, b)
}

func (w *workload) takeSnapshot(b *batchHistory) (v batchSnapshot) {
	batch := w.get("/v1/batches/" + b.id)
	v.batch = batch.Get("{status,request_counts,usage,output_file_id,error_file_id,completed_at,cancelled_at}").Raw
	content := func(field string) string {
		id := batch.Get(field).Str
		if id == "" {
			return ""
		}
		file := w.get("/v1/files/" + id + "/content")
		v.hasUnresolvedFile = v.hasUnresolvedFile || file.Status != http.StatusOK
		return file.Body
	}
	v.output = content("output_file_id")
	v.errors = content("error_file_id")
	v.hasUnresolvedFile = b.input != "" && content("input_file_id") != b.input || v.hasUnresolvedFile
	return v
}

// startClients runs eight clients until stop is called.
func (w *workload) startClients(seed uint64) (stop func()) {
	template := harness.Inline(harness.Model, cronRow)
	template.Cron = "* * * * *"
	created := w.createBatch("template", template)
	w.templateID = w.requireID(created)
	w.firstTick = created.Get("next_run_at").Int()

	stopping := make(chan struct{})
	var clients sync.WaitGroup
	for client := range uint64(8) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1+client))
			for i := 0; ; i++ {
				w.runBatch(fmt.Sprintf("c%d.b%d", client, i), random)
				select {
				case <-stopping:
					return
				default:
				}
			}
		})
	}
	return sync.OnceFunc(func() {
		close(stopping)
		clients.Wait()
	})
}

// collectHistory takes the final snapshot of every batch. Call it after the last fault.
func (w *workload) collectHistory() history {
	path := "/v1/batches/" + w.templateID
	w.nextTick = w.get(path).Get("next_run_at").Int()
	harness.WaitUntil(w.t, "the last tick's run", func() bool { // it is created after next_run_at has advanced
		return w.nextTick == w.firstTick ||
			w.get("/v1/batches?limit=1&template_id="+w.templateID).Get("data.0.created_at").Int() >= w.nextTick-60
	})
	w.post(path + "/pause")
	for after, more := "", true; more; {
		page := w.get("/v1/batches?limit=100" + after)
		for _, batch := range page.Get("data").Array() {
			w.listedIDs = append(w.listedIDs, batch.Get("id").Str)
			if batch.Get("template_id").Str == w.templateID {
				w.runCreationTimes = append(w.runCreationTimes, batch.Get("created_at").Int())
				w.awaitEnd(&batchHistory{id: batch.Get("id").Str, rowIDs: []string{cronRow}})
			}
		}
		after = "&after=" + page.Get("last_id").Str
		more = page.Get("has_more").Bool()
	}
	for _, b := range w.batches {
		b.last = w.takeSnapshot(b)
	}
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		w.mu.Lock()
		observed := w.clone()
		w.mu.Unlock()
		if len(observed.checkWebhooks()) == 0 || time.Since(start) > harness.WaitTimeout {
			slices.SortFunc(observed.repeatedCallTimes, time.Time.Compare)
			observed.callsByRow = w.upstream.CallsPerRow()
			return observed
		}
	}
}

func formatResponseText(row string, attempt int) string {
	return row + " at attempt " + strconv.Itoa(attempt)
}
