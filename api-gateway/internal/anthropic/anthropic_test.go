package anthropic_test

import (
	"encoding/json/v2"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/api-gateway/internal/anthropic"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

func TestCountsAreProcessingUntilBatchEnds(t *testing.T) {
	now := time.Now()
	late := now.Add(48 * time.Hour)
	totals := batch.Totals{Succeeded: 5, DeadLetters: 2, NotRun: 3}
	for _, c := range []struct {
		stop            func(*batch.Record)
		statusBeforeEnd string
		expected        anthropic.MessageCounts
	}{
		{
			func(r *batch.Record) { _ = r.Cancel(now) }, "canceling",
			anthropic.MessageCounts{Succeeded: 5, Errored: 2, Canceled: 3},
		},
		{
			func(r *batch.Record) { r.Expire(late) }, "in_progress",
			anthropic.MessageCounts{Succeeded: 5, Errored: 2, Expired: 3},
		},
		{func(r *batch.Record) { r.Fail("broken", now) }, "in_progress", anthropic.MessageCounts{Succeeded: 5, Errored: 5}},
	} {
		record := &batch.Record{ID: "batch_1", Total: 10, CompletionWindow: "24h"}
		record.Start(now)
		record.UpdateProgress(batch.Totals{Succeeded: 4})
		c.stop(record)
		got := anthropic.NewMessageBatch(api.NewBatch(record), "")
		if got.ProcessingStatus != c.statusBeforeEnd || got.RequestCounts != (anthropic.MessageCounts{Processing: 10}) ||
			got.ResultsURL != nil ||
			got.EndedAt != nil {
			t.Errorf("before the end: %+v", got)
		}
		record.End(totals, "", "", late)
		got = anthropic.NewMessageBatch(api.NewBatch(record), "https://example.com/barge/")
		if got.ProcessingStatus != "ended" || got.RequestCounts != c.expected || got.EndedAt.Unix() != late.Unix() ||
			*got.ResultsURL != "https://example.com/barge/v1/messages/batches/msgbatch_1/results" {
			t.Errorf("at the end: %+v", got)
		}
	}
}

func TestAppendResult(t *testing.T) {
	newResponse := func(status int, body string) *result.Response {
		return &result.Response{Status: status, RequestID: "req_1", Body: []byte(body)}
	}
	cause := func(code string) *result.Error { return &result.Error{Code: code, Message: "why"} }
	for _, c := range []struct {
		response *result.Response
		cause    *result.Error
		expected string
	}{
		{newResponse(200, `{"id":"m","error":{"code":"batch_expired"}}`), nil, `["succeeded","m"]`},
		{nil, cause(result.CodeCancelled), `["canceled"]`},
		{nil, cause(result.CodeExpired), `["expired"]`},
		{nil, cause(result.CodeFailed), `["errored","api_error","why (batch_failed)",null]`},
		{nil, cause("request_timeout"), `["errored","timeout_error","why (request_timeout)",null]`},
		{newResponse(200, `{"id":"m"}`), cause("unusable"), `["errored","api_error","why (unusable)","req_1"]`},
		{
			newResponse(400, `{"type":"error","error":{"type":"its_own","message":"no"},"request_id":"req_2"}`), nil,
			`["errored","its_own","no","req_2"]`,
		},
		{newResponse(404, `{"error":{"message":"no"}}`), nil, `["errored","not_found_error","no","req_1"]`},
	} {
		line := result.Line{CustomID: []byte(`"a"`), Response: c.response, Error: c.cause}
		converted := anthropic.AppendResult(nil, line.Encode(), c.cause != nil || c.response.Status != 200)
		var shape anthropic.MessageResult
		if err := json.Unmarshal(converted, &shape, json.RejectUnknownMembers(true)); err != nil || shape.CustomID != "a" {
			t.Errorf("%s: %v", converted, err)
		}
		const fields = "result.[type,message.id,error.error.type,error.error.message,error.request_id]"
		if got := gjson.GetBytes(converted, fields).Raw; got != c.expected {
			t.Errorf("got %s, expected %s, from %s", got, c.expected, converted)
		}
	}
}
