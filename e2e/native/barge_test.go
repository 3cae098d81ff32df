package native_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestSecondBargeAsTheProvider(t *testing.T) {
	forEachDialect(t, func(t *testing.T, dialect string) {
		model := fake.Start(t, fake.Options{Script: func(call fake.Call) fake.Reply {
			switch {
			case call.Row == "row-7":
				return fake.Error(http.StatusBadRequest, "context_length_exceeded", "Too long.")
			case strings.HasPrefix(call.Row, "slow"):
				return harness.HangingReply
			}
			return fake.Reply{}
		}})
		remote := harness.Serve(
			t,
			harness.Options{Config: "upstreams: {gpu: {base_url: " + model.URL + "}}\nexecution: {cancel_grace: 0s}"},
		)
		local := harness.Serve(
			t,
			harness.Options{Config: formatConfig(dialect, remote.URL, harness.Key, fixtureOptions{native: "part_rows: 20"})},
		)

		ids := harness.IDs("row", 50)
		outcome := local.Check(local.Submit(harness.Lines("m", ids...)).ID, "completed", ids)
		harness.AssertEqual(t, "succeeded", outcome.Counts.Completed, 49)
		harness.AssertEqual(t, "a response text", outcome.Results[49].Text(), fake.ExpectedText("row-50"))
		harness.AssertContains(t, "the dead letter", outcome.Results[6].Body.Get("error.message").Str, "Too long.")
		harness.AssertEqual(t, "provider batches", outcome.Get("provider_batches.#").Int(), 3)
		harness.AssertEqual(t, "calls", model.Stats().Calls, 50)

		messages := local.With("Anthropic-Version", "2023-06-01")
		batchID := messages.DoOK(http.MethodPost, "/v1/messages/batches", `{"requests":[
			{"custom_id":"good","params":{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"[[good]]"}]}},
			{"custom_id":"bad","params":{"model":"m"}}]}`).Get("id").Str
		harness.WaitUntil(t, "the message batch to end", func() bool {
			return gjson.Get(messages.Get("/v1/messages/batches/"+batchID), "processing_status").Str == "ended"
		})
		results := messages.Get("/v1/messages/batches/" + batchID + "/results")
		harness.AssertEqual(
			t,
			"results",
			gjson.Get(results, "[..0.result.message.content.0.text,..1.result.type]").Raw,
			`["The answer to good","errored"]`,
		)

		ids = []string{"quick-1", "slow-1"}
		id := local.Submit(harness.Lines("m", ids...)).ID
		part := awaitPart(local.Client, id, 0)
		remote.AwaitCompleted(strings.TrimPrefix(part, "msg"), 1)
		local.Act(id, "cancel")
		harness.AssertEqual(t, "succeeded before the cancel", local.Check(id, "cancelled", ids).Counts.Completed, 1)
		harness.WaitUntil(
			t,
			"the files to be removed",
			func() bool { return gjson.Get(remote.Get("/v1/files"), "data.#").Int() == 0 },
		)
	})
}
