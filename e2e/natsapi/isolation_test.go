package natsapi_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

func TestIsolation(t *testing.T) {
	forEachServerKind(t, func(t *testing.T, isExternal bool) {
		runIsolationTests(t, newFixture(t, isExternal, nil))
	})
}

func runIsolationTests(t *testing.T, f *fixture) {
	for name, test := range map[string]func(*testing.T, *fixture){
		"login requires a key and its name":         testLoginRequiresKey,
		"another workspace is invisible":            testOtherWorkspaceIsInvisible,
		"internal subjects are unreachable":         testInternalSubjectsAreUnreachable,
		"a reply subject reaches no bucket":         testRepliesStayInCallerAccount,
		"equal ids do not collide":                  testEqualIDsDoNotCollide,
		"a key's permissions are enforced":          testKeyPermissions,
		"an admin reads batches but no content":     testAdminPermissions,
		"JetStream headers cannot bypass isolation": testJetStreamHeaders,
	} {
		t.Run(name, func(t *testing.T) { test(t, f) })
	}
}

func testLoginRequiresKey(t *testing.T, f *fixture) {
	for _, login := range [][2]string{
		{"", ""},
		{"ann", ""},
		{"ann", "-"},
		{"ann", getKeySecret("bob")},
		{"_barge", getKeySecret("ann")},
		{"_barge", "-"},
	} {
		if _, err := f.dial(login[0], login[1]); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("logging in as %q: %v", login, err)
		}
	}
}

func testOtherWorkspaceIsInvisible(t *testing.T, f *fixture) {
	ann := f.connectAs(t, "ann")
	colleague := f.connectAs(t, "ci.small")
	bob := f.connectAs(t, "bob")
	admin := f.connectAs(t, "oncall")
	wildcardSubscriptions := map[*keyClient]*nats.Subscription{bob: bob.subscribe(">"), admin: admin.subscribe(">")}
	shared := colleague.subscribe("barge.v1.events.>")
	batch := ann.runBatch(newBatch("private", "a"))
	collectResults(t, ann.Results(ann.ctx, batch.ID))
	harness.RequireNoError(t, ann.Submit(ann.ctx, client.NewBatch{IdempotencyKey: "refused"}))
	rejected := harness.Must(ann.WaitForKey(ann.ctx, "refused"))(t)
	awaited := map[string]bool{batch.ID + ".batch.completed": true, rejected.ID + ".batch.failed": true}
	for len(awaited) > 0 {
		delete(awaited, strings.TrimPrefix(colleague.nextMessage(shared).Subject, "barge.v1.events."))
	}
	for listener, sub := range wildcardSubscriptions {
		harness.RequireNoError(t, listener.conn.Publish("marker", nil))
		for msg := listener.nextMessage(sub); msg.Subject != "marker"; msg = listener.nextMessage(sub) {
			// Bob may receive the final events of his own earlier batches.
			if listener == admin || !strings.HasPrefix(msg.Subject, "barge.v1.events.") ||
				!strings.Contains(string(msg.Data), `"workspace":"blue"`) {
				t.Errorf("received another workspace's message on %s: %.200s", msg.Subject, msg.Data)
			}
		}
		harness.RequireNoError(t, sub.Unsubscribe())
	}
	for _, name := range []string{"get", "cancel", "pause", "retry", "delete", "results", "dead-letters"} {
		harness.AssertEqual(t, name, bob.request("batches."+name, formatIDRequest(batch.ID)).status, "404")
	}
	for _, body := range []string{
		formatIDRequest(rejected.ID),
		`{"idempotency_key":"private"}`,
		`{"idempotency_key":"refused"}`,
	} {
		harness.AssertEqual(t, "get "+body, bob.request("batches.get", body).status, "404")
	}
	for _, name := range []string{"events", "list"} {
		harness.AssertEqual(
			t,
			name+" names the other workspace",
			strings.Contains(bob.request("batches."+name, "").Raw, `"red"`),
			false,
		)
	}
	harness.AssertEqual(
		t,
		"get with a false header",
		bob.request("batches.get", formatIDRequest(batch.ID), "Nats-Request-Info", `{"acc":"red/ann","user":"ann"}`).status,
		"404",
	)
}

// listInternalSubjects returns subjects that each have a subscriber in Barge's own account.
func listInternalSubjects(batchID string) []string {
	return []string{
		"$KV.BARGE_RECORDS.batch." + batchID,
		"$KV.BARGE_STATE.x",
		"_barge.segments.x.0",
		"_barge.rows.0.main." + batchID,
		"_barge.results." + batchID,
		"_barge.events.blue." + batchID + ".batch.failed",
		"_barge.ops.batches.get",
		"_barge.calls.red.ann.batches.get",
		"_barge.submit.red.ann",
	}
}

func testInternalSubjectsAreUnreachable(t *testing.T, f *fixture) {
	bob := f.connectAs(t, "bob")
	batch := bob.runBatch(newBatch("", "a"))
	subjects := listInternalSubjects(batch.ID)
	subjects = append(subjects, "$JS.API.DIRECT.GET.KV_BARGE_RECORDS", "barge.v1.red.ann.batches.get")
	for _, subject := range subjects {
		_, err := bob.conn.RequestWithContext(bob.ctx, subject, []byte(formatIDRequest(batch.ID)))
		if !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("a request to %s: %v", subject, err)
		}
	}
	for _, subject := range []string{
		"$JS.API.STREAM.NAMES",
		"$JS.API.STREAM.INFO.KV_BARGE_RECORDS",
		"$JS.API.STREAM.PURGE.BARGE_SUBMITS_blue",
	} {
		response, err := bob.conn.RequestWithContext(bob.ctx, subject, nil)
		if !errors.Is(err, nats.ErrNoResponders) && (err != nil || !strings.Contains(string(response.Data), "not enabled")) {
			t.Errorf("a request to %s: %v, %v", subject, response, err)
		}
	}
}

func testRepliesStayInCallerAccount(t *testing.T, f *fixture) {
	ann := f.connectAs(t, "ann")
	bob := f.connectAs(t, "bob")
	batch := ann.runBatch(newBatch("", "a"))
	before := ann.http.Batch(batch.ID).JSON
	for _, subject := range listInternalSubjects(batch.ID) {
		replies := bob.subscribe(subject)
		for _, name := range []string{"batches.get", "submit"} {
			harness.RequireNoError(t, bob.conn.PublishRequest("barge.v1."+name, subject, []byte(`{}`)))
			bob.nextMessage(replies) // the reply arrived in the caller's own account
		}
	}
	harness.AssertEqual(t, "the batch", ann.http.Batch(batch.ID).JSON, before)
	harness.AssertEqual(
		t,
		"an event for it in the other workspace",
		strings.Contains(bob.request("batches.events", "").Raw, batch.ID),
		false,
	)
	for _, event := range harness.Must(bob.Events(bob.ctx, ""))(t).Data {
		harness.AssertEqual(t, "the workspace of a stored event", event.Data.Workspace, "blue")
	}
}

func testEqualIDsDoNotCollide(t *testing.T, f *fixture) {
	createdIDs := map[string]bool{}
	for _, key := range []string{"ann", "bob"} {
		c := f.connectAs(t, key)
		createdIDs[harness.Must(c.Create(c.ctx, newBatch("same-create", key)))(t).ID] = true
		for _, header := range []string{"Idempotency-Key", "Nats-Msg-Id"} {
			ack := c.request("submit", formatOneRowBatch("m", key), header, "same-"+header)
			harness.AssertEqual(t, "a duplicate", ack.Get("duplicate").Bool(), false)
			batch := harness.Must(c.WaitForKey(c.ctx, "same-"+header))(t)
			c.http.CheckSucceeded(batch.ID, []string{key})
			createdIDs[batch.ID] = true
		}
	}
	harness.AssertEqual(t, "batches", len(createdIDs), 6)
}

func testKeyPermissions(t *testing.T, f *fixture) {
	for _, c := range []struct {
		key, model string
		allowed    bool
	}{{"ann", "big", true}, {"ci.small", "small", true}, {"ci.small", "big", false}} {
		caller := f.connectAs(t, c.key)
		body := strings.Replace(formatOneRowBatch(c.model, "a"), "{", `{"priority":5,`, 1)
		asAnn := []string{"Nats-Request-Info", `{"acc":"red/ann","user":"ann"}`, "Idempotency-Key", c.key + c.model}
		created := caller.request("batches.create", body, asAnn[:2]...)
		caller.request("submit", body, asAnn...)
		submitted := harness.Must(caller.WaitForKey(caller.ctx, c.key+c.model))(t)
		harness.AssertEqual(t, "the submit's key", submitted.KeyName, c.key)
		if c.allowed {
			harness.AssertEqual(t, "the create's key", created.Get("key_name").Str, c.key)
			caller.http.CheckSucceeded(submitted.ID, []string{"a"})
		} else {
			harness.AssertEqual(t, "the create", created.status, "403")
			harness.AssertEqual(t, "the submit", submitted.Errors.Data[0].Code, "model_not_allowed")
		}
	}
	ann := f.connectAs(t, "ann")
	urgent := strings.Replace(formatOneRowBatch("m", "a"), "{", `{"priority":6,`, 1)
	expected := ann.http.Do(http.MethodPost, "/v1/batches", urgent)
	harness.AssertEqual(t, "too high a priority over HTTP", expected.Get("error.param").Str, "priority")
	harness.AssertEqual(t, "and in a create", ann.request("batches.create", urgent).Raw, expected.Body)
	ann.request("submit", urgent, "Idempotency-Key", "urgent")
	harness.AssertEqual(
		t,
		"and in a submit",
		harness.Must(ann.WaitForKey(ann.ctx, "urgent"))(t).Errors.Data[0].Message,
		expected.Get("error.message").Str,
	)
}

func testAdminPermissions(t *testing.T, f *fixture) {
	batch := f.connectAs(t, "ann").runBatch(newBatch("", "a"))
	admin := f.connectAs(t, "oncall")
	harness.AssertEqual(t, "workspace", harness.Must(admin.Get(admin.ctx, batch.ID))(t).Workspace, "red")
	for name, body := range map[string]string{
		"create":       formatOneRowBatch("m", "a"),
		"results":      formatIDRequest(batch.ID),
		"dead-letters": formatIDRequest(batch.ID),
		"events":       "",
	} {
		harness.AssertEqual(t, name, admin.request("batches."+name, body).status, "403")
	}
	_, err := admin.conn.RequestWithContext(admin.ctx, "barge.v1.submit", []byte(formatOneRowBatch("m", "a")))
	if !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("an admin's submit: %v", err)
	}
}

func testJetStreamHeaders(t *testing.T, f *fixture) {
	ann := f.connectAs(t, "ann")
	bob := f.connectAs(t, "bob")
	ann.request("submit", formatOneRowBatch("m", "a"), "Nats-Msg-Id", "anns-own-id")
	for _, headers := range [][]string{
		{"Nats-Rollup", "all"}, {"Nats-TTL", "1s"}, {"Nats-Incr", "+1"},
		{"Nats-Schedule", "@every 1s", "Nats-Schedule-Target", "_barge.submit.blue.other"},
		{"Nats-Batch-Id", "b", "Nats-Batch-Sequence", "1"},
		{"Nats-Expected-Stream", "BARGE_SUBMITS_red"}, {"Nats-Expected-Last-Msg-Id", "anns-own-id"},
	} {
		ack := bob.request("submit", formatOneRowBatch("m", "a"), headers...)
		if !ack.Get("error").Exists() || strings.Contains(ack.Raw, "anns-own-id") {
			t.Errorf("a submit with %q: %s", headers, ack.Raw)
		}
	}
	// A message trace goes to the caller's own account, and stops at the account boundary.
	for i, destination := range listInternalSubjects("batch_x")[:2] {
		traces := bob.subscribe(destination)
		key := fmt.Sprint("traced-", i)
		bob.request("submit", formatOneRowBatch("m", "a"), "Nats-Trace-Dest", destination, "Idempotency-Key", key)
		bob.http.CheckSucceeded(harness.Must(bob.WaitForKey(bob.ctx, key))(t).ID, []string{"a"})
		harness.AssertEqual(
			t,
			"the trace names the stream",
			strings.Contains(string(bob.nextMessage(traces).Data), "BARGE_SUBMITS"),
			false,
		)
	}
	harness.WaitUntil(t, "the other workspace's submit", func() bool {
		_, err := ann.Find(ann.ctx, "anns-own-id")
		return err == nil
	})
}
