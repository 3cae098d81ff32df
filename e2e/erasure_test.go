package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const (
	inIndex    = "barge-scratch/index-"
	inResults  = "BARGE_RESULTS"
	inSmall    = "BARGE_SMALL"
	inSegments = "BARGE_SEGMENTS"
	inRecords  = "BARGE_RECORDS"
	inEvents   = "BARGE_EVENTS"
	inRecent   = "BARGE_RECENT"
)

func TestErasureOfOneBatchRetainsOthersInSameFiles(t *testing.T) {
	t.Parallel()
	marked := newMarkedRows()
	release := make(gate)
	releaseLastRow := make(gate)
	markedScript := marked.buildScript(generateRandomText(100 << 10))
	_, server := startServer(t, func(call fake.Call) fake.Reply {
		if call.Row == "running-20" {
			return fake.Reply{Until: release}
		}
		reply := markedScript(call)
		if call.Row == "row-200" {
			reply.Until = releaseLastRow
		}
		return reply
	})
	runningIDs, runningLines := generateNamedRows("running", 20)
	running := server.AwaitCompleted(server.Submit(runningLines).ID, 19)
	beforeIDs := harness.IDs("before", 5)
	before := server.RunBatch(harness.Model, beforeIDs...)
	deleted := server.Submit(marked.buildLines(harness.IDs("row", 200)))
	// Once the batch has ended, any background compaction may remove these copies.
	marked.response.waitUntilStored(t, server, inIndex)
	marked.errorMessage.waitUntilStored(t, server, inResults)
	close(releaseLastRow)
	server.AwaitStatus(deleted.ID, "completed")
	afterIDs := harness.IDs("after", 5)
	later := server.RunBatch(harness.Model, afterIDs...)
	marked.prompt.waitUntilStored(t, server, inSmall)
	marked.response.waitUntilStored(t, server, inSegments)
	marked.errorMessage.waitUntilStored(t, server, inSmall, inRecords, inEvents)

	deleteBatchAndInput(server, deleted)
	waitUntilErased(t, server, marked.prompt, marked.response, marked.errorMessage)

	harness.AssertEqual(t, "results of the running batch", len(server.Results(running.ID)), 19)
	server.Restart()
	close(release)
	server.CheckSucceeded(running.ID, runningIDs)
	server.CheckSucceeded(before.ID, beforeIDs)
	server.CheckSucceeded(later.ID, afterIDs)
}

func TestErasureOfSmallBatchAmongManySurvivesKill(t *testing.T) {
	t.Parallel()
	marked := newMarkedRows()
	_, server := startServer(t, marked.buildScript(""))
	column := newMarker()
	table := fmt.Sprintf("prompt,label\n%s %s,%s\n%s %[2]s,%[3]s\n",
		harness.Prompt("row-1"), marked.prompt, column, harness.Prompt("row-2"))
	retained := map[string][]string{}
	var deleted harness.Batch
	for i := range 10 {
		ids := harness.IDs(fmt.Sprint("retained", i), 3)
		retained[server.RunBatch(harness.Model, ids...).ID] = ids
		if i == 5 {
			body := harness.NewBatch{InputFileID: server.Upload("rows.csv", table), Model: harness.Model}
			deleted = server.AwaitStatus(server.Create(body).ID, "completed")
		}
	}
	markers := []marker{marked.prompt, marked.response, marked.errorMessage, column}
	for _, m := range markers {
		m.waitUntilStored(t, server, inSmall)
	}

	deleteBatchAndInput(server, deleted)
	server.Restart() // kill -9, before the erasure that the delete requested
	waitUntilErased(t, server, markers...)
	server.Restart()
	for id, ids := range retained {
		server.CheckSucceeded(id, ids)
	}
}

func TestDeletingErrorFileErasesMessagesAndRetainsPendingWebhook(t *testing.T) {
	t.Parallel()
	var isAvailable atomic.Bool
	var delivered atomic.Pointer[string]
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !isAvailable.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if gjson.GetBytes(body, "type").Str == "batch.completed" {
			delivered.Store(new(string(body)))
		}
	}))
	t.Cleanup(receiver.Close)
	marked := newMarkedRows()
	_, server := startWithConfig(t, marked.buildScript(""), "", fmt.Sprintf("webhooks: {urls: [%q]}", receiver.URL))
	batch := server.AwaitStatus(server.Submit(marked.buildLines(harness.IDs("row", 2))).ID, "completed")
	marked.errorMessage.waitUntilStored(t, server, inSmall, inRecords, inEvents, inRecent)

	server.DoOK(http.MethodDelete, "/v1/files/"+batch.ErrorFileID, nil)
	waitUntilErased(t, server, marked.errorMessage)

	const expected = `[{"code":"invalid_request_error","message":"","count":1}]`
	harness.AssertEqual(t, "error_summary", server.Batch(batch.ID).Get("error_summary").Raw, expected)
	harness.AssertContains(t, "the output file", server.Content(batch.OutputFileID), string(marked.response))
	isAvailable.Store(true)
	harness.WaitUntil(t, "the pending webhook", func() bool { return delivered.Load() != nil })
	harness.AssertEqual(t, "the webhook's error_summary", gjson.Get(*delivered.Load(), "data.error_summary").Raw, expected)
}

func TestCancelledAndRejectedInputIsErased(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{})
	server := harness.Serve(t, harness.Options{
		Config: formatConfig(upstream, "", "workspaces: {default: {keys: [{name: user, key: erasure-test-key-1}]}}"),
		Args:   []string{"--nats-listen", "127.0.0.1:0"},
	})
	client := server.As("erasure-test-key-1")
	client.Upload("small.jsonl", harness.Lines(harness.Model, "a"))
	client.Upload("large.jsonl", generateLargeRows(harness.IDs("row", 3), 100<<10))

	rejected := newMarker()
	lines := harness.Line("first", harness.Chat, harness.ChatBody(harness.Model, string(rejected)))
	lines += generateLargeRows(harness.IDs("row", 15), 100<<10) + "not JSON\n"
	assertRejected(t, tryUpload(t, client, "rejected.jsonl", lines), http.StatusBadRequest)

	submitted := newMarker()
	js := harness.JetStream(t, server.NATSURL(), nats.UserInfo("user", "erasure-test-key-1"))
	submit := fmt.Appendf(nil, `{"model":"m","requests":[{"prompt":%q},"a",7]}`, submitted)
	harness.Must(js.Publish(t.Context(), "barge.v1.submit", submit))(t)

	cancelled := newMarker()
	const upload = `{"bytes":1000,"filename":"a.txt","purpose":"batch","mime_type":"text/plain"}`
	path := "/v1/uploads/" + client.DoOK(http.MethodPost, "/v1/uploads", upload).Get("id").Str
	form := "--b\r\nContent-Disposition: form-data; name=\"data\"; filename=\"a\"\r\n\r\n%s\r\n--b--\r\n"
	part := strings.NewReader(fmt.Sprintf(form, cancelled))
	client.With("Content-Type", "multipart/form-data; boundary=b").DoOK(http.MethodPost, path+"/parts", part)
	cancelled.waitUntilStored(t, server, inSmall)
	client.DoOK(http.MethodPost, path+"/cancel", nil)

	waitUntilErased(t, server, cancelled, rejected, submitted)
}
