package natsapi_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

func TestRepliesMatchHTTPResponses(t *testing.T) {
	t.Parallel()
	ann := newFixture(t, false, nil).connectAs(t, "ann")
	batch := ann.runBatch(newBatch("taken", "a"))
	path := "/v1/batches/" + batch.ID
	for _, c := range []struct{ subject, body, method, path, key string }{
		{"batches.get", formatIDRequest(batch.ID), http.MethodGet, path, ""},
		{"batches.get", formatIDRequest("batch_none"), http.MethodGet, "/v1/batches/batch_none", ""},
		{"batches.results", formatIDRequest("batch_none"), http.MethodGet, "/v1/batches/batch_none/results", ""},
		{"batches.cancel", formatIDRequest(batch.ID), http.MethodPost, path + "/cancel", ""},
		{"batches.retry", formatIDRequest(batch.ID), http.MethodPost, path + "/retry", ""},
		{
			"batches.create",
			`{"model":"m","requests":[{"prompt":"a"},{},{"stream":true,"prompt":"b"}]}`,
			http.MethodPost,
			"/v1/batches",
			"",
		},
		{"batches.create", `{"model":"m","priorty":1,"requests":[{"prompt":"a"}]}`, http.MethodPost, "/v1/batches", ""},
		{"batches.create", `{"model":`, http.MethodPost, "/v1/batches", ""},
		{"batches.create", formatOneRowBatch("m", "other"), http.MethodPost, "/v1/batches", "taken"},
	} {
		httpBody := c.body
		if c.subject != "batches.create" { // the path has the id
			httpBody = ""
		}
		expected := ann.http.With("Idempotency-Key", c.key).Do(c.method, c.path, httpBody)
		got := ann.request(c.subject, c.body, "idempotency-key", c.key)
		harness.AssertEqual(t, c.subject+" "+c.body, got.Raw, expected.Body)
		harness.AssertEqual(t, "its status", got.status, strings.TrimPrefix(strconv.Itoa(expected.Status), "200"))
	}
	for _, body := range []string{``, `[]`, `{"id":1}`, `{"ID":"x"}`, `{"id":"x","idempotency_key":"y"}`} {
		harness.AssertEqual(t, "get "+body, ann.request("batches.get", body).status, "400")
	}
}

func TestCancelRetryAndIdempotency(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, fake.Always(harness.HangingReply))
	ann := f.connectAs(t, "ann")
	first := harness.Must(ann.Create(ann.ctx, newBatch("k", "a", "b")))(t)
	harness.AssertEqual(t, "a repeat", harness.Must(ann.Create(ann.ctx, newBatch("k", "a", "b")))(t).ID, first.ID)
	harness.AssertEqual(t, "found by its key", harness.Must(ann.Find(ann.ctx, "k"))(t).ID, first.ID)
	harness.Must(ann.Cancel(ann.ctx, first.ID))(t)
	harness.AssertEqual(t, "status", harness.Must(ann.Wait(ann.ctx, first.ID))(t).Status, client.Cancelled)

	f.upstream.SetScript(fake.Always(fake.Reply{}))
	retry := harness.Must(ann.Retry(ann.ctx, first.ID, "again"))(t)
	harness.AssertEqual(t, "a repeated retry", harness.Must(ann.Retry(ann.ctx, first.ID, "again"))(t).ID, retry.ID)
	ann.http.CheckSucceeded(retry.ID, []string{"a", "b"})

	overHTTP := ann.http.With("Idempotency-Key", "both").Create(formatOneRowBatch("m", "c"))
	harness.AssertEqual(
		t,
		"one key over both",
		ann.request("batches.create", formatOneRowBatch("m", "c"), "Idempotency-Key", "both").Get("id").Str,
		overHTTP.ID,
	)
}

func TestBatchLargerThanMaxPayload(t *testing.T) {
	t.Parallel()
	ann := newFixture(t, false, nil).connectAs(t, "ann")
	ids := harness.IDs("row", 6)
	padding := strings.Repeat("x", 400_000)
	large := newBatch("large", ids...)
	for i := range large.Requests {
		large.Requests[i].Prompt += padding
	}
	large.Requests[2] = client.Request{
		Body: client.JSON(harness.ChatBody("m", harness.Prompt("row-3"))),
	} // a file could not mix these row formats
	batch := ann.runBatch(large)
	ann.http.CheckSucceeded(batch.ID, ids)
	harness.AssertEqual(t, "a repeat", harness.Must(ann.Create(ann.ctx, large))(t).ID, batch.ID)
	large.Priority = 1
	_, err := ann.Create(ann.ctx, large)
	harness.AssertEqual(t, "another body under the key", getErrorStatus(err), http.StatusConflict)

	lines := []string{"prompt"}
	for _, id := range ids {
		lines = append(lines, harness.Prompt(id)+padding)
	}
	table := strings.Join(lines, "\n")
	file := harness.Must(ann.Upload(ann.ctx, "rows.csv", strings.NewReader(table), int64(len(table))))(t)
	harness.RequireNoError(t, ann.Submit(ann.ctx, client.NewBatch{IdempotencyKey: "file", Model: "m", InputFileID: file}))
	ann.http.CheckSucceeded(harness.Must(ann.WaitForKey(ann.ctx, "file"))(t).ID, ids)

	if _, err := ann.Upload(ann.ctx, "short.csv", strings.NewReader(table), int64(len(table))+1); err == nil {
		t.Error("a truncated upload was accepted")
	}
}

func TestEventsAreStreamedAndReplayed(t *testing.T) {
	t.Parallel()
	ann := newFixture(t, false, nil).connectAs(t, "ann")
	live := ann.subscribe("barge.v1.events.>")
	seen := ann.runBatch(newBatch("", "a"))
	var cursor string
	for _, kind := range []string{"batch.queued", "batch.completed"} {
		msg := ann.nextMessage(live)
		harness.AssertEqual(t, "subject", msg.Subject, "barge.v1.events."+seen.ID+"."+kind)
		harness.AssertEqual(t, "type", gjson.GetBytes(msg.Data, "type").Str, kind)
		cursor = msg.Header.Get("Nats-Sequence")
	}
	harness.RequireNoError(t, live.Unsubscribe())

	missed := ann.runBatch(newBatch("", "b"))
	var replayed []string
	harness.WaitUntil(t, "the missed events", func() bool {
		page := harness.Must(ann.Events(ann.ctx, cursor))(t)
		for _, event := range page.Data {
			replayed = append(replayed, event.Data.ID+" "+event.Type)
		}
		cursor = page.NextCursor
		return len(replayed) >= 2
	})
	harness.AssertEqual(
		t,
		"caught up",
		fmt.Sprint(replayed),
		fmt.Sprintf("[%s batch.queued %[1]s batch.completed]", missed.ID),
	)
	harness.AssertEqual(t, "from the start", len(harness.Must(ann.Events(ann.ctx, ""))(t).Data), 4)
	harness.AssertEqual(t, "a bad cursor", ann.request("batches.events", `{"cursor":"x"}`).status, "400")
}

func TestSlowRequestBlocksNoOther(t *testing.T) {
	t.Parallel()
	// Without a notifier, a read of a running batch waits seconds for one.
	ann := newFixture(t, false, nil, "--services", "ingest").connectAs(t, "ann")
	batch := harness.Must(ann.Create(ann.ctx, newBatch("", "a")))(t)
	inbox := nats.NewInbox()
	replies := ann.subscribe(inbox + ".*")
	harness.RequireNoError(
		t,
		ann.conn.PublishRequest("barge.v1.batches.results", inbox+".slow", []byte(formatIDRequest(batch.ID))),
	)
	harness.RequireNoError(
		t,
		ann.conn.PublishRequest("barge.v1.batches.results", inbox+".quick", []byte(formatIDRequest("batch_none"))),
	)
	harness.AssertEqual(t, "the first reply", ann.nextMessage(replies).Subject, inbox+".quick")
}

func TestServiceCanBeDiscovered(t *testing.T) {
	t.Parallel()
	ann := newFixture(t, false, nil).connectAs(t, "ann")
	info := harness.Must(ann.conn.RequestWithContext(ann.ctx, "$SRV.INFO.barge", nil))(t)
	harness.AssertEqual(
		t,
		"subject",
		gjson.GetBytes(info.Data, `endpoints.#(name=="batches-create").metadata.subject`).Str,
		"barge.v1.batches.create",
	)
}
