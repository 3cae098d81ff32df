package webhooks

import (
	"net/http"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestKillBeforeEventIsPublished(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, nil)
	server := harness.Serve(
		t,
		harness.Options{Config: formatConfig(allowLoopback), Args: []string{"--services", "gateway,ingest,executor"}},
	)
	id := server.Create(newEchoBatch(r.URL)).ID
	server.Options.Args = nil
	server.Restart()
	harness.AssertEqual(t, "the first event", r.awaitRequest(id, "", 1).get("type").Str, eventQueued)
	harness.AssertEqual(t, "the second event", r.awaitRequest(id, "", 2).get("type").Str, eventCompleted)

	// A kill after the delivery does not repeat it.
	awaitDeliveries(t, server.Client, id, deliveredQuery, 2)
	server.Restart()
	r.awaitRequest(server.Create(newEchoBatch(r.URL)).ID, eventCompleted, 1)
	harness.AssertEqual(t, "calls", len(r.findRequests(id, "")), 2)
}

func TestKillBetweenAndDuringAttempts(t *testing.T) {
	t.Parallel()
	failing := startReceiver(t, respondUnavailable)
	hung := startReceiver(t, hangRequest)
	server := startServer(t, allowLoopback)
	waiting := server.Create(newEchoBatch(failing.URL)).ID
	inFlight := server.Create(newEchoBatch(hung.URL)).ID
	awaitDeliveries(t, server.Client, waiting, attemptedQuery, 2)
	first := hung.awaitRequest(inFlight, eventQueued, 1)
	server.Kill()
	failing.resetHandler()
	hung.resetHandler()
	server.Restart()

	harness.AssertEqual(
		t,
		"the attempt before the kill",
		awaitDeliveries(t, server.Client, waiting, deliveredQuery, 2)[0].Get("attempts.0.status_code").Int(),
		503,
	)
	awaitDeliveries(t, server.Client, inFlight, deliveredQuery, 2)
	again := hung.awaitRequest(inFlight, eventQueued, 2)
	harness.AssertEqual(t, "id", again.header.Get("Webhook-Id"), first.header.Get("Webhook-Id"))
	again.assertSignedBy(t, getWebhookSecret(server.Client))
}

func TestKillsAmongManyBatchesLoseNoEvent(t *testing.T) {
	t.Parallel()
	r := startReceiver(t, nil)
	server := startServer(t, "urls: ['"+r.URL+"']")
	var ids []string
	for round := range 5 {
		for range 4 + 3*round {
			ids = append(ids, server.Create(newEchoBatch("")).ID)
		}
		server.Restart()
	}
	for _, id := range ids {
		harness.AssertEqual(
			t,
			"types",
			awaitDeliveries(t, server.Client, id, deliveredQuery, 2)[0].Get("event_type").Str,
			eventQueued,
		)
		harness.AssertEqual(t, "the first event", r.awaitRequest(id, "", 1).get("type").Str, eventQueued)
		last := r.awaitRequest(id, eventCompleted, 1)
		for _, repeat := range r.findRequests(id, eventCompleted) {
			harness.AssertEqual(t, "a repeat", string(repeat.body), string(last.body))
		}
	}
}

func TestStandbyTakesOver(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	natsURL := harness.StartNATS(t).ClientURL()
	r := startReceiver(t, hangRequest)
	upstream := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Until: release})})
	run := harness.NewServiceStarter(
		t,
		natsURL,
		harness.Options{Upstream: upstream.URL, Config: formatConfig(allowLoopback)},
	)
	leader := run("notifier")
	gateway := run("gateway,ingest,executor")
	request := harness.Inline(harness.Model, "a")
	request.WebhookURL = r.URL
	id := gateway.Create(request).ID
	r.awaitRequest(id, eventQueued, 1)
	run("notifier")
	leader.Kill()
	r.resetHandler()
	close(release)

	last := r.awaitRequest(id, eventCompleted, 1)
	last.assertSignedBy(t, getWebhookSecret(gateway.Client))
	deliveryID := awaitDeliveries(t, gateway.Client, id, deliveredQuery, 2)[1].Get("id").Str
	resend := "/v1/batches/" + id + "/deliveries/" + deliveryID + "/resend"
	gateway.DoOK(http.MethodPost, resend, nil)
	r.awaitRequest(id, eventCompleted, 2)
	events := harness.Must(harness.JetStream(t, natsURL).Stream(t.Context(), "BARGE_EVENTS"))(t)
	harness.AssertEqual(t, "events in the stream", events.CachedInfo().State.Msgs, 2)
}
