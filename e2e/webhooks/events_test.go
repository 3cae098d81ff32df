package webhooks

import (
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestSDKVerifiesBothEventsOfABatch(t *testing.T) {
	t.Parallel()
	own := startReceiver(t, nil)
	global := startReceiver(t, nil)
	server := startServer(t, allowLoopback+", secret: "+secretA+", urls: ['"+global.URL+"']")
	request := newEchoBatch(own.URL + "/hook?job=1")
	request.Metadata = map[string]string{"job": "<é>\n"}
	batch := server.AwaitStatus(server.Create(request).ID, "completed")

	for _, r := range []*receiver{own, global} {
		for i, eventType := range []string{eventQueued, eventCompleted} {
			c := r.awaitRequest(batch.ID, "", i+1)
			event, err := c.unwrap(secretA)
			harness.RequireNoError(t, err)
			harness.AssertEqual(t, "type", event.Type, eventType)
			harness.AssertEqual(t, "webhook-id", c.header.Get("Webhook-Id"), event.ID)
			harness.AssertEqual(t, "metadata", c.get("data.metadata.job").Str, "<é>\n")
			if _, err := c.unwrap(secretB); err == nil {
				t.Error("another secret verifies it too")
			}
		}
	}
	last := own.awaitRequest(batch.ID, eventCompleted, 1)
	event, _ := last.unwrap(secretA)
	harness.AssertEqual(t, "the SDK's data.id", event.AsBatchCompleted().Data.ID, batch.ID)
	harness.AssertEqual(t, "path", last.path, "/hook?job=1")
	for _, field := range []string{
		"status",
		"request_counts",
		"usage",
		"output_file_id",
		"error_file_id",
		"error_summary",
		"metadata",
	} {
		harness.AssertEqual(t, field, last.get("data."+field).Raw, batch.Get(field).Raw)
	}

	// A URL that is both global and the batch's own gets each event once.
	awaitDeliveries(t, server.Client, batch.ID, deliveredQuery, 4)
	again := server.Create(newEchoBatch(global.URL)).ID
	global.awaitRequest(again, eventCompleted, 1)
	awaitDeliveries(t, server.Client, again, deliveredQuery, 2)
	harness.AssertEqual(t, "calls", len(own.findRequests("", ""))+len(global.findRequests("", "")), 6)
}

func TestCancelledAndExpiredBatchesSendEvents(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, nil)
	upstream := fake.Start(t, fake.Options{Script: fake.Always(harness.HangingReply)})
	server := harness.Serve(
		t,
		harness.Options{Upstream: upstream.URL, Config: formatConfig(allowLoopback, "execution: {cancel_grace: 0s}")},
	)
	request := harness.Inline(harness.Model, "a", "b")
	request.WebhookURL = r.URL
	cancelled := server.Act(server.Create(request).ID, "cancel").ID
	request.Window = "1s"
	for status, id := range map[string]string{"cancelled": cancelled, "expired": server.Create(request).ID} {
		c := r.awaitRequest(id, "batch."+status, 1)
		c.assertSignedBy(t, getWebhookSecret(server.Client))
		harness.AssertEqual(t, "status", c.get("data.status").Str, status)
		harness.AssertEqual(t, "summary", c.get("data.error_summary.0.count").Int(), 2)
		harness.AssertEqual(
			t,
			"the error file's lines",
			len(harness.ParseResults(t, server.Get("/v1/files/"+c.get("data.error_file_id").Str+"/content"))),
			2,
		)
	}
}
