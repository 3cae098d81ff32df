package panel_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestIncompleteAndSkippedRowsChoicesAndSavingsAreShown(t *testing.T) {
	replies := map[string]fake.Reply{
		"long": {Truncated: true},
		"several": {Body: `{"choices":[{"message":{"content":"first","tool_calls":[{"id":"call-1"}]},` +
			`"finish_reason":"stop"},{"message":{"refusal":"second"},"finish_reason":"stop"}]}`},
	}
	w := startFixture(t, func(call fake.Call) fake.Reply { return replies[call.Row] })
	type createRequest struct {
		InputFileID string `json:"input_file_id"`
		Model       string `json:"model"`
	}
	fileID := w.Upload("rows.csv", "id,prompt\na,plain\nb,\nc,long\nd,several\n")
	id := w.AwaitStatus(w.Create(createRequest{InputFileID: fileID, Model: "spare"}).ID, "completed").ID
	p := w.openSignedInTab(t)
	p.waitForTexts("td.progress .sub span", "1 truncated", "1 refused", "1 skipped")
	p.openView("batches/" + id)
	p.waitForText(".notice", "Incomplete responses: 1 truncated, 1 refused")
	p.waitForText(".stat", "Progress100%")
	p.waitForText(".stat", "Failed01 skipped")
	p.waitForTexts(".heading button", "Redo incomplete", "Delete")
	p.waitForTexts("td .tag", "skipped", "truncated", "2 samples", "refused")
	p.assertFitsMobileViewport()
	p.pressControl("td button", "d")
	p.waitForTexts("dialog .passage", "several", "first", "refusedsecond")
	p.pressControl("dialog summary", "Other output")
	p.waitForText("dialog pre", "call-1")
	p.pressControl("dialog button", "✕")
	p.pressControl(".tabs button", "Dead letters")
	p.waitForText(".empty", "No dead letters")

	row := json.RawMessage(`{"prompt":"the same text"}`)
	embeddings := harness.NewBatch{Model: "spare", Endpoint: "/v1/embeddings", Requests: []json.RawMessage{row, row, row}}
	p.openView("batches/" + w.Create(embeddings).ID)
	p.waitForText(".savings", "Saved by deduplication2 calls")
}

func TestCancellingBatchCanBeForced(t *testing.T) {
	w := startFixture(t, fake.Always(harness.HangingReply))
	id := w.Create(harness.Inline("spare", "a")).ID
	p := w.openSignedInTab(t)
	p.openView("batches/" + id)
	p.waitForText(".stat", "1 call open")
	p.pressControl("button", "Cancel")
	p.pressControl("dialog button", "Cancel batch")
	p.waitForText(".notice", "Waiting for 1 call in flight")
	p.pressControl("button", "Force cancel")
	p.pressControl("dialog button", "Abort calls")
	p.waitForText("h1 + .badge", "Cancelled")
}

func TestPauseReasonOfAScheduleIsShown(t *testing.T) {
	w := startFixture(t, nil)
	template := harness.Inline("spare", "a")
	template.Cron = "0 6 29 2 *"
	id := w.As(otherKey).Create(template).ID
	w.Reload(strings.Replace(w.Options.Config, "name: other", "name: successor", 1))
	p := openTab(t, w.URL).signIn(otherKey)
	p.openView("schedules")
	p.waitForText("td.lead", "key other was revoked")
	p.openView("batches/" + id)
	p.waitForText(".notice", "key other was revoked")
}
