package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func replyToModel(reply fake.Reply, model string) fake.Script {
	return func(call fake.Call) fake.Reply {
		if call.Model == model {
			return reply
		}
		return fake.Reply{}
	}
}

func TestSuspendedModelDoesNotStopAnother(t *testing.T) {
	t.Parallel()
	exhaustedQuota := fake.Reply{Header: http.Header{
		"X-Ratelimit-Remaining-Requests": {"0"}, "X-Ratelimit-Reset-Requests": {"30m"},
	}}
	for reason, reply := range map[string]fake.Reply{"upstream_down": unavailable, "rate_limited": exhaustedQuota} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			_, server := startServer(t, replyToModel(reply, "other"))
			id := server.Submit(harness.Lines("other", harness.IDs("other", 500)...)).ID
			waiting := server.Await(id, "the model's suspension", func(b harness.Batch) bool {
				return b.Waiting.Reason == reason && b.Get("waiting.scope").Str == "model"
			}).Get("waiting")
			harness.AssertEqual(t, "model and upstream", waiting.Get("[model,upstream]").Raw, `["other","default"]`)
			if waiting.Get("next_attempt_at").Int() < waiting.Get("since").Int() {
				t.Errorf("waiting has no next attempt: %s", waiting)
			}
			server.RunBatch(harness.Model, harness.IDs("row", 200)...)
		})
	}
}

func TestSuspendedModelDoesNotStopAnotherInItsBatch(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, replyToModel(unavailable, "other"))
	ids := harness.IDs("row", 600)
	var file strings.Builder
	for pair := range slices.Chunk(ids, 2) {
		file.WriteString(harness.Lines("other", pair[0]) + harness.Lines(harness.Model, pair[1]))
	}
	id := server.Submit(file.String()).ID
	server.AwaitCompleted(id, 300)
	upstream.SetScript(nil)
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "successful calls", upstream.Stats().Succeeded, len(ids))
}

func TestRowsThatHangDoNotStopAnotherBatch(t *testing.T) {
	t.Parallel()
	upstream, server := startServer(t, func(call fake.Call) fake.Reply {
		if strings.HasPrefix(call.Row, "hung") {
			return hangingReply
		}
		return fake.Reply{}
	})
	_, file := generateNamedRows("hung", 500)
	id := server.Submit(file).ID
	awaitCalls(t, upstream, 10)
	server.RunBatch(harness.Model, harness.IDs("row", 200)...)
	server.DoOK(http.MethodPost, "/v1/batches/"+id+"/cancel?force=true", nil)
}

func TestBadReplicaFailsNoRow(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]fake.Reply{"404": {Status: 404}, "400": badRequest, "hung": hangingReply} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bad := fake.Start(t, fake.Options{Script: fake.Always(reply)})
			good := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Delay: 5 * time.Millisecond})})
			config := fmt.Sprintf("upstreams: {main: {base_url: [%q, %q]}}", bad.URL, good.URL)
			server := harness.Serve(t, harness.Options{Config: config})
			ids, file := generateRows(500)
			server.CheckSucceeded(server.Submit(file).ID, ids)
			harness.AssertAtMost(t, "rows sent to the bad replica", len(bad.CallsPerRow()), 100)
		})
	}
}
